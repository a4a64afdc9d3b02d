#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "data/datasets/content_key.h"

namespace octavo {

// Another dataset, whose samples are decoded only once as far as `budget_bytes` can hold them.
// Those that are read first stay: dropping any would not help work that comes in whole passes.
class SampleCache : public KeyedDataset {
 public:
  SampleCache(const Dataset& source, uint64_t budget_bytes)
      : source_(source), room_(budget_bytes) {}

  int64_t size() const override { return source_.size(); }
  Sample read(int64_t index) const override;
  LabelKind label_kind() const override { return source_.label_kind(); }
  DatasetInfo info() const override { return source_.info(); }
  std::string name(int64_t index) const override { return source_.name(index); }
  uint64_t key(int64_t index) const override { return content_key(source_, index); }

 private:
  const Dataset& source_;
  mutable std::mutex mutex_;
  mutable uint64_t room_;
  mutable std::map<int64_t, Sample> kept_;
};

}  // namespace octavo

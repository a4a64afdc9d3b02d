// Caches the decoded samples of another dataset, for work that reads it in several passes.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "data/datasets/content_key.h"

namespace octavo {

// Keeps the samples that are read first, up to `budget_bytes`. It never evicts one, because in
// whole passes an evicted sample would be needed again before the one that replaced it.
class SampleCache : public KeyedDataset {
 public:
  SampleCache(const Dataset& source, uint64_t budget_bytes)
      : source_(source), free_bytes_(budget_bytes) {}

  int64_t size() const override { return source_.size(); }
  Sample read(int64_t index) const override;
  LabelKind label_kind() const override { return source_.label_kind(); }
  DatasetInfo info() const override { return source_.info(); }
  std::string name(int64_t index) const override { return source_.name(index); }
  uint64_t key(int64_t index) const override { return content_key(source_, index); }

 private:
  const Dataset& source_;
  mutable std::mutex mutex_;
  mutable uint64_t free_bytes_;
  mutable std::map<int64_t, Sample> cached_;
};

}  // namespace octavo

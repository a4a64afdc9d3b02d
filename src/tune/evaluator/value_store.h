// Tensors kept from one candidate to the next, under a budget of bytes.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "octavo/tensor.h"

namespace octavo::tuning {

// What it would cost to make a value again, from least to most.
enum class Worth : uint8_t { kInner, kInput, kReference };

// A value goes by the fingerprint of how it is computed, so none can ever be stale. Thread-safe.
class ValueStore {
 public:
  explicit ValueStore(uint64_t budget_bytes) : budget_(budget_bytes) {}

  // No tensor if it is not there.
  Tensor find(uint64_t value, int64_t run);

  // Keeps a copy, if there is room or if values of less worth can make room. Inputs get half of the
  // budget at most.
  void offer(uint64_t value, int64_t run, const Tensor& tensor, Worth worth);

  // Inner values that a pass over the samples uses are safe from each other until the next pass
  // starts. Otherwise a pass that does not fit would drop each tensor just before it is wanted.
  void start_pass();

  uint64_t bytes() const { return bytes_; }

 private:
  struct Entry {
    std::map<int64_t, Tensor> runs;
    uint64_t bytes = 0;
    int64_t last_pass = 0;
    Worth worth = Worth::kInner;
  };

  bool make_room(uint64_t bytes, Worth worth);

  uint64_t budget_;
  uint64_t bytes_ = 0;
  uint64_t input_bytes_ = 0;
  int64_t pass_ = 0;
  std::map<uint64_t, Entry> entries_;
  std::mutex mutex_;
};

}  // namespace octavo::tuning

// A cache of the tensors that candidates have computed, which holds at most `budget_bytes`.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "octavo/tensor.h"

namespace octavo::tuning {

// From the first to be evicted to the last: a candidate's inner values and outputs, the
// preprocessed inputs, and the float model's outputs.
enum class CachePriority : uint8_t { kInner, kInput, kReference };

// The key is `value`, a hash of how the tensor is computed, and `run`, the index of its batch of
// samples, so no entry can be stale. Thread-safe.
class ValueStore {
 public:
  explicit ValueStore(uint64_t budget_bytes) : budget_(budget_bytes) {}

  // Returns an empty Tensor on a miss.
  Tensor find(uint64_t value, int64_t run);

  // Stores a copy if there is room, or if evicting values of lower priority, or inner values that
  // this pass has not used, makes room. Inputs get at most half of `budget_bytes`.
  void offer(uint64_t value, int64_t run, const Tensor& tensor, CachePriority priority);

  // Starts a pass over the samples. Inner values that it uses do not evict each other. With plain
  // LRU, a pass that does not fit would evict each tensor just before it is needed.
  void start_pass();

  uint64_t bytes() const { return bytes_; }

 private:
  struct Entry {
    std::map<int64_t, Tensor> runs;
    uint64_t bytes = 0;
    int64_t last_pass = 0;
    CachePriority priority = CachePriority::kInner;
  };

  bool make_room(uint64_t bytes, CachePriority priority);

  uint64_t budget_;
  uint64_t bytes_ = 0;
  uint64_t input_bytes_ = 0;
  int64_t pass_ = 0;
  std::map<uint64_t, Entry> entries_;
  std::mutex mutex_;
};

}  // namespace octavo::tuning

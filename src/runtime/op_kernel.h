// An op kernel is the code that runs one node, prepared for the static shapes of the node's inputs.
// A backend (runtime/backend.h) makes it while planning, and the executor calls it in each run.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "base/memory.h"
#include "base/threads/fork.h"
#include "base/threads/thread_pool.h"
#include "ir/op_context.h"

namespace octavo {

// The memory and the threads that an op kernel has during one run.
struct KernelContext {
  std::span<const std::byte* const> inputs;  // An omitted input is null.
  std::span<std::byte* const> outputs;
  ThreadPool* pool = nullptr;  // Null if the kernel runs on the calling thread alone.
  std::byte* shared_scratch = nullptr;
  std::byte* worker_scratch = nullptr;  // The loops below give each worker its part of this.
  int64_t worker_stride = 0;

  template <class T = std::byte>
  const T* input(size_t index) const {
    return index < inputs.size() ? reinterpret_cast<const T*>(inputs[index]) : nullptr;
  }
  template <class T = std::byte>
  T* output(size_t index = 0) const {
    return reinterpret_cast<T*>(outputs[index]);
  }

  // A parallel loop. It calls body(task, scratch), where `scratch` belongs to the worker.
  void for_each(int64_t tasks, FunctionRef<void(int64_t, std::byte*)> body) const;
  // A parallel loop over groups of tasks that share some preparation, such as padding the same
  // input rows. It calls body(group, member, is_new_group, scratch). If `is_new_group` is false,
  // the worker's previous task was of the same group, and its scratch memory still has the
  // preparation.
  void for_each_in_groups(int64_t groups, int64_t members,
                          FunctionRef<void(int64_t, int64_t, bool, std::byte*)> body) const;
  // A parallel loop over the items [0, count), in ranges that are large enough to be worth a task
  // each. `item_bytes` is the memory that one item touches. It calls body(begin, end, scratch).
  void for_ranges(int64_t count, int64_t item_bytes,
                  FunctionRef<void(int64_t, int64_t, std::byte*)> body) const;
};

struct OpKernel {
  // It allocates nothing, and several inferences may call it at once.
  std::function<void(const KernelContext&)> run;
  std::string_view kernel;  // The name that a profile shows.
  int64_t flops = 0;
  int64_t worker_scratch = 0;  // In bytes, like the next. Their contents start undefined.
  int64_t shared_scratch = 0;
  std::vector<size_t> overwritable;  // The inputs whose memory the first output may reuse.
  bool parallel = false;             // Whether it gets the thread pool.
};

// A node's packed weights, which the op kernels for all input shapes share. Thread-safe.
class WeightCache {
 public:
  explicit WeightCache(std::shared_ptr<HugePages> memory = std::make_shared<HugePages>())
      : memory_(std::move(memory)) {}

  std::shared_ptr<std::byte> allocate(int64_t bytes) { return memory_->allocate(bytes); }

  // Returns the entry for `key`, which `make` creates the first time. `key` must outlive the cache.
  template <class Make, class T = std::invoke_result_t<Make>>
  std::shared_ptr<const T> get(std::string_view key, const Make& make) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const void>& entry = entries_[key];
    if (!entry) entry = std::make_shared<const T>(make());
    return std::static_pointer_cast<const T>(entry);
  }

 private:
  std::shared_ptr<HugePages> memory_;
  ForkSafeMutex mutex_;
  std::map<std::string_view, std::shared_ptr<const void>> entries_;
};

// A node whose inputs and outputs all have static shapes.
struct StaticNode {
  const Op& op;
  std::span<const ValueInfo* const> inputs;  // An omitted input is null.
  std::span<const ValueInfo> outputs;
  WeightCache& cache;

  bool has(size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  DType dtype(size_t input) const { return inputs[input]->type.dtype; }
  Shape shape(size_t input) const { return inputs[input]->type.shape(); }
  Shape output_shape(size_t output = 0) const { return outputs[output].type.shape(); }
  // A null tensor if the input is omitted, or is not a constant.
  Tensor constant(size_t input) const { return has(input) ? inputs[input]->constant : Tensor(); }
  // Whether every input from `first` on is constant or omitted.
  bool constant_from(size_t first) const;
};

// The number of elements of a static type. Unlike element_count(), it allocates no Shape, which
// matters because planning calls it for every value.
int64_t count_of(const TensorType& type);

}  // namespace octavo

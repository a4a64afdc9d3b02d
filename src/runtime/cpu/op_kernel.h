// A step is one node, bound to concrete shapes and ready to run on the kernels.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "base/memory.h"
#include "base/threads/fork.h"
#include "base/threads/thread_pool.h"
#include "ir/op_context.h"
#include "kernels/kernels.h"

namespace octavo {

// The memory and the threads of one run of a step.
struct KernelContext {
  std::span<const std::byte* const> inputs;  // Null where an input is left out.
  std::span<std::byte* const> outputs;
  ThreadPool* pool = nullptr;  // Null for a step that is too small to share out.
  std::byte* shared_scratch = nullptr;
  std::byte* worker_scratch = nullptr;
  int64_t worker_stride = 0;

  template <class T = std::byte>
  const T* input(size_t index) const {
    return index < inputs.size() ? reinterpret_cast<const T*>(inputs[index]) : nullptr;
  }
  template <class T = std::byte>
  T* output(size_t index = 0) const {
    return reinterpret_cast<T*>(outputs[index]);
  }

  // Calls body(task, scratch), where the scratch memory is that of the worker.
  void for_each(int64_t tasks, FunctionRef<void(int64_t, std::byte*)> body) const;

  // For tasks that come in groups with a preparation in common, such as padding a stripe of the
  // input. Calls body(group, member, fresh, scratch); if `fresh` is false, this worker's last task
  // was of the same group, and its scratch memory is as that one left it.
  void for_each_in_groups(int64_t groups, int64_t members,
                          FunctionRef<void(int64_t, int64_t, bool, std::byte*)> body) const;

  // Cuts [0, count) into pieces worth a task each, and calls body(begin, end, scratch).
  void for_ranges(int64_t count, int64_t item_bytes,
                  FunctionRef<void(int64_t, int64_t, std::byte*)> body) const;
};

// Hands out aligned places in scratch memory, whose contents are undefined at the start of a step.
class ScratchLayout {
 public:
  int64_t reserve(int64_t bytes) { return std::exchange(size_, size_ + round_up(bytes, 64)); }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

struct OpKernel {
  std::function<void(const KernelContext&)>
      run;  // Allocates nothing, and may run in many threads at once.
  std::string_view kernel;
  int64_t flops = 0;
  int64_t worker_scratch = 0;
  int64_t shared_scratch = 0;

  // Inputs that the first output may be written over, element for element.
  std::vector<size_t> overwritable;
};

// What a node's steps share whatever the shapes: its packed weights.
class WeightCache {
 public:
  explicit WeightCache(std::shared_ptr<HugePages> memory = std::make_shared<HugePages>())
      : memory_(std::move(memory)) {}

  std::shared_ptr<std::byte> allocate(int64_t bytes) { return memory_->allocate(bytes); }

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

// A node whose inputs and outputs have static shapes, and whose outputs are not all empty.
struct PrepareContext {
  const Op& op;
  std::span<const ValueInfo* const> inputs;
  std::span<const ValueInfo> outputs;
  const kernels::Kernels& kernels;
  WeightCache& cache;

  bool has(size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  DType dtype(size_t input) const { return inputs[input]->type.dtype; }
  Shape shape(size_t input) const { return inputs[input]->type.shape(); }
  Shape output_shape(size_t output = 0) const { return outputs[output].type.shape(); }

  // A null tensor if the input is left out or not known yet.
  Tensor constant(size_t input) const { return has(input) ? inputs[input]->constant : Tensor(); }

  // Whether every input from `first` on is constant or left out.
  bool constant_from(size_t first) const;
};

// Nothing if the node has to run as a reference step.
std::optional<OpKernel> prepare_op_kernel(const PrepareContext& binding);

// element_count() of a static type, without allocating its shape: plans ask this of every value.
int64_t count_of(const TensorType& type);

// Whether the operator's output is its first input under another shape.
bool is_view(const Op& op);

// For float32, uint8, int8 and int32.
kernels::Element element_of(DType dtype);

}  // namespace octavo

#include "runtime/op_kernel.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace octavo {
namespace {

// A task that touches this much memory takes far longer than claiming it does.
constexpr int64_t kTaskBytes = int64_t{32} * 1024;

}  // namespace

// The first cache line of a worker's scratch memory holds the group that it last worked on.
void KernelContext::for_each(int64_t tasks, FunctionRef<void(int64_t, std::byte*)> body) const {
  const auto run = [&](int64_t task, int worker) {
    body(task, worker_scratch + worker * worker_stride + kAlignment);
  };
  if (pool != nullptr) return pool->parallel_for(tasks, run);
  for (int64_t task = 0; task < tasks; ++task) run(task, 0);
}

void KernelContext::for_each_in_groups(
    int64_t groups, int64_t members,
    FunctionRef<void(int64_t, int64_t, bool, std::byte*)> body) const {
  for (int worker = 0; worker < (pool != nullptr ? pool->size() : 1); ++worker) {
    *reinterpret_cast<int64_t*>(worker_scratch + worker * worker_stride) = -1;
  }
  for_each(groups * members, [&](int64_t task, std::byte* scratch) {
    const int64_t group = task / members;
    const int64_t last = std::exchange(*reinterpret_cast<int64_t*>(scratch - kAlignment), group);
    body(group, task % members, last != group, scratch);
  });
}

void KernelContext::for_ranges(int64_t count, int64_t item_bytes,
                               FunctionRef<void(int64_t, int64_t, std::byte*)> body) const {
  const int64_t grain = ceil_div(kTaskBytes, std::max<int64_t>(item_bytes, 1));
  for_each(ceil_div(count, grain), [&](int64_t task, std::byte* scratch) {
    body(task * grain, std::min(count, (task + 1) * grain), scratch);
  });
}

bool StaticNode::constant_from(size_t first) const {
  for (size_t i = first; i < inputs.size(); ++i) {
    if (has(i) && !inputs[i]->constant) return false;
  }
  return true;
}

int64_t count_of(const TensorType& type) {
  int64_t count = 1;
  for (const Dim dim : *type.dims) {
    if (__builtin_mul_overflow(count, dim.value(), &count) ||
        count > std::numeric_limits<int32_t>::max()) {
      return element_count(type.shape());
    }
  }
  return count;
}

}  // namespace octavo

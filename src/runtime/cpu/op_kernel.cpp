#include "runtime/cpu/op_kernel.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/memory.h"
#include "ops/tensor/shape.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

// Enough that claiming a task costs nothing beside doing it.
constexpr int64_t kTaskBytes = int64_t{32} * 1024;

using Binder = std::optional<OpKernel> (*)(const PrepareContext&);

const std::map<std::string_view, Binder>& binders() {
  static const std::map<std::string_view, Binder> table = {
      {"And", prepare_logic},
      {"ArgMax", prepare_extreme_index},
      {"ArgMin", prepare_extreme_index},
      {"Attention", prepare_attention},
      {"Cast", prepare_cast},
      {"Concat", prepare_concat},
      {"DepthToSpace", prepare_depth_to_space},
      {"Equal", prepare_logic},
      {"Expand", prepare_expand},
      {"Gather", prepare_gather},
      {"Greater", prepare_logic},
      {"GreaterOrEqual", prepare_logic},
      {"GroupNormalization", prepare_group_normalization},
      {"InstanceNormalization", prepare_group_normalization},
      {"IntegerMatMul", prepare_integer_matmul},
      {"Layer", prepare_layer},
      {"LayerNormalization", prepare_layer_normalization},
      {"Less", prepare_logic},
      {"LessOrEqual", prepare_logic},
      {"LogSoftmax", prepare_softmax},
      {"LookupTable", prepare_lookup_table},
      {"MatMul", prepare_matmul},
      {"Not", prepare_logic},
      {"Or", prepare_logic},
      {"OverlapAdd", prepare_overlap_add},
      {"Pad", prepare_pad},
      {"FusedElementwise", prepare_fused_elementwise},
      {"Pool", prepare_pool},
      {"RMSNormalization", prepare_layer_normalization},
      {"Recurrent", prepare_recurrent},
      {"ReduceMax", prepare_extreme_value},
      {"ReduceMin", prepare_extreme_value},
      {"Resize", prepare_resize},
      {"Slice", prepare_slice},
      {"Softmax", prepare_softmax},
      {"SpaceToDepth", prepare_space_to_depth},
      {"Split", prepare_split},
      {"Tile", prepare_tile},
      {"Reduce", prepare_reduce},
      {"Transpose", prepare_transpose},
      {"DynamicQuantizeLinear", prepare_dynamic_quantize},
      {"Where", prepare_logic},
      {"Xor", prepare_logic},
  };
  return table;
}

}  // namespace

// A worker's memory starts with a line of its own for the group that it last worked on.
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

bool PrepareContext::constant_from(size_t first) const {
  for (size_t i = first; i < inputs.size(); ++i) {
    if (has(i) && !inputs[i]->constant) return false;
  }
  return true;
}

std::optional<OpKernel> prepare_op_kernel(const PrepareContext& binding) {
  const auto found = binders().find(binding.op.name());
  if (found == binders().end()) return std::nullopt;
  const auto empty = [](const ValueInfo& output) { return count_of(output.type) == 0; };
  if (std::ranges::all_of(binding.outputs, empty))
    return OpKernel{[](const KernelContext&) {}, "none"};
  return found->second(binding);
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

bool is_view(const Op& op) {
  return op.is<ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze, ops::Identity>();
}

kernels::Element element_of(DType dtype) {
  if (dtype == DType::kUInt8) return kernels::Element::kUInt8;
  if (dtype == DType::kInt8) return kernels::Element::kInt8;
  if (dtype == DType::kInt32) return kernels::Element::kInt32;
  OCTAVO_ASSERT(dtype == DType::kFloat32);
  return kernels::Element::kFloat;
}

}  // namespace octavo

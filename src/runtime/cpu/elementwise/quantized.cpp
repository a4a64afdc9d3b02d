// The elementwise operators that only make or map uint8: LookupTable and DynamicQuantizeLinear.

#include <algorithm>
#include <array>

#include "runtime/cpu/op_kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {

std::optional<OpKernel> prepare_lookup_table(const PrepareContext& node) {
  std::array<uint8_t, 256> table;
  std::ranges::copy(node.op.as<engine::LookupTable>()->table, table.begin());
  const int64_t count = count_of(node.outputs[0].type);
  const auto run = [=, &kernels = node.cpu.kernels](const KernelContext& context) {
    context.for_ranges(count, 2, [&](int64_t begin, int64_t end, std::byte*) {
      kernels.look_up_bytes(table.data(), context.input<uint8_t>(0) + begin,
                            context.output<uint8_t>() + begin, end - begin);
    });
  };
  return OpKernel{.run = run, .kernel = "lookup", .flops = count, .overwritable = {0}};
}

std::optional<OpKernel> prepare_dynamic_quantize(const PrepareContext& node) {
  const int64_t count = element_count(node.shape(0));
  if (count == 0 || node.outputs.size() != 3 || node.dtype(0) != DType::kFloat32)
    return std::nullopt;
  const auto run = [count, &kernels = node.cpu.kernels](const KernelContext& context) {
    const auto* x = context.input<float>(0);
    const kernels::Extremes extremes = kernels.extremes(x, count);
    const float low = std::min(extremes.low, 0.0F);
    const float high = std::max(extremes.high, 0.0F);
    const float scale = high == low ? 1.0F : (high - low) / 255;
    const float minus_low = -low;
    *context.output<float>(1) = scale;
    kernels.quantize(&minus_low, scale, 0, kernels::Element::kUInt8, context.output(2), 1);
    context.for_ranges(count, kFloatBytes, [&](int64_t begin, int64_t end, std::byte*) {
      kernels.quantize(x + begin, scale, *context.output<uint8_t>(2), kernels::Element::kUInt8,
                       context.output() + begin, end - begin);
    });
  };
  return OpKernel{run, "dynamic-quantize"};
}

}  // namespace octavo

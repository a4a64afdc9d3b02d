// engine::Reduce: the sum or the mean over adjacent axes.

#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/reduce/averager.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

// Handles floats whose reduced axes are the last ones.
OpKernel row_sums(const PrepareContext& node, const engine::Reduce& op, int64_t rows,
                  int64_t length) {
  const auto divisor = static_cast<float>(op.average ? length : 1);
  return {[=, &kernels = node.cpu.kernels](const KernelContext& context) {
            context.for_ranges(
                rows, length * kFloatBytes, [&](int64_t begin, int64_t end, std::byte*) {
                  for (int64_t r = begin; r < end; ++r) {
                    context.output<float>()[r] =
                        kernels.sum(context.input<float>(0) + r * length, length) / divisor;
                  }
                });
          },
          "row-sum", rows * length};
}

}  // namespace

std::optional<OpKernel> prepare_reduce(const PrepareContext& node) {
  const engine::Reduce& op = *node.op.as<engine::Reduce>();
  const Shape x = node.shape(0);
  const int64_t outer = element_count(x, 0, op.first_axis);
  const int64_t length = element_count(x, op.first_axis, op.end_axis);
  const int64_t channels = element_count(x, op.end_axis, std::ssize(x));
  if (channels == 1 && length > 0 && node.dtype(0) == DType::kFloat32 &&
      op.output.dtype() == DType::kFloat32) {
    return row_sums(node, op, outer, length);
  }
  const int64_t pixel_bytes = channels * element_bytes(node.dtype(0));
  const kernels::PoolArgs prototype{element_of(node.dtype(0)), nullptr, 1, 0, length, pixel_bytes};
  const int64_t blocks = ceil_div(channels, Averager::kBlockChannels);
  const auto run =
      [=, divisor = op.average ? length : 1,
       averager = Averager(node, op.input, op.output, channels)](const KernelContext& context) {
        context.for_each(outer * blocks, [&](int64_t task, std::byte* scratch) {
          PoolWindow window{prototype};
          window.plane.first = context.input(0) + task / blocks * length * pixel_bytes;
          averager.run(window, task % blocks * Averager::kBlockChannels, divisor, task / blocks,
                       context.output(), scratch);
        });
      };
  return OpKernel{run, "column-sum", outer * length * channels, Averager::kScratchBytes};
}

}  // namespace octavo

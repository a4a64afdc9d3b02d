// Resize. Linear and cubic interpolation are separable, so they make one pass for each axis.

#include "ops/vision/resize.h"

#include <algorithm>

#include "runtime/cpu/movement/remap.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

struct Pass {
  int64_t outer;
  int64_t from;
  int64_t to;
  int64_t inner;
  int64_t taps;
  Ints sources;
  Floats weights;
  int64_t output_at = -1;  // In the shared scratch memory; the last pass writes the output.

  void run(const KernelContext& context, const float* input, float* output) const {
    context.for_ranges(
        outer * to, inner * kFloatBytes, [&](int64_t begin, int64_t end, std::byte*) {
          const float* plane = input + begin / to * from * inner;
          for (int64_t row = begin, i = begin % to; row < end; ++row) {
            blend(plane, &sources[i * taps], &weights[i * taps], output + row * inner);
            if (++i < to) continue;
            i = 0;
            plane += from * inner;
          }
        });
  }

  void blend(const float* plane, const int64_t* rows, const float* factors,
             float* __restrict y) const {
    for (int64_t c = 0; c < inner; ++c) y[c] = factors[0] * plane[rows[0] * inner + c];
    for (int64_t tap = 1; tap < taps; ++tap) {
      for (int64_t c = 0; c < inner; ++c) y[c] += factors[tap] * plane[rows[tap] * inner + c];
    }
  }
};

OpKernel interpolate(Shape shape, const std::vector<ops::ResizeAxis>& axes) {
  OpKernel kernel{.kernel = "resize"};
  ScratchLayout scratch;
  std::vector<Pass> passes;
  for (const ops::ResizeAxis& axis : axes) {
    if (!passes.empty())
      passes.back().output_at = scratch.reserve(element_count(shape) * kFloatBytes);
    const int64_t extent = std::ssize(axis.sources) / axis.taps;
    passes.push_back({element_count(shape, 0, axis.axis), shape[axis.axis], extent,
                      element_count(shape, axis.axis + 1, std::ssize(shape)), axis.taps,
                      axis.sources, Floats(axis.weights.begin(), axis.weights.end())});
    shape[axis.axis] = extent;
    kernel.flops += 2 * axis.taps * element_count(shape);
  }
  kernel.shared_scratch = scratch.size();
  kernel.run = [passes = std::move(passes)](const KernelContext& context) {
    const auto* input = context.input<float>(0);
    for (const Pass& pass : passes) {
      auto* output = reinterpret_cast<float*>(
          pass.output_at < 0 ? context.output() : context.shared_scratch + pass.output_at);
      pass.run(context, input, output);
      input = output;
    }
  };
  return kernel;
}

}  // namespace

std::optional<OpKernel> prepare_resize(const PrepareContext& node) {
  const ops::Resize& op = *node.op.as<ops::Resize>();
  const Shape x = node.shape(0);
  if (!node.constant_from(1) || x.empty() ||
      op.coordinate_transformation_mode == "tf_crop_and_resize")
    return std::nullopt;
  std::vector<ops::ResizeAxis> axes =
      ops::resize_axes(op, x, node.constant(1), node.constant(2), node.constant(3));
  if (op.mode == "nearest" || axes.empty()) {
    std::vector<Ints> sources(x.size());
    for (ops::ResizeAxis& axis : axes) sources[axis.axis] = std::move(axis.sources);
    return remap_kernel(node, std::move(sources));
  }
  if (node.dtype(0) != DType::kFloat32) return std::nullopt;
  // Inner axes have the short rows, so they go first, while a growing tensor is still small.
  std::ranges::sort(axes, std::greater(), &ops::ResizeAxis::axis);
  return interpolate(x, axes);
}

}  // namespace octavo

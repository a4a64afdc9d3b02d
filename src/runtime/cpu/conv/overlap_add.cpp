// The second half of a transposed convolution (col2im). Each output pixel gathers the products that
// land on it, always in the same order, so no two tasks write the same element.

#include <array>

#include "ops/nn/convolution.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

// For each output index along an axis, the input offsets of the products that land on it.
using Sources = std::vector<Ints>;

Sources sources_of(const ops::WindowAxis& axis, int64_t pixel_stride, int64_t tap_stride) {
  Sources sources(axis.output);
  for (int64_t i = 0; i < axis.input; ++i) {
    for (int64_t k = 0; k < axis.kernel; ++k) {
      const int64_t output = i * axis.stride - axis.pad_begin + k * axis.dilation;
      if (output >= 0 && output < axis.output)
        sources[output].push_back(i * pixel_stride + k * tap_stride);
    }
  }
  return sources;
}

struct OverlapAddKernel {
  std::array<Sources, 3> axes;
  int64_t batch;
  int64_t image_stride;
  int64_t groups;
  int64_t outputs;  // Output channels of one group.
  int64_t taps;

  void add(const float* products, float* __restrict y) const {
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t c = 0; c < outputs; ++c)
        y[group * outputs + c] += products[group * taps * outputs + c];
    }
  }

  void operator()(const KernelContext& context) const {
    const int64_t channels = groups * outputs;
    const int64_t depth = std::ssize(axes[0]);
    const int64_t height = std::ssize(axes[1]);
    const auto* bias = context.input<float>(1);
    context.for_each(batch * depth * height, [&](int64_t row, std::byte*) {
      const float* image = context.input<float>(0) + row / (depth * height) * image_stride;
      float* y = context.output<float>() + row * std::ssize(axes[2]) * channels;
      for (const Ints& across : axes[2]) {
        for (int64_t c = 0; c < channels; ++c) y[c] = bias != nullptr ? bias[c] : 0.0F;
        for (const int64_t plane : axes[0][row / height % depth]) {
          for (const int64_t line : axes[1][row % height]) {
            for (const int64_t column : across) add(image + plane + line + column, y);
          }
        }
        y += channels;
      }
    });
  }
};

}  // namespace

std::optional<OpKernel> prepare_overlap_add(const PrepareContext& node) {
  const auto& op = *node.op.as<engine::OverlapAdd>();
  const Shape x = node.shape(0);
  std::vector<ops::WindowAxis> axes =
      ops::resolve_transposed({op.window, op.group, op.output_padding, op.output_shape},
                              {x.begin() + 1, x.end() - 1}, op.window.kernel_shape);
  axes.insert(axes.begin(), 3 - axes.size(), ops::WindowAxis());
  const int64_t taps = element_count(op.window.kernel_shape);
  OverlapAddKernel run{{}, x[0], x.back(), op.group, x.back() / taps / op.group, taps};
  int64_t tap_stride = run.outputs;
  for (size_t i = 3; i-- > 0;) {
    run.axes[i] = sources_of(axes[i], run.image_stride, tap_stride);
    run.image_stride *= axes[i].input;
    tap_stride *= axes[i].kernel;
  }
  return OpKernel{std::move(run), "overlap-add", element_count(x)};
}

}  // namespace octavo

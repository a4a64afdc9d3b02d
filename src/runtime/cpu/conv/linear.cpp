// Prepares an engine::Conv or an engine::Dense: finds its geometry, and chooses its algorithm.

#include <algorithm>

#include "base/files/mapped_pages.h"
#include "runtime/cpu/conv/algorithms.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::Linear;

bool is_pointwise(const ops::WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.output == axis.input;
}

ConvGeometry geometry_of(const PrepareContext& node) {
  const auto* conv = node.op.as<engine::Conv>();
  const Shape x = node.shape(Linear::kX);
  const Shape weights = node.shape(Linear::kWeights);
  const bool dense = conv == nullptr;
  ConvGeometry geometry{.groups = dense ? 1 : conv->group,
                        .inputs = weights[dense ? 0 : 1],
                        .outputs = dense ? weights[1] : weights[0] / conv->group,
                        .integer = engine::as_linear(node.op)->is_integer()};
  bool pointwise = true;
  if (!dense) {
    const std::vector<ops::WindowAxis> axes = ops::resolve(
        conv->window, {x.begin() + 1, x.end() - 1}, {weights.begin() + 2, weights.end()});
    geometry.set_axes(axes);
    pointwise = std::ranges::all_of(axes, is_pointwise);
    geometry.batch = x[0];
  }
  if (pointwise) {
    const int64_t pixels = element_count(x, 0, std::ssize(x) - 1);
    geometry.batch = 1;
    geometry.depth = geometry.height = {};
    geometry.width = {.input = pixels, .output = pixels};
  } else if (is_pointwise(geometry.height) && is_pointwise(geometry.width)) {
    // The window extends only in depth, so each plane is one long row.
    const int64_t pixels = geometry.height.input * geometry.width.input;
    geometry.height = std::exchange(geometry.depth, {});
    geometry.width = {.input = pixels, .output = pixels};
  }
  return geometry;
}

OpKernel choose_algorithm(const PrepareContext& node, const ConvGeometry& g) {
  if (g.is_depthwise()) {
    if (!g.integer) return prepare_float_depthwise_conv(node, g);
    std::optional<OpKernel> indirect = prepare_indirect_depthwise_conv(node, g);
    return indirect ? std::move(*indirect) : prepare_depthwise_conv(node, g);
  }
  std::optional<OpKernel> winograd = prepare_winograd_conv(node, g);
  return winograd ? std::move(*winograd) : prepare_gemm_conv(node, g);
}

OpKernel prepare_with_known_weights(const PrepareContext& node) {
  const ConvGeometry geometry = geometry_of(node);
  OpKernel kernel = choose_algorithm(node, geometry);
  kernel.flops = geometry.flops();
  if (node.has(Linear::kConcatenation)) {
    kernel.overwritable = {Linear::kConcatenation};
    const auto bytes = count_of(node.outputs[0].type) * size_of(node.outputs[0].type.dtype);
    kernel.run = [bytes, run = std::move(kernel.run)](const KernelContext& context) {
      const std::byte* joined = context.input(Linear::kConcatenation);
      if (joined != context.output()) std::copy_n(joined, bytes, context.output());
      run(context);
    };
  } else if (node.has(Linear::kResidual) &&
             engine::as_linear(node.op)->epilogue.concat_channels == 0 &&
             node.dtype(Linear::kResidual) == node.outputs[0].type.dtype) {
    kernel.overwritable = {Linear::kResidual};
  }
  return kernel;
}

}  // namespace

std::optional<OpKernel> prepare_linear(const PrepareContext& node) {
  if (const auto* conv = node.op.as<engine::Conv>(); conv == nullptr || conv->constant_weights) {
    std::optional<OpKernel> kernel = prepare_with_known_weights(node);
    const Tensor& stored = node.inputs[Linear::kWeights]->constant;
    release_pages({stored.bytes(), stored.byte_size()});  // They are packed by now.
    return kernel;
  }
  // A node without an op kernel is prepared again in each run, when all its inputs are known.
  if (!node.constant(Linear::kWeights) ||
      (node.has(Linear::kBias) && !node.constant(Linear::kBias))) {
    return std::nullopt;
  }
  WeightCache for_this_run;
  return prepare_with_known_weights({{node.op, node.inputs, node.outputs, for_this_run}, node.cpu});
}

}  // namespace octavo

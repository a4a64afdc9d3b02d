#include "runtime/cpu/conv/layer.h"

#include <algorithm>

#include "base/files/mapped_pages.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

using engine::Linear;

LayerGeometry geometry_of(const PrepareContext& binding) {
  const auto* conv = binding.op.as<engine::Conv>();
  const Shape x = binding.shape(Linear::kX);
  const Shape weights = binding.shape(Linear::kWeights);
  const bool dense = conv == nullptr;
  LayerGeometry geometry{.groups = dense ? 1 : conv->group,
                         .inputs = weights[dense ? 0 : 1],
                         .outputs = dense ? weights[1] : weights[0] / conv->group,
                         .integer = engine::as_linear(binding.op)->is_integer()};
  bool pointwise = true;
  if (!dense) {
    const std::vector<ops::WindowAxis> axes = ops::resolve(
        conv->window, {x.begin() + 1, x.end() - 1}, {weights.begin() + 2, weights.end()});
    const std::array targets = {&geometry.width, &geometry.height, &geometry.depth};
    for (size_t i = 0; i < axes.size(); ++i) {
      const ops::WindowAxis& axis = *targets[i] = axes[axes.size() - 1 - i];
      pointwise = pointwise && axis.kernel == 1 && axis.stride == 1 && axis.output == axis.input;
    }
    geometry.batch = x[0];
  }
  if (pointwise) {
    const int64_t pixels = element_count(x, 0, std::ssize(x) - 1);
    geometry.batch = 1;
    geometry.depth = geometry.height = {};
    geometry.width = {.input = pixels, .output = pixels};
  }
  return geometry;
}

OpKernel prepare_with_known_weights(const PrepareContext& binding) {
  const LayerGeometry geometry = geometry_of(binding);
  const bool depthwise = geometry.groups > 1 && geometry.inputs == 1 && geometry.outputs == 1 &&
                         binding.inputs[Linear::kWeights]->type.rank() < 5;
  const int64_t tile = winograd_tile_for(binding, geometry);
  const auto prepare_depthwise =
      geometry.integer ? prepare_depthwise_conv : prepare_float_depthwise_conv;
  OpKernel step = depthwise  ? prepare_depthwise(binding, geometry)
                  : tile > 0 ? prepare_winograd_conv(binding, geometry, tile)
                             : prepare_gemm_conv(binding, geometry);
  step.flops = geometry.flops();
  if (binding.has(Linear::kConcatenation)) {
    step.overwritable = {Linear::kConcatenation};
    const auto bytes = count_of(binding.outputs[0].type) * size_of(binding.outputs[0].type.dtype);
    step.run = [bytes, run = std::move(step.run)](const KernelContext& frame) {
      const std::byte* joined = frame.input(Linear::kConcatenation);
      if (joined != frame.output()) std::copy_n(joined, bytes, frame.output());
      run(frame);
    };
  } else if (binding.has(Linear::kResidual) &&
             engine::as_linear(binding.op)->epilogue.concat_channels == 0 &&
             binding.dtype(Linear::kResidual) == binding.outputs[0].type.dtype) {
    step.overwritable = {Linear::kResidual};
  }
  return step;
}

}  // namespace

std::optional<OpKernel> prepare_layer(const PrepareContext& binding) {
  if (const auto* conv = binding.op.as<engine::Conv>(); conv == nullptr || conv->constant_weights) {
    std::optional<OpKernel> step = prepare_with_known_weights(binding);
    const Tensor& stored = binding.inputs[Linear::kWeights]->constant;
    release_pages({stored.bytes(), stored.byte_size()});  // They are packed by now.
    return step;
  }
  // A node that has no step is bound again in each run, when all its inputs are known.
  if (!binding.constant(Linear::kWeights) ||
      (binding.has(Linear::kBias) && !binding.constant(Linear::kBias))) {
    return std::nullopt;
  }
  WeightCache for_this_run;
  return prepare_with_known_weights(
      {{binding.op, binding.inputs, binding.outputs, for_this_run}, binding.kernels});
}

}  // namespace octavo


#include "base/dtype.h"
#include "base/strided_copy.h"
#include "compile/layer_builder.h"
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/pooling.h"
#include "ops/operands.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "passes/match.h"

namespace octavo {
namespace {

using engine::Linear;

ValueId channels_first(Builder& b, ValueId x, int64_t rank) {
  return b.add(ops::Transpose{to_channels_first(rank)}, {x});
}

bool usable_weights(const Graph& graph, ValueId id, int64_t min_rank, int64_t max_rank) {
  const TensorType& type = graph.type(id);
  return type.is_static() && type.rank() >= min_rank && type.rank() <= max_rank &&
         element_count(type.shape()) > 0;
}

bool has_constant_weights(const Graph& graph, const Node& node, int64_t min_rank,
                          int64_t max_rank) {
  return is_real_constant(graph, node.inputs[1]) &&
         usable_weights(graph, node.inputs[1], min_rank, max_rank) &&
         (!node.input(2) || is_real_constant(graph, node.inputs[2]));
}

// The kernels copy the whole area that a window spans, including its dilation gaps and padding. The
// reference code visits only the taps, so it runs the convolutions whose area is huge.
bool is_compact(const Graph& graph, const Node& node, const ops::Window& window) {
  constexpr double kMaxArea = 1 << 20;
  const TensorType& weights = graph.type(node.inputs[1]);
  if (!weights.is_static()) return false;
  const auto at = [](const Ints& list, size_t i, double otherwise) {
    return i < list.size() ? static_cast<double>(list[i]) : otherwise;
  };
  const Ints kernel = ops::spatial(weights.shape());
  double area = 1;
  for (size_t i = 0; i < kernel.size(); ++i) {
    area *= (at(kernel, i, 1) - 1) * at(window.dilations, i, 1) + at(window.strides, i, 1) +
            at(window.pads, i, 0) + at(window.pads, kernel.size() + i, 0);
  }
  return area <= kMaxArea;
}

// An integer layer if the node's input and weights are both 8-bit, and otherwise a float one.
LayerBuilder weighted_layer(Builder& b, const Node& node, int64_t output_axis) {
  const Graph& graph = b.graph();
  const Operand x = operand_of(graph, node.inputs[0]);
  const std::optional<QuantizedConstant> weights =
      quantized_constant(graph, node.inputs[1], output_axis);
  LayerBuilder layer;
  if (x.is_quantized() && weights && size_of(graph.type(weights->integers).dtype) == 1) {
    layer.input = x.quantizer;
    layer.weights = weights->quantizer.spec;
    layer.inputs[Linear::kX] = x.value;
    layer.inputs[Linear::kWeights] = weights->integers;
    layer.inputs[Linear::kWeightScales] = b.floats(weights->quantizer.scales);
    layer.inputs[Linear::kWeightZeroPoints] = b.ints(weights->quantizer.zero_points);
    if (layer.accumulators_fit(graph)) return layer;
  }
  layer = {};
  layer.inputs[Linear::kX] = node.inputs[0];
  layer.inputs[Linear::kWeights] = b.constant(real_constant(graph, node.inputs[1]));
  return layer;
}

ValueId add_convolution(Builder& b, LayerBuilder layer, ops::Window window, int64_t group,
                        bool constant_weights = true) {
  const int64_t rank = b.type(layer.inputs[Linear::kWeights]).rank();
  window.kernel_shape.clear();
  layer.conv = {{}, std::move(window), group, constant_weights};
  layer.inputs[Linear::kX] =
      b.add(ops::Transpose{to_channels_last(rank)}, {layer.inputs[Linear::kX]});
  return layer.add_to(b);
}

// For weights that are not constant. Object trackers correlate two feature maps in this way, and
// modulated convolutions scale their weights.
ValueIds lower_conv_with_computed_weights(Builder& b, const Node& node, const ops::Conv& conv) {
  const ValueId weights = node.inputs[1];
  const ValueId bias = node.input(2);
  if (b.type(weights).dtype != DType::kFloat32 || !usable_weights(b.graph(), weights, 3, 5) ||
      (bias && !b.type(bias).is_static())) {
    return {};
  }
  LayerBuilder layer;
  layer.inputs[Linear::kX] = node.inputs[0];
  layer.inputs[Linear::kWeights] = weights;
  layer.inputs[Linear::kBias] = bias;
  layer.epilogue.has_bias = static_cast<bool>(bias);
  const int64_t rank = b.type(weights).rank();
  return {channels_first(b, add_convolution(b, layer, conv.window, conv.group, false), rank)};
}

ValueIds lower_conv(Builder& b, const Node& node, const ops::Conv& conv) {
  if (!is_compact(b.graph(), node, conv.window)) return {};
  if (!has_constant_weights(b.graph(), node, 3, 5))
    return lower_conv_with_computed_weights(b, node, conv);
  const Shape weights = b.type(node.inputs[1]).shape();
  LayerBuilder layer = weighted_layer(b, node, 0);
  if (node.input(2)) layer.set_bias(b, node.inputs[2], weights[0]);
  return {
      channels_first(b, add_convolution(b, layer, conv.window, conv.group), std::ssize(weights))};
}

// Whether the windows of a transposed convolution cover each output pixel exactly once.
bool tiles_output(const ops::ConvTranspose& conv, const Ints& kernel) {
  const auto all_are = [](const Ints& list, int64_t value) {
    return std::ranges::count(list, value) == std::ssize(list);
  };
  return conv.group == 1 && conv.window.strides == kernel && conv.output_shape.empty() &&
         all_are(conv.window.pads, 0) && all_are(conv.window.dilations, 1) &&
         all_are(conv.output_padding, 0);
}

// A 1x1 convolution makes each input pixel's products with every tap; OverlapAdd places them. If
// they do not overlap, a pixel shuffle does, and the convolution can have the epilogue.
ValueIds lower_conv_transpose(Builder& b, const Node& node, const ops::ConvTranspose& conv) {
  const Graph& graph = b.graph();
  if (!has_constant_weights(graph, node, 3, 5)) return {};
  const Shape shape = b.type(node.inputs[1]).shape();
  const int64_t taps = element_count(shape, 2, std::ssize(shape));
  const int64_t inputs = shape[0] / conv.group;
  Shape pointwise(shape.size(), 1);
  pointwise[0] = conv.group * taps * shape[1];
  pointwise[1] = inputs;

  LayerBuilder layer = weighted_layer(b, node, 1);
  const Tensor weights = graph.constant(layer.inputs[Linear::kWeights])
                             ->reshaped({conv.group, inputs, shape[1], taps});
  layer.inputs[Linear::kWeights] =
      b.constant(transposed(weights, {0, 3, 2, 1}).reshaped(pointwise));
  for (const size_t input : {Linear::kWeightScales, Linear::kWeightZeroPoints}) {
    const Tensor* values = graph.constant(layer.inputs[input]);
    if (values == nullptr) continue;
    layer.inputs[input] = b.constant(
        gather_strided(*values, {conv.group * taps, shape[1]}, {0, 1}).reshaped({pointwise[0]}));
  }
  layer.weights.axis = 0;
  if (const Ints kernel = ops::spatial(shape); tiles_output(conv, kernel)) {
    if (node.input(2)) {
      const Tensor bias =
          gather_strided(real_constant(graph, node.inputs[2]), {taps, shape[1]}, {0, 1});
      layer.set_bias(b, b.constant(bias.reshaped({pointwise[0]})), pointwise[0]);
    }
    const ValueId tiles = add_convolution(b, layer, {}, 1);
    return {channels_first(b, b.add(engine::PixelShuffle{kernel}, {tiles}), std::ssize(shape))};
  }
  const ValueId products = add_convolution(b, layer, {}, conv.group);

  engine::OverlapAdd overlap{conv.window, conv.group, conv.output_padding, conv.output_shape};
  overlap.window.kernel_shape.assign(shape.begin() + 2, shape.end());
  const ValueId bias = node.input(2) ? b.constant(real_constant(graph, node.inputs[2])) : ValueId();
  return {channels_first(b, b.add(overlap, {products, bias}), std::ssize(shape))};
}

ValueIds lower_matmul(Builder& b, const Node& node) {
  const Graph& graph = b.graph();
  if (has_constant_weights(graph, node, 2, 2)) return {weighted_layer(b, node, 1).add_to(b)};
  const Operand left = operand_of(graph, node.inputs[0]);
  const Operand right = operand_of(graph, node.inputs[1]);
  const auto matrices = [&](const Operand& source) {
    return source.is_quantized() && b.type(source.value).has_rank() &&
           b.type(source.value).rank() >= 2;
  };
  if (!matrices(left) || !matrices(right)) return {};
  constexpr int64_t kMaxDepth = INT32_MAX / (255 * 255);
  if (const Dim depth = b.type(left.value).dim(-1); depth.known() && depth.value() > kMaxDepth)
    return {};
  return {b.add(engine::IntegerMatMul{left.quantizer, right.quantizer}, {left.value, right.value})};
}

// MatMulInteger and ConvInteger, as dynamic quantization writes them.
ValueIds lower_integer_product(Builder& b, const Node& node) {
  const Graph& graph = b.graph();
  const auto* conv = node.op.as<ops::ConvInteger>();
  const ValueId weights = node.inputs[1];
  const ValueId x_zero = node.input(2);
  if (b.type(node.inputs[0]).dtype != DType::kUInt8 || graph.constant(weights) == nullptr ||
      !usable_weights(graph, weights, conv ? 3 : 2, conv ? 5 : 2) ||
      (x_zero && (!b.type(x_zero).is_static() || element_count(b.type(x_zero).shape()) != 1)) ||
      (node.input(3) && graph.constant(node.inputs[3]) == nullptr)) {
    return {};
  }
  if (conv != nullptr && !is_compact(graph, node, conv->window)) return {};
  const int64_t outputs = b.type(weights).dim(conv ? 0 : 1).value();
  Ints zero_points = node.input(3) ? to_ints(*graph.constant(node.inputs[3])) : Ints{0};
  if (zero_points.size() != 1 && std::ssize(zero_points) != outputs) return {};
  zero_points.resize(outputs, int64_t{zero_points[0]});
  LayerBuilder layer;
  layer.input.spec = DType::kUInt8;
  layer.input.spec.dynamic = static_cast<bool>(x_zero);
  layer.weights = QuantSpec(b.type(weights).dtype).per_axis(conv ? 0 : 1);
  layer.epilogue.output.spec = DType::kInt32;
  layer.inputs = {node.inputs[0],      weights, {}, {}, b.floats(Floats(outputs, 1)),
                  b.ints(zero_points), x_zero};
  if (conv == nullptr) return {layer.add_to(b)};
  return {channels_first(b, add_convolution(b, layer, conv->window, conv->group),
                         b.type(weights).rank())};
}

ValueIds lower_pool(Builder& b, const Node& node, engine::Pool pool) {
  const Operand x = pool.average ? operand_of(b.graph(), node.inputs[0]) : Operand{node.inputs[0]};
  const DType dtype = b.type(x.value).dtype;
  const int64_t rank = std::ssize(pool.window.kernel_shape) + 2;
  if (rank > 5 || node.outputs.size() != 1 || (dtype != DType::kFloat32 && dtype != DType::kUInt8))
    return {};
  pool.input = x.quantizer;
  const ValueId channels_last = b.add(ops::Transpose{to_channels_last(rank)}, {x.value});
  return {channels_first(b, b.add(pool, {channels_last}), rank)};
}

ValueIds lower_global_pool(Builder& b, const Node& node) {
  const TensorType& x = b.type(node.inputs[0]);
  if (!x.has_rank() || x.rank() < 3) return {};
  Ints axes = iota(x.rank());
  axes.erase(axes.begin(), axes.begin() + 2);
  if (node.op.is<ops::GlobalAveragePool>())
    return {b.add(ops::ReduceMean{}, {node.inputs[0], b.ints(axes)})};
  const std::optional<Ints> extents = to_numbers({x.dims->begin() + 2, x.dims->end()});
  return extents && element_count(*extents) > 0 ? lower_pool(b, node, {{.kernel_shape = *extents}})
                                                : ValueIds();
}

ValueIds lower_depth_to_space(Builder& b, const Node& node, const ops::DepthToSpace& op) {
  const ValueId x = node.inputs[0];
  if (!b.type(x).has_rank() || !b.type(x).dim(1).known()) return {};
  const engine::PixelShuffle shuffle{{op.blocksize, op.blocksize}, op.mode == "CRD"};
  return {channels_first(b, b.add(shuffle, {b.add(ops::Transpose{to_channels_last(4)}, {x})}), 4)};
}

ValueIds lower_node(Rewriter& r, const Node& node) {
  if (const auto* conv = node.op.as<ops::Conv>()) return lower_conv(r, node, *conv);
  if (const auto* conv = node.op.as<ops::ConvTranspose>())
    return lower_conv_transpose(r, node, *conv);
  if (node.op.is<ops::MatMul>()) return lower_matmul(r, node);
  if (node.op.is<ops::MatMulInteger, ops::ConvInteger>()) return lower_integer_product(r, node);
  if (const auto* pool = node.op.as<ops::MaxPool>())
    return lower_pool(r, node, {pool->window, false, pool->ceil_mode});
  if (const auto* pool = node.op.as<ops::AveragePool>()) {
    return lower_pool(r, node, {pool->window, true, pool->ceil_mode, pool->count_include_pad});
  }
  if (node.op.is<ops::GlobalAveragePool, ops::GlobalMaxPool>()) return lower_global_pool(r, node);
  if (const auto* op = node.op.as<ops::DepthToSpace>()) return lower_depth_to_space(r, node, *op);
  return {};
}

ValueIds lower_reduction(Rewriter& r, const Node& node) {
  const bool squares = node.op.is<ops::ReduceL2, ops::ReduceSumSquare>();
  if (!squares && !node.op.is<ops::ReduceMean, ops::ReduceSum, ops::ReduceL1>()) return {};
  ValueId terms = node.inputs[0];
  const std::optional<passes::ReducedAxes> reduced = passes::reduced_axes(r.graph(), node);
  if (r.type(terms).dtype != DType::kFloat32 || !reduced || reduced->axes.empty()) return {};
  const Ints& axes = reduced->axes;
  if (axes.back() - axes.front() + 1 != std::ssize(axes)) return {};
  if (squares) terms = r.add(ops::Mul{}, {terms, terms});
  if (node.op.is<ops::ReduceL1>()) terms = r.add(ops::Abs{}, {terms});
  const Operand x = operand_of(r.graph(), terms);
  const ValueId total =
      r.add(engine::Reduce{axes.front(), axes.back() + 1, node.op.is<ops::ReduceMean>(),
                           reduced->keepdims, x.quantizer},
            {x.value});
  return {node.op.is<ops::ReduceL2>() ? r.add(ops::Sqrt{}, {total}) : total};
}

}  // namespace

void lower_layers(Graph& graph) { rewrite(graph, lower_node); }
void lower_reductions(Graph& graph) { rewrite(graph, lower_reduction); }

}  // namespace octavo

#include "quant/network/weighted_layer.h"

#include <algorithm>

#include "base/error.h"
#include "base/strided_copy.h"
#include "compile/quantizers.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"
#include "ops/nn/recurrent.h"

namespace octavo {
namespace {

// The stored weights become the matrix when they are reshaped to `shape` and transposed by `perm`.
struct Arrangement {
  Shape shape;
  Ints perm;
};

Arrangement arrangement_of(const WeightedLayer& layer) {
  if (layer.dense()) return {{layer.inputs, layer.outputs}, {1, 0}};
  if (layer.transposed)
    return {{layer.groups, layer.inputs, layer.outputs, layer.taps()}, {2, 0, 3, 1}};
  return {{layer.channels(), layer.inputs, layer.taps()}, {0, 2, 1}};
}

// Products of two activations are not layers: they have no weights.
bool has_weights(const Graph& graph, const Node& node) {
  if (node.op.is<ops::MatMul>())
    return is_real_constant(graph, node.inputs[0]) || is_real_constant(graph, node.inputs[1]) ||
           graph.constant(node.inputs[1]) != nullptr;
  return node.op.is<ops::Conv, ops::ConvTranspose, ops::LSTM, ops::GRU, ops::RNN>();
}

bool finite(const Tensor& tensor) {
  if (tensor.size() == 0) return true;
  return kernels_for(best_isa()).extremes(tensor.values<float>().data(), tensor.size()).finite;
}

// Returns why the layer cannot be quantized, or "" if it can.
std::string obstacle(const Graph& graph, const Node& node) {
  if (node.op.is<ops::LSTM, ops::GRU, ops::RNN>()) return "recurrent layers have no integer kernel";
  if (graph.type(node.inputs[0]).dtype != DType::kFloat32) {
    return fmt::format("it computes in {}", name_of(graph.type(node.inputs[0]).dtype));
  }
  const bool matmul = node.op.is<ops::MatMul>();
  if (is_real_constant(graph, node.inputs[0])) return "its constant is the first operand";
  if (!is_real_constant(graph, node.inputs[1]) ||
      (node.input(2) && !is_real_constant(graph, node.inputs[2]))) {
    return "its weights or its bias are computed at run time";
  }
  const Tensor weights = real_constant(graph, node.inputs[1]);
  if (weights.size() == 0) return "it has no weights";
  if (matmul ? weights.rank() != 2 : weights.rank() > 5)
    return fmt::format("its weights have rank {}", weights.rank());
  if (!finite(weights) || (node.input(2) && !finite(real_constant(graph, node.inputs[2]))))
    return "its weights are not all finite";
  return {};
}

void find_bias_add(const Graph& graph, const std::vector<const Node*>& readers,
                   WeightedLayer& layer) {
  if (graph.value(layer.node->output()).uses != 1 || readers.empty() ||
      !readers[0]->op.is<ops::Add>())
    return;
  const Node& add = *readers[0];
  const ValueId other = add.inputs[add.inputs[0] == layer.node->output() ? 1 : 0];
  if (!is_real_constant(graph, other)) return;
  const Tensor bias = real_constant(graph, other);
  const TensorType& product = graph.type(layer.node->output());
  const int64_t rank = product.has_rank() ? product.rank() : 1;
  if (bias.size() != layer.outputs || bias.rank() > rank ||
      (bias.rank() > 0 && bias.shape().back() != layer.outputs) || !finite(bias))
    return;
  layer.bias_add = &add;
  layer.bias = other;
}

WeightedLayer describe(const Graph& graph, const Node& node) {
  const Shape weights = graph.type(node.inputs[1]).shape();
  WeightedLayer layer{.node = &node,
                      .bias = node.input(2),
                      .inputs = weights[0],
                      .outputs = weights[1],
                      .kernel = {weights.begin() + 2, weights.end()}};
  if (const auto* conv = node.op.as<ops::Conv>()) {
    layer.groups = conv->group;
    layer.inputs = weights[1];
    layer.outputs = weights[0] / conv->group;
  } else if (const auto* transposed = node.op.as<ops::ConvTranspose>()) {
    layer.groups = transposed->group;
    layer.inputs = weights[0] / transposed->group;
    layer.transposed = true;
  }
  return layer;
}

int64_t estimate_multiplications(const Graph& graph, const Node& node,
                                 const MeasuredShapes& measured) {
  const auto count = [&](ValueId id) {
    if (measured.contains(id)) return element_count(measured.at(id));
    int64_t product = 1;
    for (const Dim dim : graph.type(id).dims.value_or(Dims()))
      product *= dim.known() ? dim.value() : 1;
    return product;
  };
  const auto extent = [&](ValueId id, int64_t axis) -> int64_t {
    if (const auto found = measured.find(id); found != measured.end() && found->second.size() > 1)
      return std::max<int64_t>(found->second[normalize_axis(axis, std::ssize(found->second))], 1);
    const TensorType& type = graph.type(id);
    return type.has_rank() && type.rank() > 1 && type.dim(axis).known()
               ? std::max<int64_t>(type.dim(axis).value(), 1)
               : 1;
  };
  if (node.op.is<ops::MatMul>()) return count(node.output()) * extent(node.inputs[0], -1);
  if (node.op.is<ops::Conv>())
    return count(node.output()) * (count(node.inputs[1]) / extent(node.inputs[1], 0));
  if (node.op.is<ops::ConvTranspose>())
    return count(node.inputs[0]) * (count(node.inputs[1]) / extent(node.inputs[1], 0));
  return count(node.inputs[0]) / extent(node.inputs[0], -1) *
         (count(node.inputs[1]) + count(node.inputs[2]));
}

}  // namespace

Tensor WeightedLayer::to_matrix(const Tensor& stored) const {
  const auto [shape, perm] = arrangement_of(*this);
  return octavo::transposed(stored.reshaped(shape), perm)
      .reshaped({rows(), stored.size() / rows()});
}

Tensor WeightedLayer::from_matrix(const Tensor& matrix) const {
  const auto [shape, perm] = arrangement_of(*this);
  const bool inputs_first = dense() || transposed;
  Shape stored(kernel.size() + 2);
  stored[0] = inputs_first ? groups * inputs : channels();
  stored[1] = inputs_first ? outputs : inputs;
  std::ranges::copy(kernel, stored.begin() + 2);
  return octavo::transposed(matrix.reshaped(permuted(shape, perm)), inverse_permutation(perm))
      .reshaped(stored);
}

std::vector<ops::WindowAxis> WeightedLayer::axes(const Shape& input) const {
  if (dense()) return {};
  const Ints spatial(input.begin() + 1, input.end() - 1);
  if (transposed)
    return ops::resolve_transposed(*node->op.as<ops::ConvTranspose>(), spatial, kernel);
  return ops::resolve(node->op.as<ops::Conv>()->window, spatial, kernel);
}

int64_t WeightedLayer::multiplications(const Shape& input) const {
  int64_t pixels = dense() ? element_count(input) / inputs : input[0];
  for (const ops::WindowAxis& axis : axes(input)) pixels *= transposed ? axis.input : axis.output;
  return pixels * channels() * depth();
}

LayerDecision describe_layer(const Graph& graph, const Node& node, std::string float_reason,
                             quant::Precision precision, const MeasuredShapes& measured) {
  return {node.name,
          std::string(node.op.name()),
          estimate_multiplications(graph, node, measured),
          std::move(float_reason),
          precision,
          has_weights(graph, node)};
}

LayerSurvey survey_layers(const Graph& graph) {
  const std::vector<std::vector<const Node*>> readers = graph.consumers();
  LayerSurvey survey;
  for (const Node& node : graph.nodes()) {
    if (!has_weights(graph, node)) {
      if (node.op.is<ops::MatMul>()) survey.activation_products.push_back(&node);
      continue;
    }
    const auto dequantized = [&](ValueId id) {
      return graph.produced_by<ops::DequantizeLinear>(id) != nullptr;
    };
    std::string reason = obstacle(graph, node);
    if (!reason.empty() || (dequantized(node.inputs[0]) && dequantized(node.inputs[1]))) {
      const auto precision = reason.empty() ? quant::Precision::kInt8 : quant::Precision::kFloat32;
      survey.others.push_back(describe_layer(graph, node, std::move(reason), precision));
      survey.other_nodes.push_back(&node);
      continue;
    }
    WeightedLayer& layer = survey.layers.emplace_back(describe(graph, node));
    if (layer.dense()) find_bias_add(graph, readers[node.output().index], layer);
  }
  std::map<ValueId, size_t> copies;
  for (const WeightedLayer& layer : survey.layers) ++copies[layer.weights()];
  for (WeightedLayer& layer : survey.layers)
    layer.is_tied = copies[layer.weights()] >= sizeof(float);
  return survey;
}

void refuse_if_quantized(const LayerSurvey& survey) {
  if (survey.layers.empty() &&
      std::ranges::count(survey.others, quant::Precision::kInt8, &LayerDecision::precision) > 0)
    fail("the model is quantized already; start from its float original");
}

}  // namespace octavo

// Folding a Pad with zeros into the window of the convolution or pool after it.
#include <algorithm>

#include "ops/elementwise/activation.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "passes/views.h"

namespace octavo::passes {
namespace {

// The Pad that makes `id`. A quantized model requantizes after one, which changes nothing if the
// parameters are those from before it.
const Node* pad_before(const Graph& graph, ValueId id) {
  const Node* dequantize = graph.produced_by<ops::DequantizeLinear>(id);
  if (dequantize == nullptr) return graph.produced_by<ops::Pad>(id);
  const Node* quantize = graph.producer(dequantize->input(0));
  if (!restores_integers(graph, dequantize, quantize)) return nullptr;
  const Node* pad = graph.produced_by<ops::Pad>(quantize->input(0));
  return pad != nullptr && restores_integers(graph, graph.producer(pad->input(0)), quantize)
             ? pad
             : nullptr;
}

// The amounts of a Pad with zeros, as a window after Transpose(perm) lists them.
std::optional<Ints> spatial_padding(const Graph& graph, const Node& pad, const Ints& perm) {
  const int64_t rank = std::ssize(perm);
  const std::optional<Ints> pads = constant_ints(graph, pad.input(1));
  const std::optional<Ints> axes = pad.input(3) ? constant_ints(graph, pad.input(3)) : iota(rank);
  if (pad.op.as<ops::Pad>()->mode != "constant" || !pads || !axes ||
      pads->size() != 2 * axes->size() ||
      (pad.input(2) && constant_scalar(graph, pad.input(2)) != 0.0)) {
    return std::nullopt;
  }
  const Ints places = inverse_permutation(perm);
  Ints amounts(2 * (rank - 2), 0);
  for (size_t i = 0; i < pads->size(); ++i) {
    const int64_t amount = (*pads)[i];
    const int64_t spatial = places[normalize_axis((*axes)[i % axes->size()], rank)] - 2;
    if (amount == 0) continue;
    if (amount < 0 || amount > INT16_MAX || spatial < 0) return std::nullopt;
    amounts[i < axes->size() ? spatial : rank - 2 + spatial] = amount;
  }
  return amounts;
}

bool add_padding(ops::Window& window, const Ints& amounts) {
  if (window.auto_pad.starts_with("SAME")) return false;
  if (window.auto_pad == "VALID") window.pads.clear();
  window.auto_pad = "NOTSET";
  window.pads.resize(amounts.size(), 0);
  for (size_t i = 0; i < amounts.size(); ++i) window.pads[i] += amounts[i];
  return true;
}

// A pool must have no padding of its own, and every window must keep an element of the input.
template <class Pool>
std::optional<Op> padded_pool(Pool pool, const Ints& amounts) {
  ops::Window& window = pool.window;
  if (pool.ceil_mode || !add_padding(window, amounts) || window.pads != amounts ||
      std::ranges::any_of(window.dilations, [](int64_t dilation) { return dilation != 1; })) {
    return std::nullopt;
  }
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] >= window.kernel_shape[i % window.kernel_shape.size()]) return std::nullopt;
  }
  return pool;
}

std::optional<Op> padded(const Graph& graph, const Op& op, const Node& pad, const Ints& amounts) {
  if (const auto* average = op.as<ops::AveragePool>()) {
    ops::AveragePool pool = *average;
    pool.count_include_pad = true;
    return padded_pool(pool, amounts);
  }
  if (const auto* pool = op.as<ops::MaxPool>()) {
    // A MaxPool ignores its own padding, which is as good as zeros only after a Relu.
    if (graph.produced_by<ops::Relu>(pad.input(0)) == nullptr) return std::nullopt;
    return padded_pool(*pool, amounts);
  }
  ops::Conv conv = *op.as<ops::Conv>();
  return add_padding(conv.window, amounts) ? std::optional<Op>(conv) : std::nullopt;
}

}  // namespace

ValueIds fold_padding(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::Conv, ops::AveragePool, ops::MaxPool>() || node.outputs.size() != 1 ||
      !r.type(node.input(0)).has_rank()) {
    return {};
  }
  const Transposed input(r.graph(), node.input(0), r.type(node.input(0)).rank());
  const Node* pad = pad_before(r.graph(), input.source);
  const auto amounts = pad != nullptr ? spatial_padding(r.graph(), *pad, input.perm) : std::nullopt;
  const std::optional<Op> op = amounts ? padded(r.graph(), node.op, *pad, *amounts) : std::nullopt;
  if (!op) return {};
  ValueIds inputs = node.inputs;
  inputs[0] = transpose(r, pad->input(0), input.perm);
  return {r.add(*op, inputs)};
}

}  // namespace octavo::passes

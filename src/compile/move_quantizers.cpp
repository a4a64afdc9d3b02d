#include <algorithm>
#include <map>

#include "base/dtype.h"
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

// The maximum number of element-selecting operators that a quantizer is moved across.
constexpr int kMaxHoists = 8;

ValueId add_quantizer(Builder& b, Op op, ValueId x, const Quantizer& q) {
  return b.add(std::move(op),
               {x, b.scalar(q.scale), b.scalar(static_cast<double>(q.zero_point), q.dtype())});
}

// Adds 128 to int8 or takes it from uint8.
ValueId flip_sign(Builder& b, ValueId x) {
  const bool from_signed = b.type(x).dtype == DType::kInt8;
  return b.add(engine::FusedElementwise{.inputs = {{b.type(x).dtype, 1, from_signed ? -128 : 128}},
                                        .output = {from_signed ? DType::kUInt8 : DType::kInt8}},
               {x});
}

// The uint8 value behind an int8 one. Sign flips are the only fused elementwise nodes at this
// stage.
ValueId unsigned_source(const Graph& graph, ValueId x) {
  const Node* flip = graph.produced_by<engine::FusedElementwise>(x);
  return flip != nullptr && graph.type(x).dtype == DType::kInt8 ? flip->inputs[0] : ValueId();
}

// An int8 value as uint8. The flip goes before a Transpose, which it would keep from cancelling.
ValueId to_unsigned(Builder& b, ValueId x) {
  if (const ValueId source = unsigned_source(b.graph(), x)) return source;
  const Node* transpose = b.graph().produced_by<ops::Transpose>(x);
  if (transpose == nullptr) return flip_sign(b, x);
  return b.add(transpose->op, {flip_sign(b, transpose->inputs[0])});
}

size_t data_inputs(const Node& node) { return node.op.is<ops::Concat>() ? node.inputs.size() : 1; }

// Applies the node's selection to other data, in which `zero_point` stands for zero.
ValueIds select_from(Rewriter& r, const Node& node, const ValueIds& data, int64_t zero_point) {
  ValueIds inputs = node.inputs;
  std::ranges::copy(data, inputs.begin());
  if (node.op.is<ops::Pad>()) {
    inputs.resize(std::max<size_t>(inputs.size(), 3));
    inputs[2] = r.scalar(static_cast<double>(zero_point), r.type(data[0]).dtype);
  }
  r.set_node_name(node.name);
  return r.add(node.op, inputs, node.outputs.size());
}

void make_unsigned(Graph& graph) {
  std::map<ValueId, ValueId> flipped;
  rewrite(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
    if (only_selects(graph, node)) {
      ValueIds data;
      for (size_t i = 0; i < data_inputs(node); ++i)
        data.push_back(unsigned_source(graph, node.inputs[i]));
      if (std::ranges::count(data, ValueId()) > 0) return {};
      ValueIds outputs = select_from(r, node, data, 128);
      for (ValueId& output : outputs) output = flip_sign(r, output);
      return outputs;
    }
    const std::optional<Quantizer> q = quantizer_of(graph, node);
    if (!q || q->dtype() != DType::kInt8 || graph.constant(node.inputs[0]) != nullptr) return {};
    const Quantizer shifted{DType::kUInt8, q->scale, q->zero_point + 128};
    const ValueId x = node.inputs[0];
    if (node.op.is<ops::QuantizeLinear>())
      return {flip_sign(r, add_quantizer(r, ops::QuantizeLinear{}, x, shifted))};
    ValueId& bytes = flipped[x];
    if (!bytes) bytes = to_unsigned(r, x);
    return {add_quantizer(r, ops::DequantizeLinear{}, bytes, shifted)};
  });
}

// No kernel takes 16-bit integers, so a pair of such quantizers becomes arithmetic in float, with
// the same results, which joins the elementwise chain around it.
ValueIds round_in_float(Rewriter& r, const Node& node) {
  const Graph& graph = r.graph();
  if (!node.op.is<ops::DequantizeLinear>()) return {};
  const Node* quantize = graph.produced_by<ops::QuantizeLinear>(node.inputs[0]);
  if (quantize == nullptr) return {};
  const std::optional<Quantizer> q = quantizer_of(graph, node, 2);
  if (!q || q != quantizer_of(graph, *quantize, 2)) return {};
  const auto bound = [&](int64_t level) {
    return r.scalar(static_cast<double>(level - q->zero_point));
  };
  const ValueId scale = r.scalar(q->scale);
  // Adding and subtracting 1.5 * 2^23 rounds a float to an integer.
  const ValueId rounder = r.scalar(0x1.8p23);
  ValueId x = r.add(ops::Div{}, {quantize->inputs[0], scale});
  x = r.add(ops::Clip{}, {x, bound(lowest_of(q->dtype())), bound(highest_of(q->dtype()))});
  x = r.add(ops::Sub{}, {r.add(ops::Add{}, {x, rounder}), rounder});
  return {r.add(ops::Mul{}, {x, scale})};
}

// select(dequantize(q)) becomes dequantize(select(q)).
ValueIds sink_dequantizer(Rewriter& r, const Node& node) {
  const Graph& graph = r.graph();
  std::optional<Quantizer> common;
  ValueIds data;
  for (size_t i = 0; i < data_inputs(node); ++i) {
    const Node* source = graph.produced_by<ops::DequantizeLinear>(node.inputs[i]);
    const std::optional<Quantizer> q = source ? quantizer_of(graph, *source) : std::nullopt;
    if (!q || (common && q != common)) return {};
    common = q;
    data.push_back(source->inputs[0]);
  }
  ValueIds outputs = select_from(r, node, data, common->zero_point);
  for (ValueId& output : outputs)
    output = add_quantizer(r, ops::DequantizeLinear{}, output, *common);
  return outputs;
}

// Moves a quantizer earlier, as long as that adds no work, so that a layer's epilogue can absorb
// it.
ValueId quantize_early(Rewriter& r, ValueId x, const Quantizer& q, int hoists) {
  const Graph& graph = r.graph();
  const Node* node = graph.producer(x);
  if (node != nullptr && node->op.is<ops::DequantizeLinear>() && quantizer_of(graph, *node) == q) {
    return node->inputs[0];
  }
  const bool climbs =
      node != nullptr && hoists > 0 && r.used_once(x) && only_selects(graph, *node) &&
      (node->op.is<ops::Concat>() ||
       (r.used_once(node->inputs[0]) &&
        (node->op.is_view() ||
         node->op.is<ops::Transpose, ops::MaxPool, ops::Resize, ops::Pad, ops::DepthToSpace>())));
  if (!climbs) return add_quantizer(r, ops::QuantizeLinear{}, x, q);
  ValueIds data;
  for (size_t i = 0; i < data_inputs(*node); ++i)
    data.push_back(quantize_early(r, node->inputs[i], q, hoists - 1));
  return select_from(r, *node, data, q.zero_point)[0];
}

}  // namespace

void move_quantizers(Graph& graph) {
  rewrite(graph, round_in_float);
  make_unsigned(graph);
  rewrite(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
    if (node.op.is<ops::ShapeOf>() && operand_of(graph, node.inputs[0]).is_quantized()) {
      return {r.add(node.op, {operand_of(graph, node.inputs[0]).value})};
    }
    if (only_selects(graph, node)) return sink_dequantizer(r, node);
    const std::optional<Quantizer> q = quantizer_of(graph, node);
    if (!q || !node.op.is<ops::QuantizeLinear>()) return {};
    return {quantize_early(r, node.inputs[0], *q, kMaxHoists)};
  });
}

}  // namespace octavo

#include "base/dtype.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/quantization.h"

namespace octavo {
namespace {

// The node's scales and zero points, shaped to broadcast against its input.
struct BroadcastParameters {
  ValueId scales;
  ValueId zero_points;
};

template <class QuantizerOp>
std::optional<BroadcastParameters> channel_quantizer(Rewriter& r, const Node& node,
                                                     DType integers) {
  const QuantizerOp& op = *node.op.as<QuantizerOp>();
  const Graph& graph = r.graph();
  const TensorType& x = r.type(node.inputs[0]);
  const Tensor* scales = graph.constant(node.inputs[1]);
  const Tensor* zero_points = node.input(2) ? graph.constant(node.inputs[2]) : nullptr;
  if (graph.constant(node.inputs[0]) != nullptr || op.block_size != 0 || !x.has_rank() ||
      (integers != DType::kUInt8 && integers != DType::kInt8) || scales == nullptr ||
      scales->dtype() != DType::kFloat32 || scales->size() < 2 ||
      (node.input(2) && (zero_points == nullptr || zero_points->size() != scales->size()))) {
    return std::nullopt;
  }
  Shape shape(x.rank(), 1);
  shape[normalize_axis(op.axis, x.rank())] = scales->size();
  const Tensor shaped = scales->reshaped(shape);
  const Tensor shifts = zero_points != nullptr ? cast(*zero_points, DType::kFloat32).reshaped(shape)
                                               : Tensor(DType::kFloat32, shape);
  return BroadcastParameters{r.constant(shaped), r.constant(shifts)};
}

ValueIds expand_quantize(Rewriter& r, const Node& node) {
  const DType integers = r.type(node.output()).dtype;
  if (r.type(node.inputs[0]).dtype != DType::kFloat32) return {};
  const auto q = channel_quantizer<ops::QuantizeLinear>(r, node, integers);
  if (!q) return {};
  // Ties round to even, before the zero point is added. Adding and subtracting 1.5 * 2^23 does
  // that.
  const ValueId rounder = r.scalar(0x1.8p23);
  ValueId levels = r.add(ops::Div{}, {node.inputs[0], q->scales});
  levels = r.add(ops::Add{}, {levels, rounder});
  levels = r.add(ops::Sub{}, {levels, r.add(ops::Sub{}, {rounder, q->zero_points})});
  return {r.add(ops::QuantizeLinear{}, {levels, r.scalar(1), r.scalar(0, integers)})};
}

ValueIds expand_dequantize(Rewriter& r, const Node& node) {
  const DType integers = r.type(node.inputs[0]).dtype;
  const auto q = channel_quantizer<ops::DequantizeLinear>(r, node, integers);
  if (!q) return {};
  const ValueId levels =
      r.add(ops::DequantizeLinear{}, {node.inputs[0], r.scalar(1), r.scalar(0, integers)});
  return {r.add(ops::Mul{}, {r.add(ops::Sub{}, {levels, q->zero_points}), q->scales})};
}

}  // namespace

void expand_channel_quantizers(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    if (node.op.is<ops::QuantizeLinear>()) return expand_quantize(r, node);
    return node.op.is<ops::DequantizeLinear>() ? expand_dequantize(r, node) : ValueIds();
  });
}

}  // namespace octavo

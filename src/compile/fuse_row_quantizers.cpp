// Lets layer normalization, softmax and attention read and write uint8 themselves.
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

bool is_last_axis(const TensorType& x, int64_t axis) {
  return x.has_rank() && x.dtype == DType::kFloat32 &&
         normalize_axis(axis, x.rank()) == x.rank() - 1;
}

// Returns nothing unless the node normalizes the last axis, with parameters of that one axis.
std::optional<engine::Normalize> normalization_of(const Graph& graph, const Node& node) {
  const auto* layer = node.op.as<ops::LayerNormalization>();
  const auto* root_mean_square = node.op.as<ops::RMSNormalization>();
  if ((layer == nullptr && root_mean_square == nullptr) || node.outputs.size() != 1) return {};
  const TensorType& x = graph.type(node.inputs[0]);
  if (!is_last_axis(x, layer ? layer->axis : root_mean_square->axis)) return {};
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && (graph.type(node.inputs[i]).dtype != DType::kFloat32 ||
                           graph.type(node.inputs[i]).dims != Dims{x.dim(-1)}))
      return {};
  }
  return engine::Normalize{layer ? layer->epsilon : root_mean_square->epsilon, layer != nullptr};
}

ValueIds absorb_quantizer(Rewriter& r, const Node& quantize) {
  const std::optional<Quantizer> quantizer = quantizer_of(r.graph(), quantize);
  const Node* node =
      r.sole_producer<engine::Normalize, engine::Attention, ops::Softmax>(quantize.inputs[0]);
  if (node == nullptr || !quantizer || quantizer->dtype() != DType::kUInt8) return {};
  const auto with_output = [&](auto op, const ValueIds& inputs) {
    op.output = *quantizer;
    r.set_node_name(node->name);
    return ValueIds{r.add(op, inputs)};
  };
  if (const auto* op = node->op.as<engine::Normalize>()) return with_output(*op, node->inputs);
  if (const auto* op = node->op.as<engine::Attention>()) return with_output(*op, node->inputs);
  if (!is_last_axis(r.type(node->inputs[0]), node->op.as<ops::Softmax>()->axis)) return {};
  const Operand x = operand_of(r.graph(), node->inputs[0]);
  return with_output(engine::Softmax{x.quantizer}, {x.value});
}

}  // namespace

void fuse_row_quantizers(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    if (node.op.is<ops::QuantizeLinear>()) return absorb_quantizer(r, node);
    std::optional<engine::Normalize> op = normalization_of(r.graph(), node);
    if (!op) return {};
    const Operand x = operand_of(r.graph(), node.inputs[0]);
    op->input = x.quantizer;
    return {r.add(*op, {x.value, node.input(1), node.input(2)})};
  });
}

}  // namespace octavo

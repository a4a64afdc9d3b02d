// ONNX Runtime's quantizer stores a batch normalization's scale and bias as integers. The optimizer
// keeps such constants as they are, so it has not expanded that node as it does a float one.
#include <algorithm>

#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/nn/normalization.h"
#include "passes/rules.h"

namespace octavo {
namespace {

ValueIds dequantize_parameters(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::BatchNormalization>()) return {};
  ValueIds inputs = node.inputs;
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (!is_real_constant(r.graph(), inputs[i])) return {};
    inputs[i] = r.constant(real_constant(r.graph(), inputs[i]));
  }
  return r.add(node.op, inputs, node.outputs.size());
}

}  // namespace

void expand_batch_norms(Graph& graph) {
  const auto is_batch_norm = [](const Node& node) { return node.op.is<ops::BatchNormalization>(); };
  if (std::ranges::none_of(graph.nodes(), is_batch_norm)) return;
  rewrite(graph, dequantize_parameters);
  rewrite(graph, [&](Rewriter& r, const Node& node) {
    return is_batch_norm(node) ? passes::fold_affine(r, node) : ValueIds();
  });
}

}  // namespace octavo

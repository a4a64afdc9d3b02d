#include <algorithm>

#include "base/dtype.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::FusedElementwise;
using engine::LookupTable;

// A value that equals table[bytes], for a uint8 tensor `bytes`.
struct Tabulated {
  ValueId bytes;
  Ints table;
};

Tabulated tabulated(const Graph& graph, ValueId id) {
  const Node* node = graph.produced_by<LookupTable>(id);
  if (node == nullptr) return {id, iota(256)};
  return {node->inputs[0], node->op.as<LookupTable>()->table};
}

ValueIds tabulate(Rewriter& r, const Node& node) {
  const auto* chain = node.op.as<FusedElementwise>();
  if (chain == nullptr || chain->output.dtype() != DType::kUInt8 ||
      !r.type(node.output()).has_rank())
    return {};
  ValueId bytes;
  std::vector<Tensor> inputs;
  for (const ValueId id : node.inputs) {
    if (const Tensor* constant = r.graph().constant(id); constant && constant->size() == 1) {
      inputs.push_back(constant->reshaped({1}));
      continue;
    }
    const Tabulated input = tabulated(r.graph(), id);
    if (r.type(id).dtype != DType::kUInt8 || (bytes && input.bytes != bytes)) return {};
    bytes = input.bytes;
    inputs.push_back(from_ints(DType::kUInt8, {256}, input.table));
  }
  if (!bytes || r.type(bytes).rank() != r.type(node.output()).rank()) return {};
  return {r.add(LookupTable{to_ints(evaluate(node.op, inputs)[0])}, {bytes})};
}

}  // namespace

void make_lookup_tables(Graph& graph) { rewrite(graph, tabulate); }

}  // namespace octavo

#include "passes/optimize.h"

#include <initializer_list>

#include "ir/fold_budget.h"
#include "passes/layout/remove_transposes.h"
#include "passes/rules.h"

namespace octavo {
namespace {

using namespace passes;  // NOLINT(google-build-using-namespace): this file only lists the rules.

// A sweep does not revisit the nodes that it adds, so a few are needed. The limit keeps the time
// linear whatever the graph.
constexpr int kMaxSweeps = 12;

// Offers each node to the rules in turn, until one takes it.
bool sweep(Graph& graph, std::initializer_list<ValueIds (*)(Rewriter&, const Node&)> rules) {
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node) {
    for (const auto rule : rules) {
      ValueIds values = rule(rewriter, node);
      if (!values.empty()) return values;
    }
    return ValueIds();
  });
}

void simplify(Graph& graph) {
  bool changed = true;
  for (int i = 0; changed && i < kMaxSweeps; ++i) {
    changed = sweep(graph,
                    {fold_constants, drop_no_op, delay_expansion, inline_constant_if, simplify_view,
                     canonicalize_arithmetic, canonicalize_clip, canonicalize_matrix_product});
    changed = rewrite(graph, dimension_sharer()) || changed;
    changed = rewrite(graph, duplicate_merger()) || changed;
  }
}

// Returns whether it changed anything.
bool fold_layers(Graph& graph) {
  int sweeps = 0;
  while (sweeps < kMaxSweeps && sweep(graph, {fold_affine, fold_padding, fold_into_conv,
                                              fold_channel_scales, recognize_global_pool}))
    ++sweeps;
  return sweeps > 0;
}

}  // namespace

void optimize(Graph& graph) {
  const FoldScope folding(graph);
  // Patterns are recognised before anything is folded, which would take their constants away, and
  // both before and after the transposes move, since either may hide one. Folding in turn makes
  // operators that transposes can pass.
  simplify(graph);
  sweep(graph, {recognize_activation, recognize_normalization, recognize_channel_gather});
  for (int round = 0; round < 2; ++round) {
    remove_transposes(graph);
    simplify(graph);
    sweep(graph, {recognize_activation, recognize_normalization});
    if (!fold_layers(graph)) break;
  }
  simplify(graph);
  rewrite_bodies(graph, optimize);
}

}  // namespace octavo

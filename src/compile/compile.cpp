#include "compile/compile.h"

#include "compile/stages.h"
#include "ir/fold_budget.h"
#include "ir/rewriter.h"
#include "passes/layout/remove_transposes.h"
#include "passes/retype/widen_floats.h"
#include "passes/rules.h"

namespace octavo {
namespace {

void lower_in_place(Graph& graph) {
  rewrite_bodies(graph, lower_in_place);
  expand_batch_norms(graph);
  fuse_attention(graph);
  expand_channel_quantizers(graph);
  move_quantizers(graph);
  // Another tool's quantizers may have stood between the links of a channel shuffle.
  rewrite(graph, passes::recognize_channel_gather);
  split_recurrences(graph);
  lower_layers(graph);
  remove_transposes(graph);
  merge_transposes(graph);
  hoist_over_pixel_shuffles(graph);
  refine_attention(graph);
  fuse_row_quantizers(graph);
  lower_reductions(graph);

  fuse_epilogues(graph);
  reorder_for_pixel_shuffles(graph);
  fuse_concats(graph);
  fuse_elementwise(graph);
  make_lookup_tables(graph);
  fuse_affine(graph);
}

}  // namespace

Graph lower(Graph graph) {
  const FoldScope scope(graph);
  widen_floats(graph);
  lower_in_place(graph);
  return graph;
}

std::shared_ptr<const Program> compile(Graph graph, Isa isa) {
  return std::make_shared<const Program>(lower(std::move(graph)), cpu_backend(isa));
}

}  // namespace octavo

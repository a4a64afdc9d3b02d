#include <algorithm>

#include "compile/layer_builder.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/tensor/movement.h"

namespace octavo {
namespace {

ValueIds fuse_concat(Rewriter& r, const Node& node) {
  const auto* concat = node.op.as<ops::Concat>();
  const TensorType whole = concat != nullptr ? r.type(node.output()) : TensorType();
  if (!whole.has_rank() || normalize_axis(concat->axis, whole.rank()) != whole.rank() - 1)
    return {};
  std::vector<std::pair<LayerBuilder, std::string>> layers;
  int64_t channels = 0;
  for (const ValueId input : node.inputs) {
    auto layer = LayerBuilder::for_appending(r, input, engine::Epilogue::Stage::kConcat);
    if (!layer || !r.type(input).has_rank()) return {};
    layer->epilogue.concat_offset = channels;
    layers.emplace_back(*layer, r.graph().producer(input)->name);
    channels += r.type(input).dim(-1).value();
  }
  // Each layer takes the output of the one before it, and fills in its own channels in place.
  ValueId joined;
  for (auto& [layer, name] : layers) {
    layer.epilogue.concat_channels = channels;
    layer.inputs[engine::Linear::kConcatenation] = joined;
    r.set_node_name(name);
    joined = layer.add_to(r);
  }
  return {joined};
}

}  // namespace

void fuse_concats(Graph& graph) { rewrite(graph, fuse_concat); }

}  // namespace octavo

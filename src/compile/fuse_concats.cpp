#include <algorithm>

#include "compile/layer_parts.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/tensor/movement.h"

namespace octavo {
namespace {

using engine::Layer;

ValueIds fuse_concat(Rewriter& r, const Node& node) {
  const auto* concat = node.op.as<ops::Concat>();
  const TensorType whole = concat != nullptr ? r.type(node.output()) : TensorType();
  if (!whole.has_rank() || normalize_axis(concat->axis, whole.rank()) != whole.rank() - 1)
    return {};
  std::vector<Node> layers;
  int64_t channels = 0;
  for (const ValueId input : node.inputs) {
    const Node* layer = r.sole_producer<Layer>(input);
    if (layer == nullptr || layer->op.as<Layer>()->joined_channels > 0 || !r.type(input).has_rank())
      return {};
    layers.push_back(*layer);
    channels += r.type(input).dim(-1).value();
  }
  ValueId joined;
  int64_t offset = 0;
  for (const Node& layer : layers) {
    LayerParts parts(layer);
    parts.layer.joined_channels = channels;
    parts.layer.joined_offset = offset;
    parts.inputs[Layer::kJoined] = joined;
    offset += r.type(layer.output()).dim(-1).value();
    r.set_node_name(layer.name);
    joined = parts.add_to(r);
  }
  return {joined};
}

}  // namespace

void fuse_concats(Graph& graph) { rewrite(graph, fuse_concat); }

}  // namespace octavo

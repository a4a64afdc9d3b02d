#include "eval/layers/model_pair.h"

#include "session/internals.h"

namespace octavo {
namespace {

Samples fed_by(const Batcher& batcher, const std::vector<Sample>& samples) {
  return {.count = std::ssize(samples), .inputs = [&batcher, &samples](int64_t index) {
            const Feed converted = batcher.convert(samples[index]);
            return batcher.batch({&converted, 1}).tensors;
          }};
}

}  // namespace

ModelPair::ModelPair(Model model, std::optional<Model> reference)
    : model_(std::move(model)),
      reference_(std::move(reference)),
      batcher_(graph_of(model_)),
      reference_batcher_(graph_of(reference_.value_or(model_))) {
  reference_batcher_.adopt_settings(batcher_);
}

std::vector<LayerCheck> ModelPair::compare_layers(const std::vector<Sample>& samples,
                                                  const LayerCompareOptions& options) const {
  const Graph graph = engine_graph(model_);
  const Graph other = reference_ ? engine_graph(*reference_) : Graph();
  return octavo::compare_layers(graph, reference_ ? other : graph, fed_by(batcher_, samples),
                                fed_by(reference_batcher_, samples), options);
}

}  // namespace octavo

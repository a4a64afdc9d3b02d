#include "api/model_pair.h"

#include "api/internals.h"

namespace octavo {
namespace {

Samples fed_by(const Feeder& feeder, const std::vector<Sample>& samples) {
  return {.count = std::ssize(samples), .inputs = [&feeder, &samples](int64_t index) {
            const Feed converted = feeder.convert(samples[index]);
            return feeder.batch({&converted, 1}).tensors;
          }};
}

}  // namespace

ModelPair::ModelPair(Model model, std::optional<Model> reference)
    : model_(std::move(model)),
      reference_(std::move(reference)),
      feeder_(graph_of(model_)),
      reference_feeder_(graph_of(reference_.value_or(model_))) {
  reference_feeder_.adopt_settings(feeder_);
}

std::vector<LayerCheck> ModelPair::compare_layers(const std::vector<Sample>& samples,
                                                  const LayerCompareOptions& options) const {
  const Graph graph = engine_graph(model_);
  const Graph other = reference_ ? engine_graph(*reference_) : Graph();
  return octavo::compare_layers(graph, reference_ ? other : graph, fed_by(feeder_, samples),
                                fed_by(reference_feeder_, samples), options);
}

}  // namespace octavo

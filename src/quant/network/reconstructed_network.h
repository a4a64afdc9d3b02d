// A float network after equalization (rescaling its channels) and layer-wise reconstruction
// (fitting each layer's integer weights to samples). From it, QDQ (quantize/dequantize) graphs for
// other ranges and precisions are cheap to build, as the tuner and float fallback need.
#pragma once

#include <mutex>

#include "quant/recipe/choices.h"
#include "quant/reconstruction/reconstruct_layers.h"

namespace octavo {

struct SharedPass;

// The value that passes through the stages of run_network_stages() in pipeline.cpp.
struct NetworkState {
  Graph graph;
  quant::Choices choices;
  Strings notes;                              // Sentences for the report.
  std::vector<LayerDecision> body_layers;     // The layers inside If, Loop and Scan.
  std::vector<LayerDecision> float_products;  // From count_float_products(): left as they are.

  // Each has an entry for each layer of survey_layers(graph), or none if no sample ran.
  std::vector<Shape> input_shapes;
  std::vector<ReconstructedLayer> weights;
};

class ReconstructedNetwork {
 public:
  // Runs run_network_stages(), and is defined beside it. The graph must be optimized, with unique
  // names. With no samples, nothing is equalized and weights are rounded to nearest. `shared`, if
  // given, holds what was recorded while this graph was calibrated on these samples, and is left
  // empty.
  ReconstructedNetwork(const Graph& graph, quant::Choices choices, const Samples& samples,
                       const QuantizerOptions& options, SharedPass* shared = nullptr);

  // Reconstructs the equalized graph of `first` again, for other choices. With a
  // default-constructed `set`, each layer is rounded to nearest, and its bias corrects its own mean
  // error but no other layer's. If `set` has no samples because none fitted in memory, the weights
  // of `first` stay.
  ReconstructedNetwork(const ReconstructedNetwork& first, quant::Choices choices,
                       ReconstructionSet set, const QuantizerOptions& options);

  // With the equalized ranges and the chosen accumulation depths, by the names in float_graph().
  const quant::Choices& choices() const { return state_.choices; }

  // The float graph after equalization, so its inner values are scaled as in the graphs of build().
  // Its embedding tables and the layers in its bodies are quantized already.
  const Graph& float_graph() const { return state_.graph; }

  // Layers inside If, Loop and Scan are quantized already, and build()'s choices do not reach them.
  bool has_layers_in_bodies() const { return !state_.body_layers.empty(); }

  // `layer` is an index into survey_layers(float_graph()).layers.
  const RoundingErrors& rounding_errors(size_t layer) const { return state_.weights[layer].errors; }

  // Reads no samples, and may be called from several threads. Ranges are used as they are. A layer
  // shares its fitted weight tensor with the result, unless its WeightGrid changes or its bias no
  // longer fits int32. Its weights are then rounded to nearest, and its bias is corrected to keep
  // its mean output.
  QuantizedGraph build(const quant::Choices& choices) const;

  // A reconstructed layer makes up for the errors of those before it, so removing one layer's error
  // spoils the later ones. To "refit" is to reconstruct them all again. This returns the samples
  // for that, up to the first 64.
  ReconstructionSet refitting_set(Samples samples, const QuantizerOptions& options) const;

  // Builds the graph with a recipe's tuning applied, and refits it if the tuning says so.
  QuantizedGraph build_tuned(const quant::Tuning& tuning, const Samples& samples,
                             const QuantizerOptions& options) const;

 private:
  explicit ReconstructedNetwork(NetworkState state);
  QuantizedWeights integers_for(size_t layer, const WeightGrid& grid, float input_scale) const;

  NetworkState state_;
  std::vector<WeightedLayer> layers_;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<size_t, WeightGrid>, QuantizedWeights> variants_;  // For other grids.
};

}  // namespace octavo

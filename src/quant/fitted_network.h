#pragma once

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "quant/reconstruction/reconstruct_layers.h"

namespace octavo {

// A float network whose channels are equalized and whose weights are rounded, from which quantized
// graphs are cheap to make.
class FittedNetwork {
 public:
  // The graph must have been optimized, and its names be unique. With no samples, weights are
  // rounded to nearest and nothing else is fitted.
  FittedNetwork(const Graph& graph, quant::Choices choices, const Samples& samples,
                const QuantizerOptions& options);

  // The equalized graph of `first`, fitted again for other choices. With no samples, each layer is
  // rounded to nearest and makes up for its own mean error, but for no other layer's.
  FittedNetwork(const FittedNetwork& first, quant::Choices choices, ReconstructionSet set,
                const QuantizerOptions& options);

  // As settled, with refined ranges and measured spans, by the names of float_graph().
  const quant::Choices& choices() const { return choices_; }

  // It computes what the source did, but its inner values are scaled as build()'s are.
  const Graph& float_graph() const { return graph_; }

  // Such layers are built as they were fitted, whatever the choices.
  bool has_layers_in_bodies() const { return !in_bodies_.empty(); }

  // Of a layer of survey_layers(float_graph()).
  const RoundingErrors& rounding_errors(size_t layer) const { return fits_[layer].errors; }

  // Reads no samples, and may be called from several threads. Ranges are used as they are. A layer
  // keeps its weights, the very same tensor, unless its grid changes; then they are rounded to
  // nearest, with the mean output kept.
  QuantizedGraph build(const quant::Choices& choices) const;

 private:
  std::vector<Quantizer> quantizers_for(const Placement& placement,
                                        const quant::Choices& choices) const;
  void keep_dead_layers_in_float();
  void fit(ReconstructionSet set, const QuantizerOptions& options, ThreadPool& pool);
  QuantizedWeights integers_for(size_t layer, const WeightGrid& grid, float input_scale) const;
  QuantizedWeights round_again(size_t index, const WeightGrid& grid, float input_scale) const;

  Graph graph_;
  quant::Choices choices_;
  Strings notes_;
  std::vector<LayerDecision> in_bodies_;
  std::vector<LayerDecision> float_products_;
  LayerSurvey survey_;
  std::vector<Shape> shapes_;             // Of the layers' inputs. Empty without samples.
  std::vector<ReconstructedLayer> fits_;  // For each layer.

  mutable std::mutex mutex_;
  mutable std::map<std::pair<size_t, WeightGrid>, QuantizedWeights> variants_;
};

}  // namespace octavo

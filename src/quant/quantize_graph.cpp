#include "quant/quantize_graph.h"

#include "base/error.h"
#include "quant/calibration/gather.h"
#include "quant/calibration/ranges.h"
#include "quant/fitted_network.h"
#include "quant/recipe/names.h"

namespace octavo {

QuantizedGraph quantize_graph(const Graph& graph, const quant::Choices& choices,
                              const Samples& samples, const QuantizerOptions& options) {
  const FittedNetwork network(graph, choices, samples, options);
  return network.build(network.choices());
}

QuantizedGraph quantize_graph(const Graph& graph, const Samples& samples,
                              const QuantizerOptions& options) {
  if (samples.count < 1) fail("there are no samples to calibrate on; give some with `data`");
  const Graph named = quant::with_unique_names(graph);
  quant::Choices choices;
  quant::choose_ranges(quant::gather_statistics(named, choices.target, samples, options), {},
                       choices);
  return quantize_graph(named, choices, samples, options);
}

}  // namespace octavo

// What the tests of equalizing and of fitting share.
#pragma once

#include <cmath>
#include <functional>
#include <memory>

#include "compile/compile.h"
#include "interp/interpreter.h"
#include "quant/calibration/gather.h"
#include "quant/calibration/ranges.h"
#include "quant/fitted_network.h"
#include "quant/recipe/names.h"
#include "runtime/request.h"
#include "support/checks.h"
#include "support/sketch.h"

namespace octavo::testing {

inline Samples samples_of(const Shape& shape) {
  return {24, [=](int64_t i) { return std::vector{random_tensor(shape, i)}; },
          [](int64_t) { return "sample"; }};
}

inline double sqnr_db(const Tensor& actual, const Tensor& expected) {
  double signal = 0;
  double noise = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    signal += std::pow(expected.values<float>()[i], 2);
    noise += std::pow(expected.values<float>()[i] - actual.values<float>()[i], 2);
  }
  return 10 * std::log10(signal / noise);
}

using Edit = std::function<void(quant::Choices&)>;

// Calibrated on the samples, with the choices then edited.
inline std::unique_ptr<FittedNetwork> fitted(const Sketch& s, const Samples& samples,
                                             const Edit& edit = {},
                                             const QuantizerOptions& options = {}) {
  const Graph graph = quant::with_unique_names(s.graph);
  quant::Choices choices;
  quant::choose_ranges(quant::gather_statistics(graph, choices.target, samples, {}), {}, choices);
  if (edit) edit(choices);
  return std::make_unique<FittedNetwork>(graph, choices, samples, options);
}

// Against the sketch, on a sample that did not calibrate.
inline double sqnr_db(const Graph& quantized, const Sketch& s, const Samples& samples) {
  const std::vector<Tensor> x = samples.inputs(999);
  return sqnr_db(Request(compile(quantized)).run(x)[0], interpret(s.graph, x)[0]);
}

inline Graph settled(const FittedNetwork& network) {
  return network.build(network.choices()).graph;
}

}  // namespace octavo::testing

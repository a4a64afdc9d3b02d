// What the quantizer's tests share.
#pragma once

#include <cmath>
#include <functional>
#include <memory>

#include "compile/compile.h"
#include "interp/interpreter.h"
#include "ops/nn/quantization.h"
#include "quant/calibration/gather.h"
#include "quant/network/reconstructed_network.h"
#include "quant/recipe/names.h"
#include "quant/recipe/recipe.h"
#include "runtime/request.h"
#include "support/checks.h"
#include "support/models.h"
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

// Runs the pipeline's second part on the sketch as it is, with ranges from the samples, after
// `edit`.
inline std::unique_ptr<ReconstructedNetwork> reconstructed(const Sketch& s, const Samples& samples,
                                                           const Edit& edit = {},
                                                           const QuantizerOptions& options = {}) {
  const Graph graph = quant::with_unique_names(s.graph);
  quant::Recipe recipe{.statistics = quant::gather_statistics(graph, {}, samples, {})};
  refresh_ranges(recipe);
  quant::Choices& choices = recipe.choices;
  if (edit) edit(choices);
  return std::make_unique<ReconstructedNetwork>(graph, choices, samples, options);
}

// Compares with the sketch, on a sample that did not calibrate.
inline double sqnr_db(const Graph& quantized, const Sketch& s, const Samples& samples) {
  const std::vector<Tensor> x = samples.inputs(999);
  return sqnr_db(Request(compile(quantized)).run(x)[0], interpret(s.graph, x)[0]);
}

inline Graph settled(const ReconstructedNetwork& network) {
  return network.build(network.choices()).graph;
}

// Each sample has eight numbers, and one of eight classes.
inline ListDataset labelled_samples(int64_t count) {
  ListDataset dataset;
  for (int64_t i = 0; i < count; ++i) dataset.add(random_tensor({8}, i, 0, 1), i % 8);
  return dataset;
}

inline ValueId round_trip(Sketch& s, ValueId x, const Quantizer& q) {
  const ValueId zero = s.graph.add_constant(from_ints(q.dtype(), {}, {q.zero_point}));
  const ValueId levels = s(ops::QuantizeLinear{}, {x, s.scalar(q.scale), zero});
  return s(ops::DequantizeLinear{}, {levels, s.scalar(q.scale), zero});
}

inline ValueId named(Sketch& s, const std::string& name, Op op, ValueIds inputs) {
  const ValueId id = s.graph.add_node(std::move(op), std::move(inputs), 1, name).output();
  s.graph.set_name(id, name);
  return id;
}

}  // namespace octavo::testing

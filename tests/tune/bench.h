// A float network with seeded samples, and everything that a search needs to work on it.
#pragma once

#include <numeric>

#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/matrix.h"
#include "quant/calibration/gather.h"
#include "quant/calibration/ranges.h"
#include "quant/network/reconstructed_network.h"
#include "quant/recipe/names.h"
#include "quant/recipe/recipe.h"
#include "support/checks.h"
#include "support/sketch.h"
#include "tune/evaluator/engine_evaluator.h"
#include "tune/search/search.h"

namespace octavo::tuning {

inline Goal min_sqnr(double decibels) {
  return {Goal::Kind::kMinSqnr,
          decibels,
          "sqnr_db",
          false,
          true,
          true,
          [] { return make_metric("sqnr"); }};
}

// Dense layers of width 16 on a residual stream, so that their noises add up and nothing explodes.
inline Graph dense_chain(int layers) {
  testing::Sketch s;
  ValueId x = s.input({1, 16});
  for (int i = 0; i < layers; ++i)
    x = s(ops::Add{},
          {x, s(ops::MatMul{}, {s(ops::Relu{}, {x}), s.random({16, 16}, -0.05, 0.05)})});
  s.graph.add_output("y", x);
  return s.graph;
}

// The sum of dense layers on the same input, with weights of these sizes.
inline Graph parallel_layers(const Doubles& sizes) {
  testing::Sketch s;
  const ValueId x = s.input({4, 32});
  ValueId sum = x;
  for (const double size : sizes)
    sum = s(ops::Add{}, {sum, s(ops::MatMul{}, {x, s.random({32, 32}, -size, size)})});
  s.graph.add_output("y", sum);
  return s.graph;
}

// Runs on the engine, but takes its times from a table.
class PricedEvaluator : public EngineEvaluator {
 public:
  using EngineEvaluator::EngineEvaluator;

  // Unless a test says otherwise, every layer is quickest as it starts.
  std::function<double(size_t layer, const quant::LayerChoice&)> price =
      [](size_t, const quant::LayerChoice& choice) {
        return choice.precision == quant::Precision::kInt8 ? 1 : 2;
      };
  const SearchSpace* priced = nullptr;

  std::vector<Doubles> layer_costs(const std::vector<Choices>& variants) override {
    std::vector<Doubles> costs(variants.size());
    for (size_t v = 0; v < variants.size(); ++v) {
      for (size_t i = 0; i < priced->layers.size(); ++i)
        costs[v].push_back(price(i, variants[v].layers.at(priced->layers[i].name)));
    }
    return costs;
  }

  double latency_ms(const Choices& choices) override {
    const Doubles costs = layer_costs({choices})[0];
    return std::accumulate(costs.begin(), costs.end(), 0.0) / 1000;
  }
};

struct BenchOptions {
  int64_t samples = 32;
  uint64_t cache_bytes = 1 << 26;
  int threads = 1;
  std::function<Shape(int64_t sample)> shape;  // By default, the input's own.
  std::function<void(const Graph&, Choices&)> adjust = [](const Graph&, Choices&) {};
};

// Weights are rounded to nearest, so each layer's error is its own.
struct Bench {
  Bench(const Graph& source, std::vector<Goal> wanted, const BenchOptions& options = {})
      : graph(quant::with_unique_names(source)),
        samples{options.samples,
                [this, shape = options.shape](int64_t i) {
                  return std::vector{testing::random_tensor(
                      shape ? shape(i) : graph.type(graph.inputs()[0].value).shape(), 1000 + i)};
                },
                [](int64_t i) { return "sample " + std::to_string(i); }},
        statistics(
            quant::gather_statistics(graph, quant::Target::kOctavo, samples, {.threads = 1})),
        network(graph, first_choices(options), {}, {.threads = 1}),
        builder(network, {}, {.threads = 1}),
        space(search_space_of(network, network.choices())),
        goals(std::move(wanted)),
        evaluator(
            graph, builder, space, goals,
            {samples.count, 1, samples.inputs,
             [](int64_t run, const std::vector<Tensor>& outputs) {
               return std::vector<Outcome>{{.index = run, .outputs = outputs}};
             },
             samples.name, samples.count},
            {options.threads, best_isa(), options.cache_bytes, [this] { check_progress(); }}) {
    evaluator.priced = &space;
  }

  Choices first_choices(const BenchOptions& options) const {
    Choices choices;
    quant::Recipe recipe{
        .rule = {quant::RangeMethod::kMinMax}, .choices = choices, .statistics = statistics};
    refresh_ranges(recipe);
    choices = recipe.choices;
    options.adjust(graph, choices);
    return choices;
  }

  Graph graph;
  Samples samples;
  quant::Statistics statistics;
  ReconstructedNetwork network;
  CandidateBuilder builder;
  SearchSpace space;
  std::vector<Goal> goals;
  std::function<void()> check_progress = [] {};
  PricedEvaluator evaluator;
};

}  // namespace octavo::tuning

#pragma once

#include <string>
#include <vector>

#include "data/samples.h"
#include "ir/graph.h"
#include "kernels/isa.h"
#include "octavo/progress.h"
#include "quant/recipe/choices.h"

namespace octavo {

struct QuantizerOptions {
  int threads = 0;  // 0: every core.
  Isa isa = best_isa();
  Observer observer;
  uint64_t memory_limit = 0;  // The bytes of activations that fitting may hold. 0: one gibibyte.
};

// What became of one layer with weights.
struct LayerDecision {
  std::string name;
  std::string op;
  int64_t multiplications = 0;  // For the first sample.
  std::string float_reason;     // Why it stays in float; empty if it is INT8.
  bool has_weights = true;  // A product of two activations has none, and only adds to the total.
};

struct QuantizedGraph {
  Graph graph;  // With QuantizeLinear and DequantizeLinear nodes; ports and metadata as before.
  std::vector<LayerDecision> layers;
  Strings notes;  // Sentences for the report.
};

// Makes a FittedNetwork and builds it as settled.
QuantizedGraph quantize_graph(const Graph& graph, const quant::Choices& choices,
                              const Samples& samples, const QuantizerOptions& options);

// Calibrates a float graph that optimize() has seen, and quantizes it with the default choices.
QuantizedGraph quantize_graph(const Graph& graph, const Samples& samples,
                              const QuantizerOptions& options);

}  // namespace octavo

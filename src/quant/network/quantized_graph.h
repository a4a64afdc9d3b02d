// The options that every stage of the quantizer takes, and the graph that the last stage returns.
#pragma once

#include "data/samples.h"
#include "ir/graph.h"
#include "kernels/isa.h"
#include "octavo/progress.h"
#include "quant/recipe/choices.h"

namespace octavo {

struct QuantizerOptions {
  int threads = 0;  // 0 means every core.
  Isa isa = best_isa();
  Observer observer;
  uint64_t memory_limit = 0;  // For the activations that reconstruction holds. 0 means 1 GiB.
};

// What became of one layer.
struct LayerDecision {
  std::string name;
  std::string op;
  int64_t multiplications = 0;  // For the first sample.
  std::string float_reason;     // Why it is not INT8; empty if it is.
  quant::Precision precision = quant::Precision::kFloat32;
  bool has_weights = true;  // A product of two activations has none, and only adds to the total.
};

struct QuantizedGraph {
  Graph graph;  // With QuantizeLinear and DequantizeLinear nodes; ports and metadata as before.
  std::vector<LayerDecision> layers;
  Strings notes;  // Sentences for the report.
};

}  // namespace octavo

// The options that the stages of the quantizer share, and the graph that the last stage returns.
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
  uint64_t memory_limit = 0;  // Bytes for fitting integer weights to samples. 0 means 1 GiB.
};

// The precision that one layer was given, for the report. A product of two activations, such as
// attention's, has an entry too. The report does not list it as a layer, but counts it in the
// network's multiplications, of which it gives each layer's share.
struct LayerDecision {
  std::string name;
  std::string op;
  int64_t multiplications = 0;  // For the first sample. In a body, times its runs per sample.
  std::string float_reason;     // Why it is not INT8; empty if it is.
  quant::Precision precision = quant::Precision::kFloat32;
  bool has_weights = true;  // False for a product of two activations.
};

struct QuantizedGraph {
  Graph graph;  // With Quantize/DequantizeLinear nodes. Inputs, outputs and metadata are kept.
  std::vector<LayerDecision> layers;
  Strings notes;  // Sentences for the report.
};

}  // namespace octavo

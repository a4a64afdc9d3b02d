// Counts the input values that a quantized model clips, here meaning those more than one
// quantization step outside its input quantizer's range. Many of them mean that the data is not
// preprocessed as it was for calibration.
#pragma once

#include <cstdint>
#include <vector>

#include "compile/quantizers.h"
#include "ir/graph.h"
#include "octavo/dataset.h"
#include "session/inputs/batcher.h"

namespace octavo {

struct ClipCount {
  int64_t clipped = 0;
  int64_t total = 0;  // All the values of the quantized inputs.
};

class ClippingProbe {
 public:
  explicit ClippingProbe(const Graph& graph);

  // `converted` is batcher.convert(sample). Counts the values that the graph's input quantizers
  // clip, and those that convert() clipped in quantizing them for an integer input.
  ClipCount count(const Batcher& batcher, const Sample& sample, const Feed& converted) const;

 private:
  // The first quantizer after an input. `path` is the preprocessing between the two.
  struct InputQuantizer {
    size_t input;
    Graph path;
    Quantizer quantizer;
  };

  std::vector<InputQuantizer> input_quantizers_;
};

}  // namespace octavo

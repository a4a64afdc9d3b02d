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
  int64_t total = 0;
};

// Counts the input values that a quantized model cannot represent. Many of them mean that the data
// is not preprocessed as it was for calibration.
class ClippingProbe {
 public:
  explicit ClippingProbe(const Graph& graph);

  // `converted` is feeder.convert(sample).
  ClipCount count(const Batcher& batcher, const Sample& sample, const Feed& converted) const;

 private:
  // The way from an input to the first quantizer behind it.
  struct InputQuantizer {
    size_t input;
    Graph path;
    Quantizer quantizer;
  };

  std::vector<InputQuantizer> input_quantizers_;
};

}  // namespace octavo

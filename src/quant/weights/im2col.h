// What the weights of a layer multiply at some of its output pixels.
#pragma once

#include <vector>

#include "base/threads/thread_pool.h"
#include "compile/quantizers.h"
#include "quant/weighted_layer.h"

namespace octavo {

struct Im2colRows {
  // Drift is counted in quarter steps, from 128. The rare drift that is larger is cut short, which
  // also keeps it from ruling a fit.
  static constexpr float kDriftUnit = 0.25F;

  Tensor inputs;  // uint8 [pixels, groups * depth], as the quantized network has them.
  Tensor drift;   // Likewise: the float network's values less those. It may be left empty.
  int64_t zero_point = 0;
  int64_t fitting = 0;  // The patches after this many are from held-out samples.

  int64_t width() const { return inputs.shape()[1]; }
  int64_t held_out() const { return inputs.shape()[0] - fitting; }
  bool has_drift() const { return drift.rank() == 2; }
};

// A layer's input on each sample, with channels last.
struct LayerInputs {
  std::vector<Tensor> bytes;
  std::vector<Tensor> floats;  // In the float network. Without them there is no drift.
  Quantizer quantizer;
  int64_t fitting = 0;  // The samples after this many are held out.
};

// Takes about `wanted` patches, shared evenly among the samples. Not for transposed convolutions.
Im2colRows sample_im2col_rows(const WeightedLayer& layer, const LayerInputs& inputs, int64_t wanted,
                              ThreadPool& pool);

// Visits a sample's pixels in steps of the golden section, which spread evenly and meet none twice.
class PixelWalk {
 public:
  PixelWalk(int64_t pixels, int64_t sample);

  int64_t next() { return at_ = (at_ + step_) % pixels_; }

 private:
  int64_t pixels_;
  int64_t step_;
  int64_t at_;
};

}  // namespace octavo

// Samples the im2col matrix X of a layer. X has a row for each output pixel, which holds the inputs
// that the weights multiply there, ordered by filter position and channel. Each group of a
// convolution has a matrix of its own. GPTQ reads it.
#pragma once

#include <vector>

#include "base/threads/thread_pool.h"
#include "compile/quantizers.h"
#include "quant/network/weighted_layer.h"

namespace octavo {

struct Im2colRows {
  // Input errors are stored in quarters of a quantization step, with a zero point of 128. The rare
  // larger error saturates, which also keeps it from dominating the regression.
  static constexpr float kInputErrorUnit = 0.25F;

  Tensor inputs;        // X: uint8 [groups * rows, depth], as the quantized network has it.
  Tensor input_errors;  // The input errors, the float network's X less `inputs`; or empty.
  int64_t zero_point = 0;
  int64_t training = 0;  // The number of rows that are fitted to. The held-out rest validate.
  int64_t groups = 1;

  int64_t rows() const { return inputs.shape()[0] / groups; }
  int64_t held_out() const { return rows() - training; }

  // Where a row of a group starts, in `inputs` and in `input_errors`.
  int64_t offset(int64_t group, int64_t row = 0) const {
    return (group * rows() + row) * inputs.shape()[1];
  }
  bool has_input_errors() const { return input_errors.rank() == 2; }
};

// A layer's input on each sample, with channels last.
struct LayerInputs {
  std::vector<Tensor> integers;  // In the quantized network.
  std::vector<Tensor> floats;    // In the float network. Needed only for input errors.
  Quantizer quantizer;
  int64_t training = 0;  // The number of samples that are fitted to. The rest validate the fit.
};

// Takes about `wanted` rows, shared evenly among the samples. Not for transposed convolutions.
Im2colRows sample_im2col_rows(const WeightedLayer& layer, const LayerInputs& inputs, int64_t wanted,
                              ThreadPool& pool);

// Visits the indices below `pixels` with a golden-ratio stride, which spreads them evenly and
// repeats none until all were visited. The index `sample` seeds the start.
class PixelWalk {
 public:
  PixelWalk(int64_t pixels, int64_t sample);

  int64_t next() { return at_ = (at_ + stride_) % pixels_; }

 private:
  int64_t pixels_;
  int64_t stride_;
  int64_t at_;
};

}  // namespace octavo

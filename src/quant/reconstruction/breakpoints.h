// Layer-wise reconstruction fits integer weights by running the float and the quantized network
// side by side. These are the breakpoints at which it halts both to look at a value: each layer's
// input, and the output of each rectifier (a Relu or Clip after a layer).
//
// Noise with a mean of zero before a rectifier has a positive mean after it: a channel that is
// mostly off fires more often. Bias correction before the rectifier does not remove that excess,
// which then grows through sparse layers. So biases are corrected for the means after rectifiers
// too.
#pragma once

#include "kernels/kernels.h"
#include "quant/weights/im2col_means.h"

namespace octavo {

struct Breakpoint {
  size_t layer = 0;  // The layer that reads the value, or whose only reader is the rectifier
                     // (directly, or through a residual sum).
  ValueId value;
  int64_t map_rank = 0;  // The value's rank if it is a convolution's feature map, and else 0.
  std::optional<kernels::Bounds> rectifier;  // The limits of the rectifier, if it makes the value.
};

// Returns the breakpoints in the graph's order.
std::vector<Breakpoint> list_breakpoints(const Graph& graph,
                                         const std::vector<WeightedLayer>& layers);

// Returns the mean of each channel of a tensor with channels last.
Im2colMeans channel_means(const Tensor& values);

// Returns the share of each channel's values that lie strictly between a rectifier's limits. That
// is the slope of the channel's mean with respect to its bias.
Im2colMeans channel_slopes(kernels::Bounds limits, const Tensor& values);

}  // namespace octavo

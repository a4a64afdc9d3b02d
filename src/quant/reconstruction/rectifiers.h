// The Relu and Clip nodes whose mean outputs biases are tuned for.
//
// Noise that has no mean before a rectifier has one after it: a channel that is mostly off fires
// more often. Restoring only the means before rectifiers also cancels the inhibition by which a
// network would damp that, and in sparse layers the excess then grows from each to the next.
#pragma once

#include <vector>

#include "quant/weights/im2col_means.h"

namespace octavo {

struct Rectifier {
  const Node* node = nullptr;
  size_t layer = 0;  // The one that feeds it, directly or through a residual sum, and nothing else.
  float low = 0;
  float high = 0;
};

// In the graph's order.
std::vector<Rectifier> find_rectifiers(const Graph& graph,
                                       const std::vector<WeightedLayer>& layers);

// The mean of each channel of a tensor with channels last.
Im2colMeans channel_means(const Tensor& values);

// How often each channel lies between the rectifier's limits, and so follows its bias.
Im2colMeans channel_slopes(const Rectifier& rectifier, const Tensor& values);

}  // namespace octavo

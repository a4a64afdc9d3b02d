// The column means of a layer's im2col matrix (im2col.h), for bias correction. A layer is linear,
// so its mean output is its weights times these means, plus its bias.
#pragma once

#include <vector>

#include "quant/network/weighted_layer.h"

namespace octavo {

// Padding counts as zero. The sums are in fixed point, so the samples' order cannot change them.
class Im2colMeans {
 public:
  // Sums one input with channels last, which is float32, or uint8 or uint16 with this `zero_point`.
  Im2colMeans(const WeightedLayer& layer, const Tensor& input, int64_t zero_point = 0);
  Im2colMeans() = default;

  void merge(const Im2colMeans& other);

  // Returns the means [group, filter position, input channel], or none if there were no pixels.
  std::vector<double> means() const;

 private:
  __extension__ using Fixed = __int128;

  std::vector<Fixed> sums_;
  int64_t pixels_ = 0;
};

}  // namespace octavo

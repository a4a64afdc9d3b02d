#pragma once

#include <vector>

#include "quant/weighted_layer.h"

namespace octavo {

// The mean, over a layer's output pixels, of the input that each weight multiplies; padding counts
// as zero. The layer is linear, so its mean output is its weights times these. The sums are kept in
// fixed point, so the order of the samples cannot change them.
class Im2colMeans {
 public:
  // For one input with channels last: float, or unsigned steps to be counted from `zero_point`.
  Im2colMeans(const WeightedLayer& layer, const Tensor& input, int64_t zero_point = 0);
  Im2colMeans() = default;

  void merge(const Im2colMeans& other);

  // By group, tap and input channel. Empty if there were no outputs.
  std::vector<double> means() const;

 private:
  __extension__ using Fixed = __int128;

  std::vector<Fixed> sums_;
  int64_t pixels_ = 0;
};

}  // namespace octavo

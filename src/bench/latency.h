// Measures the latencies of a float model and of its quantized form, side by side.
#pragma once

#include <array>
#include <vector>

#include "octavo/inference.h"
#include "octavo/progress.h"

namespace octavo {

// The models take turns, so that a change in the machine's load or clock affects both alike. Turns
// are added until has_steady_median() holds for both. If it does not after about 6 seconds or 100
// turns, both results are NaN.
std::array<double, 2> median_latencies_ms(const std::array<CompiledModel, 2>& models,
                                          const std::vector<Tensor>& inputs,
                                          const Observer& observer);

// Whether the median is known to within 15%. Its 95% confidence interval reaches 1.57 IQR / sqrt(n)
// to either side, where IQR is the interquartile range (McGill, Tukey and Larsen 1978).
bool has_steady_median(const std::vector<double>& times);

}  // namespace octavo

// The latencies of a float model and its quantized form, measured side by side.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "octavo/inference.h"
#include "octavo/progress.h"

namespace octavo {

// The two take turns, so that a change in the machine's load or clock falls on both alike. Turns
// are added while a median is uncertain. If it stays so, both results are NaN.
std::array<double, 2> median_latencies_ms(const std::array<CompiledModel, 2>& models,
                                          const std::vector<Tensor>& inputs,
                                          const Observer& observer);

// Whether the 95% confidence interval of the median, 1.57 IQR / sqrt(n) to either side (McGill,
// Tukey and Larsen 1978), is within 15% of it.
bool has_steady_median(const std::vector<double>& times);

}  // namespace octavo

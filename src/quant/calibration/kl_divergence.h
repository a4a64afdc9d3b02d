// Calibration by Kullback-Leibler divergence.
#pragma once

#include <vector>

#include "quant/calibration/histogram.h"
#include "quant/qdq/schemes.h"

namespace octavo::quant {

// The part of `start` whose 255 levels lose the least information about the values, when those
// outside it are clipped to its ends. `start` holds the bins and 0, and so the result holds 0.
Range window_of_least_divergence(const std::vector<Histogram::Bin>& bins, Range start,
                                 bool symmetric);

}  // namespace octavo::quant

// Range selection by Kullback-Leibler divergence, the entropy calibration of TensorRT (Migacz
// 2017). It minimizes KL(P || Q) between the clipped histogram P and its form Q with 255 levels.
#pragma once

#include "quant/calibration/histogram.h"
#include "quant/qdq/schemes.h"

namespace octavo::quant {

// Returns the best window within `start`, which must hold all the bins and 0. The result holds 0.
Range window_of_least_divergence(const std::vector<Histogram::Bin>& bins, Range start,
                                 bool symmetric);

}  // namespace octavo::quant

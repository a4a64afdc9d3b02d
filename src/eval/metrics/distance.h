// Mean absolute and root mean square error against target values, and cosine similarity to a
// reference model's outputs. The cosine leaves out an output whose size differs, and integer
// outputs if there are float ones. A sample with no output left has a cosine of 0.
#pragma once

#include <memory>

#include "octavo/metric.h"

namespace octavo {

std::unique_ptr<Metric> make_mae(const MetricOptions& options);
std::unique_ptr<Metric> make_rmse(const MetricOptions& options);
std::unique_ptr<Metric> make_cosine(const MetricOptions& options);

}  // namespace octavo

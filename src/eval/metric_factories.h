// Turns the names of built-in metrics into the factories that EvaluateOptions takes.
#pragma once

#include <string>
#include <vector>

#include "octavo/evaluate.h"

namespace octavo {

inline std::vector<MetricFactory> built_in_metrics(const std::vector<std::string>& names,
                                                   const MetricOptions& options) {
  std::vector<MetricFactory> factories;
  for (const auto& name : names)
    factories.emplace_back([name, options] { return make_metric(name, options); });
  return factories;
}

}  // namespace octavo

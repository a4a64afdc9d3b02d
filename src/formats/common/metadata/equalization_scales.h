// Equalization scales the channels of inner values, which keep their names. The model's metadata
// says by how much, so that it can still be compared with its source layer by layer.
#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace octavo {

// The value is its source's, times a factor for each index along the axis.
struct EqualizationScales {
  int64_t axis = 0;  // Negative ones count from the end.
  Floats factors;
};

// Keeps three digits of each gain. A second call for the same name and axis multiplies.
void record_equalization_scales(Graph& graph, const std::string& value_name, int64_t axis,
                                const Floats& gains);

// Nothing if the value was not scaled. Throws if the entry is damaged.
std::optional<EqualizationScales> recorded_equalization_scales(const Graph& graph,
                                                               const std::string& value_name);

}  // namespace octavo

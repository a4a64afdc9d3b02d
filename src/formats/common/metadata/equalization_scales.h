// Records equalization scales in a model's metadata. Equalization multiplies the channels of inner
// values by scales, and the values keep their names. A layer-by-layer comparison with the source
// model reads the scales to undo that.
#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace octavo {

// The equalized value is the source model's value times factors[i] at index i along `axis`.
struct EqualizationScales {
  int64_t axis = 0;  // Negative ones count from the end.
  Floats factors;
};

// Stores the scales as fp16. A second call for the same name multiplies them into the earlier ones,
// or replaces those if the counts differ. Scales that are all 1, and unnamed values, are ignored.
void record_equalization_scales(Graph& graph, const std::string& value_name, int64_t axis,
                                const Floats& scales);

// Returns nullopt if the value was not scaled. Throws if the entry is damaged.
std::optional<EqualizationScales> recorded_equalization_scales(const Graph& graph,
                                                               const std::string& value_name);

}  // namespace octavo

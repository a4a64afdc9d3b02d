// Finds the inputs in which a quantized model has to refuse NaN.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace octavo {

// Returns the indices of the float32 inputs that reach a quantizer. A quantizer turns a NaN into an
// ordinary integer, so the model would give a confident answer where its float original gives NaN.
// An input that the graph itself tests, with IsNaN or Equal(x, x), is left out, since the model
// then expects missing values.
std::vector<size_t> inputs_that_hide_nan(const Graph& graph);

}  // namespace octavo

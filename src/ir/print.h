// Prints a graph as text, for `octavo inspect` and for the tests of passes.
#pragma once

#include <string>

#include "ir/graph.h"

namespace octavo {

// An example of the text:
//
//   input %x: float32[1,3,8,8]
//   %0 = Conv(%x, float32[4,3,1,1]) {auto_pad=NOTSET, group=1}: float32[1,4,8,8]
//   %y = Mul(%0, 0.5): float32[1,4,8,8]
//   output y = %y
//
// Unnamed values are numbered in order. Constant scalars and vectors of up to 8 elements appear as
// their values, and other constants as their type. Attributes that are empty are left out.
std::string to_text(const Graph& graph);

// The operators' names in order, such as "Conv Relu".
std::string op_names(const Graph& graph);

}  // namespace octavo

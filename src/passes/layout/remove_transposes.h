// Layout optimization: cancels the transposes between channels-first and channels-last operators.
#pragma once

#include "ir/graph.h"

namespace octavo {

// Moves transposes through operators wherever that leaves fewer bytes to transpose. Among equally
// good positions, a Transpose takes the latest. A Transpose that moves only axes of size 1 becomes
// a reshape. One that only reorders the input features of a dense layer is folded into its weights.
//
// The number of bytes to transpose never grows, counting a typical size for each symbolic
// dimension. Transposes do not move through the engine's operators, and bodies are not entered.
void remove_transposes(Graph& graph);

}  // namespace octavo

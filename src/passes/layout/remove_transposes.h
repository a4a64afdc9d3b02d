#pragma once

#include "ir/graph.h"

namespace octavo {

// Lets operators work on permuted tensors wherever that leaves fewer bytes to transpose, so that
// the transposes around them cancel. Of equally good places, a Transpose takes the latest. One that
// moves only axes of 1 becomes a Reshape, and one before a dense layer permutes its weights.
//
// It never leaves more bytes to transpose than it found (counting a typical extent for each
// symbol). Operators outside the registry are opaque. Bodies are left alone.
void remove_transposes(Graph& graph);

}  // namespace octavo

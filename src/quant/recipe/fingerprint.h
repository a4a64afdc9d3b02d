// The fingerprint by which a recipe recognizes the model that it was made for.
#pragma once

#include "ir/graph.h"

namespace octavo::quant {

// A hash of what a graph computes: its weights, its operators and their windows. Shapes,
// and the operators that only move elements, do not count, so that the batch size cannot change it.
// Recipes store it: it must stay the same from release to release.
uint64_t fingerprint_of(const Graph& graph);

}  // namespace octavo::quant

// ONNX wants a shape on every input of a model, and other formats may leave even the rank open.
#pragma once

#include "ir/graph.h"

namespace octavo::onnx {

// Gives each input of unknown rank the rank that the graph's operators imply, if only one fits.
void add_implied_ranks(Graph& graph);

}  // namespace octavo::onnx

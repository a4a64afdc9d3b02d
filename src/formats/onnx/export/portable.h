// Rewrites a graph, bodies included, into the forms that most runtimes load and run best: operators
// of late opsets are decomposed into older ones, and a dense layer becomes a Gemm.
#pragma once

#include "ir/graph.h"

namespace octavo::onnx {

void make_portable(Graph& graph);

}  // namespace octavo::onnx

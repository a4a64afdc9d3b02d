// Rewrites a graph, bodies included, into the forms that most runtimes load and run best: Gelu,
// Mish, Swish, RMSNormalization and GroupNormalization are decomposed where their ranks allow, a
// 2-D MatMul by weights with the Add of its bias becomes a Gemm, sizes and axes become int64, a
// zero point replaces a QuantizeLinear's output_dtype, and plain_geometry.h settles windows.
#pragma once

#include "ir/graph.h"

namespace octavo::onnx {

void make_portable(Graph& graph);

}  // namespace octavo::onnx

// Exports a graph as an ONNX file.
#pragma once

#include <cstdint>
#include <string>

#include "ir/graph.h"

namespace octavo {

// Writes standard ONNX, in the lowest opset from 17 up that can express the graph. The same graph
// always gives the same bytes. A model too large for one file keeps its weights beside it, in
// `path` + ".data". A failure leaves an earlier export as it was.
void export_onnx(const Graph& graph, const std::string& path);

// Returns the number of bytes that export_onnx() would write, weights included.
uint64_t onnx_size(const Graph& graph);

}  // namespace octavo

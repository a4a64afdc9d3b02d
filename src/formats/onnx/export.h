// Exports a graph as an ONNX file.
#pragma once

#include <cstdint>
#include <string>

#include "ir/graph.h"

namespace octavo {

// Writes ONNX, in the lowest opset from 17 up that can express the graph. All operators are
// standard, except that custom ones keep their domains. The same graph always gives the same bytes.
// If the weights exceed 2 GB, those of 1 KiB or more go into `path` + ".data". A failure leaves an
// earlier export as it was, its ".data" file included.
void export_onnx(const Graph& graph, const std::string& path);

// Returns the number of bytes that export_onnx() would write to "model.onnx", weights included.
uint64_t onnx_size(const Graph& graph);

}  // namespace octavo

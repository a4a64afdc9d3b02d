// Runtimes disagree about the corners of ONNX's windows, pads and resizes, most of all once they
// have fused those with quantizers. This rewrites such a node into a form that means the same and
// on which ONNX Runtime and OpenVINO agree. tests/e2e/quant/test_random_networks.py finds the
// cases.
//
// Where they do agree on `auto_pad`, it stays, since it also serves other input sizes.
#pragma once

#include "formats/onnx/term.h"

namespace octavo::onnx {

// Returns the replacement of a node with one output, or an empty Term if it needs none.
Term with_plain_geometry(const Op& op, const Terms& inputs);

}  // namespace octavo::onnx

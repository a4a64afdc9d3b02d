// ONNX's control flow: operators with subgraphs, called bodies. A value that a body uses from the
// graph around it is "captured", unless it is a constant. Captured values are the node's last
// inputs, and the body receives them as its own last inputs. "Carried" values pass from one trip of
// a loop to the next, "scanned" inputs give one slice to each trip, and "stacked" outputs join one
// result of each trip along a new axis. The comments below list inputs -> outputs, with ? after an
// optional one; `captured` counts the captured values, and the other fields are ONNX's attributes.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// (condition, captured...). Both branches take all the captured values.
struct If {
  Subgraph then_branch;
  Subgraph else_branch;
  OCTAVO_OP(If, then_branch, else_branch);
};

// (trips?, condition?, carried..., captured...) -> carried..., stacked...
// The body maps (trip, condition, carried..., captured...) to (condition, carried..., stacked...).
struct Loop {
  Subgraph body;
  int64_t captured = 0;
  OCTAVO_OP(Loop, body, captured);
};

// (carried..., scanned..., captured...) -> carried..., stacked...
struct Scan {
  Subgraph body;
  int64_t captured = 0;
  int64_t num_scan_inputs = 0;
  Ints scan_input_axes;
  Ints scan_input_directions;
  Ints scan_output_axes;
  Ints scan_output_directions;
  OCTAVO_OP(Scan, body, captured, num_scan_inputs, scan_input_axes, scan_input_directions,
            scan_output_axes, scan_output_directions);
};

}  // namespace octavo::ops

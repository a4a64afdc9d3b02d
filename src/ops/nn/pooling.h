// ONNX's pooling operators, over any spatial axes, with channels first and ONNX's attributes.
#pragma once

#include "ir/op.h"
#include "ops/nn/window.h"

namespace octavo::ops {

// (x) -> y, indices?
struct MaxPool {
  Window window;
  bool ceil_mode = false;
  int64_t storage_order = 0;  // How the indices count within a plane: 0 row-major, 1 column-major.
  OCTAVO_OP(MaxPool, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations, ceil_mode, storage_order);
};

struct AveragePool {
  Window window;
  bool ceil_mode = false;
  bool count_include_pad = false;
  OCTAVO_OP(AveragePool, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations, ceil_mode, count_include_pad);
};

struct LpPool {
  Window window;
  bool ceil_mode = false;
  int64_t p = 2;
  OCTAVO_OP(LpPool, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations, ceil_mode, p);
};

OCTAVO_PLAIN_OP(GlobalAveragePool);
OCTAVO_PLAIN_OP(GlobalMaxPool);

struct GlobalLpPool {
  int64_t p = 2;
  OCTAVO_OP(GlobalLpPool, p);
};

// (x, indices, output shape?). It supports neither auto_pad nor dilations.
struct MaxUnpool {
  Window window;
  OCTAVO_OP(MaxUnpool, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations);
};

}  // namespace octavo::ops

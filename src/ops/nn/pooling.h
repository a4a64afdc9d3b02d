// ONNX's pooling operators, over one to three spatial axes, with channels first.
#pragma once

#include "ir/op.h"
#include "ops/nn/window.h"

namespace octavo::ops {

// (x) -> y, indices?
struct MaxPool {
  Window window;
  bool ceil_mode = false;
  int64_t storage_order = 0;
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

struct MaxUnpool {
  Window window;
  OCTAVO_OP(MaxUnpool, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations);
};

}  // namespace octavo::ops

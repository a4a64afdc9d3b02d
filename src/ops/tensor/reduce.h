// ONNX's reductions and cumulative operators along axes. The fields are ONNX's attributes.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// Without axes, a reduction takes all of them, or none if `noop_with_empty_axes` is set.
struct Reduction {
  bool keepdims = true;
  bool noop_with_empty_axes = false;
};

// Each takes (x, axes?).
#define OCTAVO_REDUCE_OP(Name)                                           \
  struct Name {                                                          \
    Reduction reduction;                                                 \
    OCTAVO_OP(Name, reduction.keepdims, reduction.noop_with_empty_axes); \
  }
OCTAVO_REDUCE_OP(ReduceL1);
OCTAVO_REDUCE_OP(ReduceL2);
OCTAVO_REDUCE_OP(ReduceLogSum);
OCTAVO_REDUCE_OP(ReduceLogSumExp);
OCTAVO_REDUCE_OP(ReduceMax);
OCTAVO_REDUCE_OP(ReduceMean);
OCTAVO_REDUCE_OP(ReduceMin);
OCTAVO_REDUCE_OP(ReduceProd);
OCTAVO_REDUCE_OP(ReduceSum);
OCTAVO_REDUCE_OP(ReduceSumSquare);
#undef OCTAVO_REDUCE_OP

struct ArgMax {
  int64_t axis = 0;
  bool keepdims = true;
  bool select_last_index = false;
  OCTAVO_OP(ArgMax, axis, keepdims, select_last_index);
};

struct ArgMin {
  int64_t axis = 0;
  bool keepdims = true;
  bool select_last_index = false;
  OCTAVO_OP(ArgMin, axis, keepdims, select_last_index);
};

// (x, axis)
struct CumSum {
  bool exclusive = false;
  bool reverse = false;
  OCTAVO_OP(CumSum, exclusive, reverse);
};

// (x, axis)
struct CumProd {
  bool exclusive = false;
  bool reverse = false;
  OCTAVO_OP(CumProd, exclusive, reverse);
};

struct LogCumSumExp {
  int64_t axis = 0;
  OCTAVO_OP(LogCumSumExp, axis);
};

}  // namespace octavo::ops

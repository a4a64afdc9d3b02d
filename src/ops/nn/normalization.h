// ONNX's softmax and normalization operators, in inference mode, with ONNX's attributes. A comment
// such as (x, bias?) lists an operator's inputs, with ? after an optional one.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

struct Softmax {
  int64_t axis = -1;
  OCTAVO_OP(Softmax, axis);
};

struct LogSoftmax {
  int64_t axis = -1;
  OCTAVO_OP(LogSoftmax, axis);
};

struct Hardmax {
  int64_t axis = -1;
  OCTAVO_OP(Hardmax, axis);
};

// (x, scale, bias, mean, variance)
struct BatchNormalization {
  float epsilon = 1e-5F;
  OCTAVO_OP(BatchNormalization, epsilon);
};

// (x, scale, bias)
struct InstanceNormalization {
  float epsilon = 1e-5F;
  OCTAVO_OP(InstanceNormalization, epsilon);
};

// (x, scale, bias), with one scale and bias for each channel
struct GroupNormalization {
  float epsilon = 1e-5F;
  int64_t num_groups = 1;
  OCTAVO_OP(GroupNormalization, epsilon, num_groups);
};

// (x, scale, bias?) -> y, mean?, 1 / standard deviation?
struct LayerNormalization {
  int64_t axis = -1;
  float epsilon = 1e-5F;
  OCTAVO_OP(LayerNormalization, axis, epsilon);
};

// (x, scale)
struct RMSNormalization {
  int64_t axis = -1;
  float epsilon = 1e-5F;
  OCTAVO_OP(RMSNormalization, axis, epsilon);
};

struct LpNormalization {
  int64_t axis = -1;
  int64_t p = 2;
  OCTAVO_OP(LpNormalization, axis, p);
};

struct LRN {
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;
  int64_t size = 1;
  OCTAVO_OP(LRN, alpha, beta, bias, size);
};

}  // namespace octavo::ops

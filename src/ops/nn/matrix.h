// ONNX's matrix products, and the determinant. The fields are ONNX's attributes.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

OCTAVO_PLAIN_OP(MatMul);

struct Gemm {
  float alpha = 1;
  float beta = 1;
  bool transA = false;
  bool transB = false;
  OCTAVO_OP(Gemm, alpha, beta, transA, transB);
};

// (a, b, a_zero_point?, b_zero_point?) -> int32
OCTAVO_PLAIN_OP(MatMulInteger);

struct Einsum {
  std::string equation;
  OCTAVO_OP(Einsum, equation);
};

OCTAVO_PLAIN_OP(Det);

}  // namespace octavo::ops

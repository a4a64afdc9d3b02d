// ONNX's elementwise operators of one input.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

OCTAVO_PLAIN_OP(Abs);
OCTAVO_PLAIN_OP(Acos);
OCTAVO_PLAIN_OP(Acosh);
OCTAVO_PLAIN_OP(Asin);
OCTAVO_PLAIN_OP(Asinh);
OCTAVO_PLAIN_OP(Atan);
OCTAVO_PLAIN_OP(Atanh);
OCTAVO_PLAIN_OP(BitwiseNot);
OCTAVO_PLAIN_OP(Ceil);
OCTAVO_PLAIN_OP(Cos);
OCTAVO_PLAIN_OP(Cosh);
OCTAVO_PLAIN_OP(Erf);
OCTAVO_PLAIN_OP(Exp);
OCTAVO_PLAIN_OP(Floor);
OCTAVO_PLAIN_OP(IsNaN);
OCTAVO_PLAIN_OP(Log);
OCTAVO_PLAIN_OP(Neg);
OCTAVO_PLAIN_OP(Not);
OCTAVO_PLAIN_OP(Reciprocal);
OCTAVO_PLAIN_OP(Round);
OCTAVO_PLAIN_OP(Sign);
OCTAVO_PLAIN_OP(Sin);
OCTAVO_PLAIN_OP(Sinh);
OCTAVO_PLAIN_OP(Sqrt);
OCTAVO_PLAIN_OP(Tan);

struct IsInf {
  bool detect_negative = true;
  bool detect_positive = true;
  OCTAVO_OP(IsInf, detect_negative, detect_positive);
};

struct Cast {
  DType to = DType::kFloat32;
  OCTAVO_OP(Cast, to);
};

// The same bytes as another type of the same width.
struct BitCast {
  DType to = DType::kFloat32;
  OCTAVO_OP(BitCast, to);
};

}  // namespace octavo::ops

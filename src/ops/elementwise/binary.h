// ONNX's elementwise operators of two or more inputs, with NumPy's broadcasting.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

OCTAVO_PLAIN_OP(Add);
OCTAVO_PLAIN_OP(Sub);
OCTAVO_PLAIN_OP(Mul);
OCTAVO_PLAIN_OP(Div);
OCTAVO_PLAIN_OP(Pow);

// These four take any number of inputs.
OCTAVO_PLAIN_OP(Max);
OCTAVO_PLAIN_OP(Min);
OCTAVO_PLAIN_OP(Mean);
OCTAVO_PLAIN_OP(Sum);

OCTAVO_PLAIN_OP(And);
OCTAVO_PLAIN_OP(Or);
OCTAVO_PLAIN_OP(Xor);
OCTAVO_PLAIN_OP(BitwiseAnd);
OCTAVO_PLAIN_OP(BitwiseOr);
OCTAVO_PLAIN_OP(BitwiseXor);

OCTAVO_PLAIN_OP(Equal);
OCTAVO_PLAIN_OP(Greater);
OCTAVO_PLAIN_OP(GreaterOrEqual);
OCTAVO_PLAIN_OP(Less);
OCTAVO_PLAIN_OP(LessOrEqual);

// (condition, x, y)
OCTAVO_PLAIN_OP(Where);

struct Mod {
  bool fmod = false;  // Whether the result has the dividend's sign, and not the divisor's.
  OCTAVO_OP(Mod, fmod);
};

struct BitShift {
  std::string direction;  // LEFT or RIGHT.
  OCTAVO_OP(BitShift, direction);
};

}  // namespace octavo::ops

// ONNX's activation functions, with its attribute names and defaults. A comment such as (x, min?)
// lists an operator's inputs, with ? after an optional one.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

OCTAVO_PLAIN_OP(HardSwish);
OCTAVO_PLAIN_OP(Mish);
OCTAVO_PLAIN_OP(Relu);
OCTAVO_PLAIN_OP(Sigmoid);
OCTAVO_PLAIN_OP(Softplus);
OCTAVO_PLAIN_OP(Softsign);
OCTAVO_PLAIN_OP(Tanh);

// (x, min?, max?)
OCTAVO_PLAIN_OP(Clip);

// (x, slope)
OCTAVO_PLAIN_OP(PRelu);

struct Celu {
  float alpha = 1;
  OCTAVO_OP(Celu, alpha);
};

struct Elu {
  float alpha = 1;
  OCTAVO_OP(Elu, alpha);
};

struct Gelu {
  std::string approximate = "none";
  OCTAVO_OP(Gelu, approximate);
};

struct HardSigmoid {
  float alpha = 0.2F;
  float beta = 0.5F;
  OCTAVO_OP(HardSigmoid, alpha, beta);
};

struct LeakyRelu {
  float alpha = 0.01F;
  OCTAVO_OP(LeakyRelu, alpha);
};

struct Selu {
  float alpha = 1.67326319217681884765625F;
  float gamma = 1.05070102214813232421875F;
  OCTAVO_OP(Selu, alpha, gamma);
};

struct Shrink {
  float bias = 0;
  float lambd = 0.5F;
  OCTAVO_OP(Shrink, bias, lambd);
};

// x * sigmoid(alpha * x), which is SiLU if alpha is 1.
struct Swish {
  float alpha = 1;
  OCTAVO_OP(Swish, alpha);
};

struct ThresholdedRelu {
  float alpha = 1;
  OCTAVO_OP(ThresholdedRelu, alpha);
};

}  // namespace octavo::ops

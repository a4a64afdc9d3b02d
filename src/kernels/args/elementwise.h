// The arguments of the microkernels for elementwise functions and for a layer's epilogue.
#pragma once

#include "kernels/args/types.h"

namespace octavo::kernels {

enum class Unary : uint8_t {
  kIdentity,
  kAbs,
  kClip,  // To [alpha, beta].
  kElu,
  kErf,
  kExp,
  kGelu,
  kGeluTanh,
  kHardSigmoid,
  kHardSwish,
  kLeakyRelu,
  kMish,
  kNeg,
  kApproxGelu,  // These three err by at most kApproxError * max(1, result), and ignore alpha.
  kApproxGeluTanh,
  kApproxSwish,
  kApproxSigmoid,  // It errs by at most kApproxError.
  kReciprocal,
  kSigmoid,
  kSqrt,
  kSwish,
  kTanh,
};

inline constexpr float kApproxError = 5e-4F;

// alpha and beta are those of the ONNX operator.
struct Activation {
  Unary function = Unary::kIdentity;
  float alpha = 0;
  float beta = 0;
};

enum class Binary : uint8_t { kAdd, kSub, kMul, kDiv, kMax, kMin, kPRelu };

// y[i] = a[i] op b[i]. A scalar operand is one float. y may be a or b.
struct BinaryArgs {
  Binary function;
  const float* a;
  bool a_is_scalar;
  const float* b;
  bool b_is_scalar;
  float* y;
  int64_t count;
};

// Turns a tile of accumulators into outputs. Each operation rounds to float:
//
//   v = float(accumulator) * scales[c]                         a float accumulator is not scaled
//   v = v + biases[c]                                          if given
//   v = round(clamp(v, low, high)) * scale                     of `intermediate`, unless scale is 0
//   v = v + (residual - residual_zero_point) * residual_scale  if there is a residual
//   v = activation(v)
//   v = v * multipliers[c]                                     if given, for a uint8 output
//   v = clamp(v, low, high)                                    uint8 takes highs[c] for `high`
//
// A uint8 output is then round(v) + zero_point, with ties to even; the bounds must keep that in
// range. An int32 output is the accumulator itself. The residual's zero point applies only if it is
// uint8. The accumulators may be overwritten.
struct EpilogueArgs {
  std::byte* accumulators;  // Rows and per-channel arrays must be readable to a whole vector.
  int64_t accumulator_stride;
  int64_t rows;
  int64_t columns;
  const float* scales;  // Null for float accumulators.
  const float* biases;
  const std::byte* residual;  // May be the output.
  int64_t residual_stride;
  Element residual_element;
  float residual_scale;
  int32_t residual_zero_point;
  Activation activation;
  const float* multipliers;
  float low;
  float high;
  const float* highs;
  int32_t zero_point;
  std::byte* output;
  int64_t output_stride;
  Element output_element;

  // A quantizer before the residual is added. It needs int32 accumulators and a uint8 residual.
  struct {
    float low;
    float high;
    float scale;
  } intermediate;
};

// Moves the epilogue's output and residual on by some rows.
static constexpr void skip_rows(EpilogueArgs& args, int64_t rows) {
  args.output += rows * args.output_stride;
  if (args.residual != nullptr) args.residual += rows * args.residual_stride;
}

// Whether the epilogue only scales int32 accumulators, perhaps adds a uint8 residual, clamps and
// rounds to uint8. It is static so that the linker cannot give an AVX copy to generic code.
static constexpr bool is_requantization(const EpilogueArgs& args) {
  return args.output_element == Element::kUInt8 && args.scales != nullptr &&
         args.biases == nullptr && args.multipliers == nullptr &&
         args.activation.function == Unary::kIdentity &&
         (args.residual == nullptr ||
          (args.residual_element == Element::kUInt8 && args.intermediate.scale == 0));
}

}  // namespace octavo::kernels

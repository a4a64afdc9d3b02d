// The operators that exist only in lowered graphs. Their maps have channels last, and a uint8
// tensor q stands for (q - zero_point) * scale. They have no reference code of their own: the graph
// that they were lowered from is their oracle, and run() goes through the portable kernels.
#pragma once

#include <limits>

#include "ir/op.h"
#include "kernels/kernels.h"
#include "ops/nn/window.h"

namespace octavo::engine {

// How an operator reads its first input and writes its output.
struct Ends {
  float input_scale = 1;
  int64_t input_zero_point = 0;
  DType output_dtype = DType::kFloat32;
  float output_scale = 1;
  int64_t output_zero_point = 0;
};

// A convolution, or with weights [in, out] a dense layer over the last axis:
//
//   y = clamp(activation(x * weights + bias + residual), low, high)
//
// If x is uint8 the weights are 8-bit too, with a scale and a zero point for each output channel,
// and the bias is float or else int32 in units of input_scale * weight scale. An int32 output is
// the bare sum.
struct Layer {
  // A zero point of x that is known only at run time replaces input_zero_point.
  enum Input : size_t {
    kX,
    kWeights,
    kBias,
    kResidual,
    kWeightScales,
    kWeightZeros,
    kXZero,
    kMultipliers,  // For each channel of a uint8 output, right after the activation.
    kJoined,       // The other channels of the output, if an earlier layer has written any.
    kSumScales,    // Found at run time, for all channels or each, in place of all other scales.
    kInputs
  };

  ops::Window window;
  int64_t group = 1;
  Ends ends;
  float residual_scale = 1;
  int64_t residual_zero_point = 0;
  std::string activation;  // A name for unary_named(), or empty.
  float alpha = 0;
  float beta = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool fixed_weights = true;  // If not, the weights and the bias are float, and packed in each run.

  // Other tools quantize an integer layer's result before the residual sum: to this step, if it is
  // not 0, and within these real limits.
  float inner_scale = 0;
  float inner_low = 0;
  float inner_high = 0;

  // For a layer that writes its part of a concatenation: the whole's channels, and its own first.
  int64_t joined_channels = 0;
  int64_t joined_offset = 0;
  OCTAVO_OP(Layer, window.auto_pad, window.strides, window.pads, window.dilations, group,
            ends.input_scale, ends.input_zero_point, ends.output_dtype, ends.output_scale,
            ends.output_zero_point, residual_scale, residual_zero_point, activation, alpha, beta,
            low, high, fixed_weights, inner_scale, inner_low, inner_high, joined_channels,
            joined_offset);
};

// The second half of a transposed convolution: (products, bias?) -> y. The products' channels run
// over groups, then the kernel's taps, then a group's outputs.
struct OverlapAdd {
  ops::Window window;
  int64_t group = 1;
  Ints output_padding;
  Ints output_shape;
  OCTAVO_OP(OverlapAdd, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations, group, output_padding, output_shape);
};

// Pooling over one to three axes. A maximum keeps its input's type.
struct Pool {
  ops::Window window;
  bool average = false;
  bool ceil_mode = false;
  bool count_include_pad = false;
  Ends ends;
  OCTAVO_OP(Pool, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations, average, ceil_mode, count_include_pad, ends.input_scale,
            ends.input_zero_point, ends.output_dtype, ends.output_scale, ends.output_zero_point);
};

// The mean or the sum over the axes [first_axis, end_axis).
struct Reduce {
  int64_t first_axis = 0;
  int64_t end_axis = 0;
  bool average = true;
  bool keepdims = true;
  Ends ends;
  OCTAVO_OP(Reduce, first_axis, end_axis, average, keepdims, ends.input_scale,
            ends.input_zero_point, ends.output_dtype, ends.output_scale, ends.output_zero_point);
};

// A chain of elementwise functions in float, with broadcasting, over inputs that are float or
// 8-bit. The inputs are the first registers; function i reads registers operands[2 i] and, if it is
// binary, operands[2 i + 1], and writes the next one. The last register is the result.
struct FusedElementwise {
  Strings functions;
  Ints operands;
  Floats parameters;  // An alpha and a beta for each function.
  Floats input_scales;
  Ints input_zero_points;
  DType output_dtype = DType::kFloat32;
  float output_scale = 1;
  int64_t output_zero_point = 0;
  OCTAVO_OP(FusedElementwise, functions, operands, parameters, input_scales, input_zero_points,
            output_dtype, output_scale, output_zero_point);
};

// y = table[x], for uint8.
struct LookupTable {
  Ints table;
  OCTAVO_OP(LookupTable, table);
};

// The matrix product of two uint8 tensors of rank 2 or more.
struct IntegerMatMul {
  Ends ends;
  float second_scale = 1;
  int64_t second_zero_point = 0;
  OCTAVO_OP(IntegerMatMul, ends.input_scale, ends.input_zero_point, ends.output_dtype,
            ends.output_scale, ends.output_zero_point, second_scale, second_zero_point);
};

// (q, k, v, bias?, mask?) -> softmax(mask ? fill : q k * scale + bias) v, in float. Each of q, k, v
// and the result is transposed by its permutation first; those of q and the result keep the last
// axis, and those of k and v keep it among the last two.
struct Attention {
  enum Input : size_t { kQ, kK, kV, kBias, kMask, kInputs };

  Ints q_perm;
  Ints k_perm;
  Ints v_perm;
  Ints output_perm;
  float scale = 1;
  float fill = 0;
  bool zero_for_nan = false;  // A row with nothing to attend to gives zeros instead of NaN.
  OCTAVO_OP(Attention, q_perm, k_perm, v_perm, output_perm, scale, fill, zero_for_nan);
};

// What is left of an LSTM, a GRU or an RNN once its input has been through the input weights:
// -> y, h?, c?. The number of gates tells which it is. x is [steps, batch, directions * gates *
// hidden] and includes the biases, but for a GRU's recurrent bias of the candidate. The recurrent
// weights are constant, the lengths are int64, and all else is as in ONNX with layout 0.
struct Recurrent {
  enum Input : size_t { kX, kWeights, kCandidateBias, kLengths, kInitialH, kInitialC, kInputs };

  bool reverse = false;
  bool linear_before_reset = false;
  OCTAVO_OP(Recurrent, reverse, linear_before_reset);
};

// Functions go by the names of their ONNX operators, and "GeluTanh".
std::optional<kernels::Unary> unary_named(std::string_view name);
std::optional<kernels::Binary> binary_named(std::string_view name);

}  // namespace octavo::engine

// The engine's fused operators, which exist only in lowered graphs (compile/compile.h). Their
// feature maps have channels last. They are the same for every backend that takes such a graph.
#pragma once

#include <array>

#include "ops/nn/window.h"
#include "runtime/epilogue.h"

namespace octavo::engine {

// What Conv and Dense have in common: y = epilogue(x * weights).
//
// In an integer layer, x is uint8 and the weights are 8-bit, with a scale and a zero point for each
// output channel. Its bias is float, or int32 in units of the input's scale times the weights'.
struct Linear {
  enum Input : size_t {
    kX,
    kWeights,
    kBias,
    kResidual,
    kWeightScales,
    kWeightZeroPoints,
    kInputZeroPoint,  // Replaces input.zero_point, if input.spec is dynamic.
    kMultipliers,     // One for each output channel, applied after the activation.
    kConcatenation,   // A fused Concat's output so far, to which this layer adds its channels.
    kDynamicScales,   // One, or one for each output channel. They replace all other scales.
    kInputCount
  };

  Quantizer input;
  QuantSpec weights;
  Epilogue epilogue;

  bool is_integer() const { return weights.is_quantized(); }
};

// A convolution over one to three axes. x is [batch, spatial..., in], and the weights are
// [out, in / group, kernel...].
struct Conv : Linear {
  ops::Window window;
  int64_t group = 1;
  bool constant_weights = true;  // If not, the weights are float and are packed in each run.
  OCTAVO_ENGINE_OP(Conv, input, weights, epilogue, window.auto_pad, window.strides, window.pads,
                   window.dilations, group, constant_weights);
};

// A fully connected layer. x is [..., in], and the weights are a constant [in, out].
struct Dense : Linear {
  OCTAVO_ENGINE_OP(Dense, input, weights, epilogue);
};

// The attributes of a Conv or a Dense, or null for any other operator.
const Linear* as_linear(const Op& op);

// The second half of a transposed convolution (col2im): (products, bias?) -> y. It adds the product
// of each input pixel with each tap (kernel position) to the output pixel where that lands. The
// channels of `products` run over the groups, then the taps, then the outputs of one group.
struct OverlapAdd {
  ops::Window window;
  int64_t group = 1;
  Ints output_padding;
  Ints output_shape;
  OCTAVO_ENGINE_OP(OverlapAdd, window.auto_pad, window.kernel_shape, window.strides, window.pads,
                   window.dilations, group, output_padding, output_shape);
};

// Max or average pooling over one to three axes. Max pooling keeps its input's type.
struct Pool {
  ops::Window window;
  bool average = false;
  bool ceil_mode = false;
  bool count_include_pad = false;
  Quantizer input;
  Quantizer output;
  OCTAVO_ENGINE_OP(Pool, window.auto_pad, window.kernel_shape, window.strides, window.pads,
                   window.dilations, average, ceil_mode, count_include_pad, input, output);
};

// The mean or the sum over the axes [first_axis, end_axis).
struct Reduce {
  int64_t first_axis = 0;
  int64_t end_axis = 0;
  bool average = true;
  bool keepdims = true;
  Quantizer input;
  Quantizer output;
  OCTAVO_ENGINE_OP(Reduce, first_axis, end_axis, average, keepdims, input, output);
};

// A chain of elementwise functions, computed in float with broadcasting. It is a small register
// program: the dequantized inputs are the first registers, each function writes the next register,
// and the last register is quantized to give the output.
struct FusedElementwise {
  struct Function {
    bool is_binary = false;
    kernels::Binary binary = kernels::Binary::kAdd;
    kernels::Activation unary;
    int64_t a = 0;  // The registers that it reads. A unary function ignores `b`.
    int64_t b = 0;
    OCTAVO_FIELDS(is_binary, binary, unary.function, unary.alpha, unary.beta, a, b)
  };

  std::vector<Quantizer> inputs;
  std::vector<Function> functions;
  Quantizer output;
  OCTAVO_ENGINE_OP(FusedElementwise, inputs, functions, output);
};

// y = convert(clamp(x * scales + biases + other)), or with a product in place of the last sum. x is
// the concatenation of the inputs from kFirstPiece on, along the last axis. Each is float32 or
// uint8, and so are `other` and y. The three optional inputs are these:
//
// - The scales are float32 [channels], or [leading axes of x..., 1..., channels].
// - The biases are float32 [channels].
// - `other` has the shape of y.
//
// The compiler has divided everything by the output's scale, so converting to uint8 only rounds and
// adds the zero point.
struct Affine {
  enum Input : size_t { kScales, kBiases, kOther, kFirstPiece };

  Quantizer input;  // Its scale and zero point apply to all pieces, whatever their types.
  Quantizer other;
  bool multiplies = false;
  kernels::Bounds clamp;
  Quantizer output;
  OCTAVO_ENGINE_OP(Affine, input, other, multiplies, clamp.low, clamp.high, output);
};

// Layer or RMS normalization of the last axis: (x, scale, bias?) -> y.
struct Normalize {
  float epsilon = 0;
  bool center = true;
  Quantizer input;
  Quantizer output;
  OCTAVO_ENGINE_OP(Normalize, epsilon, center, input, output);
};

// The softmax along the last axis, with a uint8 output.
struct Softmax {
  Quantizer input;
  Quantizer output;
  OCTAVO_ENGINE_OP(Softmax, input, output);
};

// DepthToSpace over one to three axes. The input's channels are [block..., output channel], or
// [output channel, block...] if `block_last`.
struct PixelShuffle {
  Ints block;
  bool block_last = false;
  bool channels_first = false;  // Whether the output is also transposed to channels first.
  OCTAVO_ENGINE_OP(PixelShuffle, block, block_last, channels_first);
};

// y = table[x], for uint8.
struct LookupTable {
  Ints table;
  OCTAVO_ENGINE_OP(LookupTable, table);
};

// The matrix product of two uint8 activations, each of rank 2 or more.
struct IntegerMatMul {
  Quantizer left;
  Quantizer right;
  Quantizer output;
  OCTAVO_ENGINE_OP(IntegerMatMul, left, right, output);
};

// Scaled dot-product attention of floats:
//
//   (q, k, v, bias?, mask?) -> softmax(mask ? fill : q k * scale + bias) v
//
// Each of q, k and v is first transposed by its permutation, and so is the result. The permutations
// of q and the result keep the last axis last; those of k and v keep it among the last two.
struct Attention {
  enum Input : size_t { kQ, kK, kV, kBias, kMask, kInputCount };

  // A slice of an input that is read in place, before the permutation, as when one layer computes
  // q, k and v. The axes before `axis` are kept. The others are flattened, and their elements from
  // `offset` on are viewed as `shape`.
  struct Part {
    int64_t axis = -1;  // -1 stands for the whole input.
    int64_t offset = 0;
    Ints shape;
    OCTAVO_FIELDS(axis, offset, shape)
  };

  Ints q_perm;
  Ints k_perm;
  Ints v_perm;
  Ints output_perm;
  float scale = 1;
  float fill = 0;
  bool zero_for_nan = false;  // A row that is masked completely gives zeros instead of NaN.
  bool may_round = false;     // The result will be quantized to 8 bits, so int16 is exact enough.
  std::array<Part, 3> parts;  // Of q, k and v.
  Quantizer output;
  OCTAVO_ENGINE_OP(Attention, q_perm, k_perm, v_perm, output_perm, scale, fill, zero_for_nan,
                   may_round, parts, output);
};

// The recurrence of an LSTM, a GRU or an RNN, which gives (y, h?, c?). The number of gates tells
// which of the three it is. A Dense layer has already applied the input weights, so x is
// [time, batch, directions * gates * hidden]. It includes all biases except the recurrent bias of a
// GRU's candidate. The recurrent weights are constant, the lengths are int64, and everything else
// is as in ONNX with layout 0.
struct Recurrent {
  enum Input : size_t { kX, kWeights, kCandidateBias, kLengths, kInitialH, kInitialC, kInputCount };

  bool reverse = false;
  bool linear_before_reset = false;
  OCTAVO_ENGINE_OP(Recurrent, reverse, linear_before_reset);
};

}  // namespace octavo::engine

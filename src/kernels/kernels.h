// The primitives that all fast steps are made of, as one table of functions per instruction set.
//
// Strides and offsets are in bytes. A kernel touches only what its contract names. Every result is
// the same, bit for bit, on every instruction set, but for one thing: float gemm, depthwise and
// Winograd use fused multiply-adds where the CPU has them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace octavo::kernels {

// Sums and packed operands come in lanes of four bytes: a float, an int32 or four 8-bit integers.
inline constexpr int64_t kLaneBytes = 4;
inline constexpr int64_t kMaxLanes = 16;

enum class Element : uint8_t { kFloat, kUInt8, kInt8, kInt32 };

// How a lane of inputs and a lane of weights are multiplied and added to a sum.
enum class Dot : uint8_t {
  kFloat,
  kWords,          // Two s16 inputs by two s16 weights, exactly, wrapping at 32 bits.
  kBytes,          // Four u8 inputs by four s8 weights, exactly, wrapping at 32 bits.
  kBytesHeadroom,  // The same, but the weights must have headroom: see pack.h.
};

// Floats are clamped to these. NaN stays NaN.
struct Bounds {
  float low = -__builtin_inff();
  float high = __builtin_inff();
};

// Consecutive lanes of a row of inputs.
struct Run {
  int64_t offset;
  int64_t lanes;
};

// sums[r][c] = initial[r][c] + the dot product of row r's runs with column c of one panel.
struct GemmArgs {
  Dot dot;
  const std::byte* const* rows;
  int64_t row_count;
  const Run* runs;
  int64_t run_count;
  const std::byte* panel;  // [lane of the runs][columns]
  int64_t columns;         // A multiple of Kernels::lanes, up to Kernels::panel_columns.
  const std::byte* initial;
  int64_t initial_stride;  // 0 starts every row from the same biases.
  std::byte* sums;         // May be `initial`.
  int64_t sums_stride;

  // Memory that is needed next. It is drawn into the cache while this call computes.
  const std::byte* upcoming;
  int64_t upcoming_bytes;

  // With kBytesHeadroom, where the kernels gain from it: the lanes that are summed in 16 bits. If
  // more than 1, each run is cut into such blocks, and the panel has a lane before each block with
  // the two words that its sums start from.
  int64_t span = 1;

  Bounds bounds;  // Of float sums.
};

// Products with a few scattered weights go down the rows of u8 inputs, and so need them transposed.
inline constexpr int64_t kSparseRows = 96;

// columns[i][r] = byte i of row r's runs, for up to kSparseRows rows. Each column takes that many
// bytes, whatever the number of rows.
struct ColumnsArgs {
  const std::byte* const* rows;
  int64_t row_count;
  const Run* runs;
  int64_t run_count;
  std::byte* columns;
};

// Four weights of one output, and where the columns of their inputs start. The first two and the
// last two must have headroom.
struct SparseTerm {
  int32_t offsets[4];
  int8_t weights[4];
};

// So many more terms must follow the last.
inline constexpr int64_t kSparseLookahead = 3;

// sums[r][c] = initial[c] + the products of row r with terms[starts[c]] to terms[starts[c + 1]].
struct SparseArgs {
  const std::byte* inputs;  // From to_columns().
  int64_t row_count;
  const SparseTerm* terms;
  const int32_t* starts;
  int64_t columns;  // A multiple of Kernels::lanes.
  const std::byte* initial;
  std::byte* sums;  // Rows are written four at a time, so up to three more than asked for.
  int64_t sums_stride;
};

// sums[p][c] = initial[c] + the sum over taps t of taps[t][p * pixel_stride][c] by weights[t][c].
struct DepthwiseArgs {
  Dot dot;  // kWords or kBytes.
  const std::byte* const* taps;
  int64_t tap_count;
  int64_t pixel_stride;
  int64_t pixels;
  int64_t channels;  // A multiple of Kernels::lanes.
  const std::byte* weights;
  int64_t weights_stride;
  const std::byte* initial;
  std::byte* sums;  // [pixels][channels]
};

// Lays out part of a padded row of an image for depthwise(), as [place][channels rounded up to
// lanes]. Place p starts at pixel x = first + p * step, and pixels outside the row are padding.
// A lane holds its channel's u8 pixels x, x + dilation, ..., as two words or four bytes, so that
// one dot product covers as many taps.
struct SpreadArgs {
  Dot dot;
  const std::byte* row;
  int64_t pixel_stride;
  int64_t width;  // 0 for a row that is all padding.
  int64_t channels;
  int64_t first;
  int64_t step;
  int64_t places;
  int64_t dilation;
  int32_t zero_point;  // What padding holds.
  std::byte* spread;
};

// Floats are read where they lie. For each of `pixels` outputs p, and each channel c:
//
//   output[p][c] = clamp(initial[c] + the sum over rows k and columns t of
//                        rows[k][first + p * stride + t * dilation][c] by weights[k][t][c])
//
// Taps outside the rows are left out.
struct FloatDepthwiseArgs {
  const std::byte* row;  // The first. Pixels are `channels` floats, with nothing between them.
  int64_t row_stride;
  int64_t rows;  // May be 0.
  int64_t width;
  int64_t first;
  int64_t stride;
  int64_t dilation;
  int64_t columns;
  int64_t pixels;
  int64_t channels;
  const std::byte* weights;  // Readable to the end of each tap's last vector, as is `initial`.
  int64_t weights_stride;
  const std::byte* initial;
  std::byte* output;
  int64_t output_stride;
  Bounds bounds;

  const std::byte* upcoming;  // As in GemmArgs.
  int64_t upcoming_bytes;
};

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
  kQuickGelu,  // These three are within kQuickError, or that share of a result above 1.
  kQuickGeluTanh,
  kQuickSwish,
  kReciprocal,
  kSigmoid,
  kSqrt,
  kSwish,
  kTanh,
};

inline constexpr float kQuickError = 5e-4F;

// alpha and beta are those of the ONNX operator.
struct Activation {
  Unary function = Unary::kIdentity;
  float alpha = 0;
  float beta = 0;
};

enum class Binary : uint8_t { kAdd, kSub, kMul, kDiv, kMax, kMin, kPRelu };

// y[i] = a[i] op b[i]. An operand that repeats is one float. y may be a or b.
struct BinaryArgs {
  Binary function;
  const float* a;
  bool a_repeats;
  const float* b;
  bool b_repeats;
  float* y;
  int64_t count;
};

// Turns a tile of sums into outputs. With each step rounded to float:
//
//   v = float(sum) * scales[c]                                 for int32 sums; else v = sum
//   v = v + biases[c]                                          if given
//   v = round(clamp(v, inner.low, inner.high)) * inner.scale   if that scale is not 0
//   v = v + (residual - residual_zero_point) * residual_scale  if there is a residual
//   v = activation(v)
//   v = v * multipliers[c]                                     if given, for a u8 output
//   v = clamp(v, low, high)
//
// A u8 output is then round(v) + zero_point, halves to even; low and high must keep that in range.
// An int32 output is the sum itself. The tile may be overwritten.
struct EpilogueArgs {
  std::byte* sums;  // Each row readable to the end of its last vector, as are the channels' floats.
  int64_t sums_stride;
  int64_t rows;
  int64_t columns;
  const float* scales;  // Null for float sums.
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
  int32_t zero_point;
  std::byte* output;
  int64_t output_stride;
  Element output_element;

  // A quantizer between a layer and its residual sum. Only for int32 sums and a u8 residual.
  struct {
    float low;
    float high;
    float scale;
  } inner;
};

// Reduces a box of pixels, at least one, channel by channel and in row-major order.
struct PoolArgs {
  Element element;  // kFloat or kUInt8.
  const std::byte* first;
  int64_t rows;
  int64_t row_stride;
  int64_t columns;
  int64_t column_stride;
  int64_t channels;
  std::byte* output;  // The same type for the maximum; float or int32 for the sum.

  // For the maximum: several boxes, whose outputs follow each other.
  int64_t boxes = 1;
  int64_t box_stride = 0;
};

// y = softmax(mask ? fill : x * scale + bias)
struct SoftmaxArgs {
  const float* x;
  float* y;  // May be x.
  int64_t count;
  float scale;
  const float* bias;    // Optional.
  const uint8_t* mask;  // Optional.
  float fill;
};

// y = (x - mean) / sqrt(variance + epsilon) * gamma + beta. Without centring, the mean is 0.
struct NormalizeArgs {
  const float* x;
  float* y;  // May be x.
  int64_t count;
  float epsilon;
  bool center;
  const float* gamma;  // Optional.
  const float* beta;   // Optional.
};

// to[c][r] = from[r][c], for elements of 1, 2 or 4 bytes.
struct TransposeArgs {
  int64_t element_bytes;
  const std::byte* from;
  int64_t from_stride;
  std::byte* to;
  int64_t to_stride;
  int64_t rows;
  int64_t columns;
};

// The two transforms of Winograd's F(m x m, 3 x 3) on one tile, which has (m + 2)^2 positions when
// transformed. With kFloat, m is 2 or 4. With kWords it is 4: pixels are u8, their transform is
// s16, and the sums are exact as long as they lie within kWinogradSumLimit.
struct WinogradInputArgs {
  Dot dot;
  int64_t m;
  int64_t channels;
  const std::byte* const* pixels;  // (m + 2)^2 of them, row by row.
  std::byte* transformed;          // Whole vectors are written, with zeros in the padding.
  int64_t position_stride;
};

struct WinogradOutputArgs {
  Dot dot;
  int64_t m;
  int64_t channels;  // A multiple of Kernels::lanes.
  const std::byte* transformed;
  int64_t position_stride;
  const std::byte* initial;  // What is added to each channel.
  std::byte* sums;           // m by m pixels.
  int64_t row_stride;
  int64_t pixel_stride;
};

inline constexpr int64_t kWinogradSumLimit = int64_t{1} << 25;

// One piece of a rearrangement of each row's bytes: byte i of the 16 at `to` is byte sources[i] of
// the 16 at `from`, unless that index is 128 or more. Pieces with the same `to` follow each other,
// and between them name each byte once.
struct BytePick {
  int32_t from;
  int32_t to;
  uint8_t sources[16];
};

struct PickArgs {
  const BytePick* picks;
  int64_t pick_count;
  int64_t rows;
  const std::byte* from;
  int64_t from_stride;
  std::byte* to;
  int64_t to_stride;
};

struct Extremes {
  float low;
  float high;
  bool finite;  // Whether every element is. If not, the other two mean nothing.
};

struct Kernels {
  int64_t lanes;
  int64_t panel_columns;
  bool gains_from_headroom;
  bool has_byte_dot;  // Whether one instruction does Dot::kBytes.

  void (*gemm)(const GemmArgs&);
  void (*to_columns)(const ColumnsArgs&);  // These two only where headroom is a gain.
  void (*sparse)(const SparseArgs&);
  void (*depthwise)(const DepthwiseArgs&);
  void (*spread)(const SpreadArgs&);
  void (*float_depthwise)(const FloatDepthwiseArgs&);
  void (*epilogue)(const EpilogueArgs&);
  void (*winograd_input)(const WinogradInputArgs&);
  void (*winograd_output)(const WinogradOutputArgs&);
  void (*pool_max)(const PoolArgs&);
  void (*pool_sum)(const PoolArgs&);
  void (*transpose)(const TransposeArgs&);
  void (*widen)(const std::byte* bytes, std::byte* words, int64_t count);  // u8 to s16.
  void (*pick_bytes)(const PickArgs&);

  // Elementwise. The output may be the input where they have the same type.
  void (*unary)(const Activation&, const float* x, float* y, int64_t count);
  void (*binary)(const BinaryArgs&);
  // As ONNX's QuantizeLinear and DequantizeLinear, for u8 or s8. NaN becomes the lowest integer.
  void (*quantize)(const float* x, float scale, int32_t zero_point, Element element, std::byte* q,
                   int64_t count);
  void (*dequantize)(const std::byte* q, Element element, float scale, int32_t zero_point, float* y,
                     int64_t count);

  // Over one row, of at least one element.
  void (*softmax)(const SoftmaxArgs&);
  void (*normalize)(const NormalizeArgs&);
  float (*sum)(const float* x, int64_t count);
  Extremes (*extremes)(const float* x, int64_t count);

  bool (*has_nan)(const float* x, int64_t count);

  // For statistics, on finite values. The first lowers and raises each column's extremes to cover
  // `rows` rows. The second gives the index of the first value outside [low, high], or `count`.
  void (*column_extremes)(const float* x, int64_t rows, int64_t columns, float* lows, float* highs);
  int64_t (*find_outside)(const float* x, int64_t count, float low, float high);
};

}  // namespace octavo::kernels

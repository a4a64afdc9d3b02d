// The table of microkernels: the SIMD loops over raw pointers that all of the CPU's op kernels are
// made of. Each instruction set has one table, built from the same source in simd/.
//
// The headers in args/ state the contracts, and a microkernel touches only what its contract names.
// Every result is the same, bit for bit, on every instruction set, with one exception: float GEMM,
// depthwise and Winograd use fused multiply-adds where the CPU has them.
#pragma once

#include "kernels/args/affine.h"
#include "kernels/args/conv.h"
#include "kernels/args/elementwise.h"
#include "kernels/args/gemm.h"
#include "kernels/args/movement.h"
#include "kernels/args/reduce.h"

namespace octavo {

// The instruction sets that have kernels. kScalar is portable C++ and runs everywhere.
enum class Isa { kScalar, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kAmx, kNeon, kNeonDot, kNeonI8mm };

namespace kernels {

struct Kernels {
  Isa isa;
  int64_t lanes;      // The number of SIMD lanes in a vector.
  int64_t tile_rows;  // These two are the usual size of broadcast_gemm()'s register tile.
  int64_t panel_columns;
  bool gains_from_headroom;  // Whether accumulating in int16 is faster (kernels/gemm/headroom.h).
  bool has_int8_dot;         // Whether one instruction does Dot::kInt8.

  // Op kernels reach these three through a GemmKernel. The last two need gains_from_headroom.
  void (*broadcast_gemm)(const BroadcastGemmArgs&);
  void (*transpose_rows)(const TransposeRowsArgs&);
  void (*sparse_gemm)(const SparseGemmArgs&);

  void (*depthwise)(const DepthwiseArgs&);
  void (*interleave_taps)(const InterleaveTapsArgs&);
  void (*indirect_depthwise)(const IndirectDepthwiseArgs&);  // Null except on x86.
  void (*float_depthwise)(const FloatDepthwiseArgs&);
  void (*epilogue)(const EpilogueArgs&);
  void (*winograd_filters)(const WinogradFilterArgs&);
  void (*winograd_input)(const WinogradInputArgs&);
  void (*winograd_output)(const WinogradOutputArgs&);
  void (*pool_max)(const PoolArgs&);
  void (*pool_sum)(const PoolArgs&);
  void (*transpose)(const TransposeArgs&);
  void (*widen)(const std::byte* from, std::byte* to, int64_t count);  // uint8 to int16.
  void (*shuffle_bytes)(const ShuffleArgs&);
  void (*copy_rows)(const CopyArgs&);

  // Elementwise. The output may be the input where they have the same type.
  void (*unary)(const Activation&, const float* x, float* y, int64_t count);
  void (*binary)(const BinaryArgs&);
  void (*affine)(const AffineArgs&);
  void (*look_up_bytes)(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count);
  // ONNX's QuantizeLinear and DequantizeLinear, for uint8 or int8. NaN becomes the lowest integer.
  void (*quantize)(const float* x, float scale, int32_t zero_point, Element element, std::byte* q,
                   int64_t count);
  void (*dequantize)(const std::byte* q, Element element, float scale, int32_t zero_point, float* y,
                     int64_t count);

  // The rows of these five have at least one element.
  void (*softmax)(const SoftmaxArgs&);
  void (*integer_softmax)(const IntegerSoftmaxArgs&);
  void (*standardize)(const StandardizeArgs&);
  float (*sum)(const float* x, int64_t count);
  Extremes (*extremes)(const float* x, int64_t count);

  bool (*has_nan)(const float* x, int64_t count);

  // Widens each column's range [lows[c], highs[c]] to cover x[rows][columns], which must be finite.
  void (*column_extremes)(const float* x, int64_t rows, int64_t columns, float* lows, float* highs);
  // Returns the index of the first value outside [low, high], or `count`. All must be finite.
  int64_t (*find_outside)(const float* x, int64_t count, float low, float high);

  // The uint8 x int8 product with sdot, usmmla or AMX, for that instruction's own GemmKernel. It is
  // null on the other instruction sets.
  void (*dedicated_gemm)(const GemmBlock&);
};

}  // namespace kernels
}  // namespace octavo

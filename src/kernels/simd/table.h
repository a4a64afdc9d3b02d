// Builds the table of microkernels for the instruction set being compiled.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/affine.h"
#include "kernels/simd/copy.h"
#include "kernels/simd/depthwise.h"
#include "kernels/simd/elementwise.h"
#include "kernels/simd/epilogue.h"
#include "kernels/simd/float_depthwise.h"
#include "kernels/simd/gemm.h"
#include "kernels/simd/indirect_depthwise.h"
#include "kernels/simd/integer_softmax.h"
#include "kernels/simd/lookup.h"
#include "kernels/simd/pool.h"
#include "kernels/simd/rows.h"
#include "kernels/simd/shuffle.h"
#include "kernels/simd/sparse.h"
#include "kernels/simd/transpose.h"
#include "kernels/simd/winograd.h"
#include "kernels/simd/winograd_filters.h"

namespace octavo::kernels {
namespace {

constexpr Kernels make_table(Isa isa) {
  return {
      .isa = isa,
      .lanes = kLanes,
      .tile_rows = full_tile_rows(kPanelVectors),
      .panel_columns = int64_t{kPanelVectors} * kLanes,
      .gains_from_headroom = kGainsFromHeadroom,
      .has_int8_dot = kHasInt8Dot,
      .broadcast_gemm = broadcast_gemm,
      .transpose_rows = kGainsFromHeadroom ? transpose_rows : nullptr,
      .sparse_gemm = kGainsFromHeadroom ? sparse_gemm : nullptr,
      .depthwise = depthwise,
      .interleave_taps = interleave_taps,
      .indirect_depthwise = kHasPairProducts ? indirect_depthwise : nullptr,
      .float_depthwise = float_depthwise,
      .epilogue = epilogue,
      .winograd_filters = winograd_filters,
      .winograd_input = winograd_input,
      .winograd_output = winograd_output,
      .pool_max = pool_max,
      .pool_sum = pool_sum,
      .transpose = transpose,
      .widen = widen,
      .shuffle_bytes = shuffle_bytes,
      .copy_rows = copy_rows,
      .unary = unary,
      .binary = binary,
      .affine = affine,
      .look_up_bytes = look_up_bytes,
      .quantize = quantize,
      .dequantize = dequantize,
      .softmax = softmax,
      .integer_softmax = integer_softmax,
      .standardize = standardize,
      .sum = sum,
      .extremes = extremes,
      .has_nan = has_nan,
      .column_extremes = column_extremes,
      .find_outside = find_outside,
  };
}

}  // namespace
}  // namespace octavo::kernels

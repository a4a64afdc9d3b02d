#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/depthwise.h"
#include "kernels/simd/elementwise.h"
#include "kernels/simd/epilogue.h"
#include "kernels/simd/float_depthwise.h"
#include "kernels/simd/gemm.h"
#include "kernels/simd/pick.h"
#include "kernels/simd/pool.h"
#include "kernels/simd/rows.h"
#include "kernels/simd/sparse.h"
#include "kernels/simd/transpose.h"
#include "kernels/simd/winograd.h"

namespace octavo::kernels {
namespace {

constexpr Kernels make_table() {
  return {
      .lanes = kLanes,
      .panel_columns = int64_t{kPanelVectors} * kLanes,
      .gains_from_headroom = kGainsFromHeadroom,
      .has_byte_dot = kHasByteDot,
      .gemm = gemm,
      .to_columns = kGainsFromHeadroom ? to_columns : nullptr,
      .sparse = kGainsFromHeadroom ? sparse : nullptr,
      .depthwise = depthwise,
      .spread = spread,
      .float_depthwise = float_depthwise,
      .epilogue = epilogue,
      .winograd_input = winograd_input,
      .winograd_output = winograd_output,
      .pool_max = pool_max,
      .pool_sum = pool_sum,
      .transpose = transpose,
      .widen = widen,
      .pick_bytes = pick_bytes,
      .unary = unary,
      .binary = binary,
      .quantize = quantize,
      .dequantize = dequantize,
      .softmax = softmax,
      .normalize = normalize,
      .sum = sum,
      .extremes = extremes,
      .has_nan = has_nan,
      .column_extremes = column_extremes,
      .find_outside = find_outside,
  };
}

}  // namespace
}  // namespace octavo::kernels

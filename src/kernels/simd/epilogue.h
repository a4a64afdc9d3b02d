// The epilogue, which turns a layer's accumulators into outputs. It scales them, adds a bias and a
// residual, activates, clamps and quantizes, as EpilogueArgs says. It takes four vectors at a time,
// since those fill one vector of bytes. epilogue() works on a tile in the L1 cache, and other
// microkernels apply a Requantizer to their registers.
//
// An activation gets a pass of its own. In a single pass, the chain of dependent instructions is
// longer than the CPU can overlap with the next vectors' chains.
#pragma once

#include "kernels/args/elementwise.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/elementwise.h"

namespace octavo::kernels {
namespace {

// Four vectors that lie side by side in one row of the output.
struct FourAcross {
  int64_t first_row;
  int64_t first_column;
  static constexpr Whole extent{};  // NOLINT(readability-identifier-naming): as in FourDown

  static constexpr bool has(int64_t /*v*/) { return true; }
  OCTAVO_INLINE int64_t row(int64_t /*v*/) const { return first_row; }
  OCTAVO_INLINE int64_t column(int64_t v) const { return first_column + v * kLanes; }

  OCTAVO_INLINE void store_bytes(std::byte* output, int64_t stride, U8 bytes) const {
    store(output + first_row * stride + first_column, bytes);
  }
};

// Two vectors side by side, in each of two successive rows. If there is no second row, it is read
// from the first, and is not written.
struct TwoByTwo {
  bool has_second_row;
  static constexpr Whole extent{};  // NOLINT(readability-identifier-naming): as in FourDown

  OCTAVO_INLINE int64_t row(int64_t v) const { return has_second_row ? v / 2 : 0; }
  static constexpr int64_t column(int64_t v) { return v % 2 * kLanes; }

  OCTAVO_INLINE void store_bytes(std::byte* output, int64_t stride, U8 bytes) const {
    store_half<0>(output, bytes);
    if (has_second_row) store_half<1>(output + stride, bytes);
  }
};

// Four vectors of the same columns, in successive rows. `extent` says which lanes are valid. Rows
// past `last_row` are read from that row, and are not written.
template <class Extent>
struct FourDown {
  int64_t first_row;
  int64_t last_row;
  int64_t first_column;
  Extent extent;

  OCTAVO_INLINE bool has(int64_t v) const {
    return v == 0 || __builtin_expect(first_row + v <= last_row, 1);
  }
  OCTAVO_INLINE int64_t row(int64_t v) const { return min(first_row + v, last_row); }
  OCTAVO_INLINE int64_t column(int64_t /*v*/) const { return first_column; }

  OCTAVO_INLINE void store_bytes(std::byte* output, int64_t stride, U8 bytes) const {
    std::byte* const to = output + first_row * stride + first_column;
    store_quarter<0>(to, bytes, extent);
    if (has(1)) store_quarter<1>(to + stride, bytes, extent);
    if (has(2)) store_quarter<2>(to + 2 * stride, bytes, extent);
    if (has(3)) store_quarter<3>(to + 3 * stride, bytes, extent);
  }
};

template <class Body>
OCTAVO_INLINE void for_each_of_four(const Body& body) {
#pragma GCC unroll 4
  for (int64_t v = 0; v < 4; ++v) body(v);
}

template <class Four>
OCTAVO_INLINE F32 uint8_residual(const EpilogueArgs& args, const Four& four, int64_t v) {
  const std::byte* at = args.residual + four.row(v) * args.residual_stride + four.column(v);
  return to_float(load_bytes(at, four.extent) - args.residual_zero_point) * args.residual_scale;
}

// Applies the stages before the activation. Testing for each at run time is cheap: the branches are
// always predicted, and each serves four vectors.
template <class Four>
OCTAVO_INLINE void scale_and_add(const EpilogueArgs& args, const I32 (&accumulators)[4],
                                 const Four& four, F32 (&values)[4]) {
  const auto map = [&](const auto& function) OCTAVO_FLAT {
    for_each_of_four([&](int64_t v) OCTAVO_FLAT { values[v] = function(values[v], v); });
  };
  for_each_of_four([&](int64_t v) OCTAVO_FLAT { values[v] = bits_as<F32>(accumulators[v]); });
  if (args.scales != nullptr) {
    map([&](F32 x, int64_t v) OCTAVO_FLAT {
      return to_float(bits_as<I32>(x)) * load<F32>(args.scales + four.column(v));
    });
  }
  if (args.biases != nullptr)
    map([&](F32 x, int64_t v) OCTAVO_FLAT { return x + load<F32>(args.biases + four.column(v)); });
  if (args.residual == nullptr) return;
  if (args.residual_element == Element::kFloat) {
    return map([&](F32 x, int64_t v) OCTAVO_FLAT {
      const std::byte* row = args.residual + four.row(v) * args.residual_stride;
      return x + load<F32>(row + four.column(v) * kLaneBytes, four.extent) * args.residual_scale;
    });
  }
  if (const auto& first = args.intermediate; first.scale != 0) {
    map([&](F32 x, int64_t /*v*/) OCTAVO_FLAT {
      return (clamp(x, splat(first.low), splat(first.high)) + kRounder - kRounder) * first.scale;
    });
  }
  map([&](F32 x, int64_t v) OCTAVO_FLAT { return x + uint8_residual(args, four, v); });
}

// Applies any epilogue that has no activation and a float or uint8 output.
class LinearEpilogue {
 public:
  explicit LinearEpilogue(const EpilogueArgs& args)
      : args_(args),
        bytes_(args.output_element == Element::kUInt8 ? args.low : 0, 0, args.zero_point) {}

  template <class Four>
  OCTAVO_INLINE void select_columns(const Four& /*four*/) {}

  template <class Four>
  OCTAVO_INLINE void apply(const I32 (&accumulators)[4], const Four& four) const {
    F32 values[4];
    scale_and_add(args_, accumulators, four, values);
    if (args_.output_element == Element::kFloat) {
      return for_each_of_four([&](int64_t v) OCTAVO_FLAT {
        if (!four.has(v)) return;
        store(args_.output + four.row(v) * args_.output_stride + four.column(v) * kLaneBytes,
              clamp(values[v], splat(args_.low), splat(args_.high)), four.extent);
      });
    }
    if (args_.multipliers != nullptr) {
      for_each_of_four([&](int64_t v) OCTAVO_FLAT {
        values[v] *= load<F32>(args_.multipliers + four.column(v));
      });
    }
    for_each_of_four([&](int64_t v) OCTAVO_FLAT {
      values[v] = min(load<F32>(args_.highs + four.column(v)), values[v]);
    });
    four.store_bytes(args_.output, args_.output_stride, bytes_.round_below_high(values));
  }

 private:
  const EpilogueArgs args_;  // Stores through std::byte cannot alias a copy.
  UInt8Rounder bytes_;
};

// What a Requantizer reads.
enum class Source {
  kAccumulators,  // Int32 accumulators, where is_requantization() holds.
  kActivated,     // Floats after the activation, which it scales by `multipliers`.
};

// The fast path for the common epilogues with a uint8 output. Its constants stay in registers.
template <Source kSource = Source::kAccumulators>
class Requantizer {
 public:
  explicit Requantizer(const EpilogueArgs& args)
      : args_(args), bytes_(args.low, args.high, args.zero_point) {}

  // Moves the place that rows and columns are counted from.
  OCTAVO_INLINE void advance(int64_t rows, int64_t columns) {
    skip_rows(args_, rows);
    args_.output += columns;
    if (args_.residual != nullptr) args_.residual += columns;
    args_.scales += columns;
    args_.highs += columns;
  }

  // Loads the constants of the columns of `four`, for the calls of apply() that follow.
  template <class Four>
  OCTAVO_INLINE void select_columns(const Four& four) {
    const float* factors = kSource == Source::kActivated ? args_.multipliers : args_.scales;
    for_each_of_four([&](int64_t v) OCTAVO_FLAT {
      factors_[v] = load<F32>(factors + four.column(v));
      highs_[v] = load<F32>(args_.highs + four.column(v));
    });
  }

  template <class Four>
  OCTAVO_INLINE void apply(const I32 (&accumulators)[4], const Four& four) const {
    F32 values[4];
    for_each_of_four([&](int64_t v) OCTAVO_FLAT {
      values[v] =
          kSource == Source::kActivated ? bits_as<F32>(accumulators[v]) : to_float(accumulators[v]);
    });
    apply(values, four);
  }

  // The same, for accumulators that are converted to float already.
  template <class Four>
  OCTAVO_INLINE void apply(const F32 (&accumulators)[4], const Four& four) const {
    F32 values[4];
    for_each_of_four([&](int64_t v) OCTAVO_FLAT { values[v] = accumulators[v] * factors_[v]; });
    if (kSource == Source::kAccumulators && args_.residual != nullptr)
      for_each_of_four([&](int64_t v) OCTAVO_FLAT { values[v] += uint8_residual(args_, four, v); });
    for_each_of_four([&](int64_t v) OCTAVO_FLAT { values[v] = min(highs_[v], values[v]); });
    four.store_bytes(args_.output, args_.output_stride, bytes_.round_below_high(values));
  }

 private:
  EpilogueArgs args_;
  UInt8Rounder bytes_;
  F32 factors_[4];
  F32 highs_[4];
};

// Applies a Requantizer or a LinearEpilogue to the tile. Four vectors come from one row while it
// has enough columns left, and then from four rows.
template <class Epilogue>
__attribute__((noinline)) void epilogue_tile(const EpilogueArgs& args) {
  Epilogue epilogue(args);
  const std::byte* const tile = args.accumulators;
  const int64_t stride = args.accumulator_stride;
  const int64_t rows = args.rows;
  const int64_t columns = args.columns;
  const auto apply_to_rows = [&](auto four, int64_t rows_each) OCTAVO_FLAT {
    epilogue.select_columns(four);
    for (; four.first_row < rows; four.first_row += rows_each) {
      I32 accumulators[4];
      for_each_of_four([&](int64_t v) OCTAVO_FLAT {
        accumulators[v] = load<I32>(tile + four.row(v) * stride + four.column(v) * kLaneBytes);
      });
      epilogue.apply(accumulators, four);
    }
  };
  int64_t column = 0;
  for (; column + 4 * kLanes <= columns; column += 4 * kLanes)
    apply_to_rows(FourAcross{0, column}, 1);
  for (; column + kLanes <= columns; column += kLanes)
    apply_to_rows(FourDown<Whole>{0, rows - 1, column, {}}, 4);
  if (column < columns) apply_to_rows(FourDown<Part>{0, rows - 1, column, {columns - column}}, 4);
}

// Scales int32 accumulators and activates them, in place and to the end of each row's last vector.
template <class Activate>
void scale_and_activate(const EpilogueArgs& shared, const Activate activate) {
  const EpilogueArgs args = shared;
  for (int64_t c = 0; c < args.columns; c += kLanes) {
    const auto scales = load<F32>(args.scales + c);
    const F32 biases = args.biases != nullptr ? load<F32>(args.biases + c) : F32{};
    std::byte* const first = args.accumulators + c * kLaneBytes;
    std::byte* const end = first + args.rows * args.accumulator_stride;
    if (args.biases != nullptr) {
      for (std::byte* at = first; at != end; at += args.accumulator_stride)
        store(at, activate(to_float(load<I32>(at)) * scales + biases));
    } else {
      for (std::byte* at = first; at != end; at += args.accumulator_stride)
        store(at, activate(to_float(load<I32>(at)) * scales));
    }
  }
}

// Leaves the activated values in the tile, as floats.
inline void activate_in_place(const EpilogueArgs& args) {
  const Unary function = args.activation.function;
  if (args.scales != nullptr && args.residual == nullptr) {
    if (function == Unary::kHardSwish)
      return scale_and_activate(args, [](F32 x) { return hard_swish(x); });
    if (function >= Unary::kApproxGelu && function <= Unary::kApproxSwish)
      return scale_and_activate(args, approximate_gate(function));
  }
  if (args.scales != nullptr || args.biases != nullptr || args.residual != nullptr) {
    EpilogueArgs first = args;
    first.low = -kInfinity;
    first.high = kInfinity;
    first.output = args.accumulators;
    first.output_stride = args.accumulator_stride;
    first.output_element = Element::kFloat;
    epilogue_tile<LinearEpilogue>(first);
  }
  const auto row = [&](int64_t r) {
    return reinterpret_cast<float*>(args.accumulators + r * args.accumulator_stride);
  };
  if (args.accumulator_stride == args.columns * kLaneBytes) {
    unary(args.activation, row(0), row(0), args.rows * args.columns);
  } else {
    for (int64_t r = 0; r < args.rows; ++r) unary(args.activation, row(r), row(r), args.columns);
  }
}

inline void epilogue(const EpilogueArgs& args) {
  if (is_requantization(args)) return epilogue_tile<Requantizer<>>(args);
  if (args.output_element == Element::kInt32) {
    for (int64_t r = 0; r < args.rows; ++r) {
      __builtin_memcpy(args.output + r * args.output_stride,
                       args.accumulators + r * args.accumulator_stride, args.columns * kLaneBytes);
    }
    return;
  }
  if (args.activation.function == Unary::kIdentity) return epilogue_tile<LinearEpilogue>(args);
  activate_in_place(args);
  if (args.output_element == Element::kUInt8 && args.multipliers != nullptr)
    return epilogue_tile<Requantizer<Source::kActivated>>(args);
  EpilogueArgs rest = args;
  rest.scales = nullptr;
  rest.biases = nullptr;
  rest.residual = nullptr;
  epilogue_tile<LinearEpilogue>(rest);
}

}  // namespace
}  // namespace octavo::kernels

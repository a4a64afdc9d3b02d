// The epilogue microkernel, which turns a layer's accumulators into outputs while they are in the
// L1 cache. It scales them, adds a bias and a residual, activates, clamps and quantizes, as
// EpilogueArgs says. An `extent` says which lanes of a vector are valid: all, or the first few.
#pragma once

#include "kernels/args/elementwise.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/elementwise.h"

namespace octavo::kernels {
namespace {

enum class Residual { kNone, kFloat, kUInt8, kUInt8AfterRounding };

struct NoActivation {
  OCTAVO_INLINE F32 operator()(F32 x) const { return x; }
};

// Applies the whole epilogue in one pass, with `activate` in place of args.activation.
template <bool kInteger, Residual kResidual, bool kUInt8Output, class Activate>
void epilogue_rows(const EpilogueArgs& shared, const Activate activate) {
  const EpilogueArgs args = shared;  // Stores through std::byte cannot alias a local.
  const UInt8Rounder bytes(kUInt8Output ? args.low : 0, kUInt8Output ? args.high : 0,
                           args.zero_point);
  const auto scales_at = [&](int64_t c) { return kInteger ? load<F32>(args.scales + c) : F32{}; };
  const auto value_at = [&](int64_t r, int64_t c, F32 scales, auto extent) OCTAVO_FLAT {
    F32 value = load<F32>(args.accumulators + r * args.accumulator_stride + c * kLaneBytes);
    if constexpr (kInteger) value = to_float(bits_as<I32>(value)) * scales;
    if (args.biases != nullptr) value += load<F32>(args.biases + c);
    if constexpr (kResidual == Residual::kUInt8AfterRounding) {
      const F32 scaled = clamp(value, splat(args.intermediate.low), splat(args.intermediate.high));
      value = (scaled + kRounder - kRounder) * args.intermediate.scale;
    }
    if constexpr (kResidual == Residual::kFloat) {
      value += load<F32>(args.residual + r * args.residual_stride + c * kLaneBytes, extent) *
               args.residual_scale;
    } else if constexpr (kResidual != Residual::kNone) {
      const I32 scaled = load_bytes(args.residual + r * args.residual_stride + c, extent) -
                         args.residual_zero_point;
      value += to_float(scaled) * args.residual_scale;
    }
    value = activate(value);
    return kUInt8Output && args.multipliers != nullptr ? value * load<F32>(args.multipliers + c)
                                                       : value;
  };
  const auto write = [&](int64_t r, int64_t c, F32 value, auto extent) OCTAVO_FLAT {
    std::byte* row = args.output + r * args.output_stride;
    if constexpr (kUInt8Output) {
      bytes.write(row + c, value, extent);
    } else {
      store(row + c * kLaneBytes, clamp(value, splat(args.low), splat(args.high)), extent);
    }
  };

  // Four vectors fill one vector of bytes. They come from one row while it has enough columns left.
  int64_t first = 0;
  for (; first + kVectorBytes <= args.columns; first += kVectorBytes) {
    F32 scales[4];
    for (int64_t v = 0; v < 4; ++v) scales[v] = scales_at(first + v * kLanes);
    for (int64_t r = 0; r < args.rows; ++r) {
      F32 values[4];
#pragma GCC unroll 4
      for (int64_t v = 0; v < 4; ++v)
        values[v] = value_at(r, first + v * kLanes, scales[v], Whole{});
      if constexpr (kUInt8Output) {
        store(args.output + r * args.output_stride + first, bytes(values));
      } else {
        for (int64_t v = 0; v < 4; ++v) write(r, first + v * kLanes, values[v], Whole{});
      }
    }
  }
  // The remaining whole vectors are taken from four rows at a time.
  for (; first + kLanes <= args.columns; first += kLanes) {
    const F32 scales = scales_at(first);
    int64_t r = 0;
    for (; kUInt8Output && r + 4 <= args.rows; r += 4) {
      F32 values[4];
#pragma GCC unroll 4
      for (int64_t v = 0; v < 4; ++v) values[v] = value_at(r + v, first, scales, Whole{});
      const U8 four = bytes(values);
      for (int64_t v = 0; v < 4; ++v) {
        __builtin_memcpy(args.output + (r + v) * args.output_stride + first,
                         reinterpret_cast<const std::byte*>(&four) + v * kLanes, kLanes);
      }
    }
    for (; r < args.rows; ++r) write(r, first, value_at(r, first, scales, Whole{}), Whole{});
  }
  const Part rest{args.columns - first};
  for (int64_t r = 0; rest.lanes > 0 && r < args.rows; ++r)
    write(r, first, value_at(r, first, scales_at(first), rest), rest);
}

template <bool kInteger, Residual kResidual, class Activate>
void dispatch_output(const EpilogueArgs& args, const Activate& activate) {
  args.output_element == Element::kUInt8
      ? epilogue_rows<kInteger, kResidual, true>(args, activate)
      : epilogue_rows<kInteger, kResidual, false>(args, activate);
}

template <bool kInteger>
void dispatch_residual(const EpilogueArgs& args) {
  if (args.residual == nullptr) {
    dispatch_output<kInteger, Residual::kNone>(args, NoActivation());
  } else if (args.residual_element == Element::kFloat) {
    dispatch_output<kInteger, Residual::kFloat>(args, NoActivation());
  } else if (args.intermediate.scale == 0) {
    dispatch_output<kInteger, Residual::kUInt8>(args, NoActivation());
  } else {
    dispatch_output<true, Residual::kUInt8AfterRounding>(args, NoActivation());
  }
}

// Applies every step of the epilogue except the activation.
inline void linear_epilogue(const EpilogueArgs& args) {
  args.scales != nullptr ? dispatch_residual<true>(args) : dispatch_residual<false>(args);
}

// Applies the epilogue in one pass if its activation is one that commonly follows integer layers.
// Returns whether it did.
inline bool try_fused_activation(const EpilogueArgs& args) {
  if (args.scales == nullptr || args.residual != nullptr) return false;
  const auto with = [&](const auto& activate) {
    dispatch_output<true, Residual::kNone>(args, activate);
    return true;
  };
  switch (args.activation.function) {
    case Unary::kClip:
      return with([low = splat(args.activation.alpha), high = splat(args.activation.beta)](F32 x) {
        return clamp(x, low, high);
      });
    case Unary::kHardSwish:
      return with([](F32 x) { return hard_swish(x); });
    case Unary::kApproxGelu:
    case Unary::kApproxGeluTanh:
    case Unary::kApproxSwish:
      return with(approximate_gate(args.activation.function));
    default:
      return false;
  }
}

// Leaves the activated values in the tile, as floats.
inline void activate_in_place(const EpilogueArgs& args) {
  if (args.scales != nullptr || args.biases != nullptr || args.residual != nullptr) {
    EpilogueArgs first = args;
    first.low = -kInfinity;
    first.high = kInfinity;
    first.output = args.accumulators;
    first.output_stride = args.accumulator_stride;
    first.output_element = Element::kFloat;
    linear_epilogue(first);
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
  if (args.output_element == Element::kInt32) {
    for (int64_t r = 0; r < args.rows; ++r) {
      __builtin_memcpy(args.output + r * args.output_stride,
                       args.accumulators + r * args.accumulator_stride, args.columns * kLaneBytes);
    }
  } else if (args.activation.function == Unary::kIdentity) {
    linear_epilogue(args);
  } else if (!try_fused_activation(args)) {
    activate_in_place(args);
    EpilogueArgs last = args;
    last.scales = nullptr;
    last.biases = nullptr;
    last.residual = nullptr;
    linear_epilogue(last);
  }
}

}  // namespace
}  // namespace octavo::kernels

// x86's conversions of every lane of a vector, for the emulated kernels.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

// A float rounds to nearest. As with cvtps2dq, NaN and values out of range give INT32_MIN.
template <class Result, class To, class From, class Vector>
static Result convert(Vector vector) {
  const auto from = std::bit_cast<std::array<From, sizeof(Vector) / sizeof(From)>>(vector);
  std::array<To, from.size()> to;
  for (size_t i = 0; i < from.size(); ++i) {
    if constexpr (std::is_same_v<From, float>) {
      to[i] = std::fabs(from[i]) < 0x1p31F ? static_cast<To>(std::nearbyint(from[i])) : INT32_MIN;
    } else {
      to[i] = static_cast<To>(from[i]);
    }
  }
  return std::bit_cast<Result>(to);
}

// The filter transform G g G^T of Winograd's F(m x m, 3 x 3), one row of positions at a time. The
// other two transforms are in winograd.h. For integers, G is scaled by 24 to make it whole, but its
// last row only by 6. No transformed weight then exceeds 128 * 12 * 12, so all fit int16.
#pragma once

#include "kernels/args/conv.h"
#include "kernels/simd/bytes.h"

namespace octavo::kernels {
namespace {

// Returns row kIndex of G times the column vector (a, b, c), where G has kSize rows.
template <int kSize, int kIndex>
OCTAVO_INLINE F32 filter_transform(F32 a, F32 b, F32 c) {
  if constexpr (kIndex == 0) return kSize == 4 ? a : a * 0.25F;
  if constexpr (kIndex == kSize - 1) return c;
  constexpr bool kAdds = kIndex % 2 == 1;
  if constexpr (kIndex <= 2)
    return (kAdds ? a + c + b : a + c - b) * (kSize == 4 ? 0.5F : -1.0F / 6);
  const F32 even = a * (1.0F / 24) + c * (1.0F / 6);
  return kAdds ? even + b * (1.0F / 12) : even - b * (1.0F / 12);
}

template <int kSize, int kIndex>
OCTAVO_INLINE U16 filter_transform(U16 a, U16 b, U16 c) {
  if constexpr (kIndex == 0 || kIndex == 5) return (kIndex == 0 ? a : c) * 6;
  if constexpr (kIndex == 1) return (-b - (a + c)) << 2;
  if constexpr (kIndex == 2) return (b - (a + c)) << 2;
  return kIndex == 3 ? a + (c << 2) + (b + b) : a + (c << 2) - (b + b);
}

// `load_taps` reads `bytes_each` bytes of one tap's weights, and returns them as a vector.
template <class V, int kSize, int kRow = 0, class Load>
void transform_filter_row(const WinogradFilterArgs args, int64_t bytes_each, const Load load_taps) {
  if constexpr (kRow + 1 < kSize) {
    if (args.row > kRow)
      return transform_filter_row<V, kSize, kRow + 1>(args, bytes_each, load_taps);
  }
  const std::byte* from = args.taps;
  for (int64_t at = 0; at < args.position_bytes; at += kVectorBytes, from += bytes_each) {
    const auto column = [&](int64_t c) OCTAVO_FLAT {
      const std::byte* top = from + c * args.tap_stride;
      return filter_transform<kSize, kRow>(load_taps(top), load_taps(top + 3 * args.tap_stride),
                                           load_taps(top + 6 * args.tap_stride));
    };
    const V a = column(0);
    const V b = column(1);
    const V c = column(2);
    const auto write = [&]<int kIndex>() OCTAVO_FLAT {
      if constexpr (kIndex < kSize)
        store(args.transformed + kIndex * args.position_stride + at,
              filter_transform<kSize, kIndex>(a, b, c));
    };
    write.template operator()<0>();
    write.template operator()<1>();
    write.template operator()<2>();
    write.template operator()<3>();
    write.template operator()<4>();
    write.template operator()<5>();
  }
}

inline void winograd_filters(const WinogradFilterArgs& args) {
  if (args.dot == Dot::kInt16) {
    return transform_filter_row<U16, 6>(
        args, kVectorBytes / 2, [](const std::byte* from) { return load_int8_as_int16(from); });
  }
  const auto floats = [](const std::byte* from) { return load<F32>(from); };
  args.m == 4 ? transform_filter_row<F32, 6>(args, kVectorBytes, floats)
              : transform_filter_row<F32, 4>(args, kVectorBytes, floats);
}

}  // namespace
}  // namespace octavo::kernels

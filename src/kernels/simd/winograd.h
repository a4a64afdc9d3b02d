// The input and output transforms of Winograd's F(m x m, 3 x 3) (Lavin and Gray, "Fast Algorithms
// for Convolutional Neural Networks"), at the points 0, 1, -1, infinity and, for m = 4, also 2 and
// -2. The weights' transform is in winograd_filters.h. A lane holds a channel, and `extent` says
// which lanes are valid: all, or only the first few in the last vector.
#pragma once

#include "kernels/args/conv.h"
#include "kernels/simd/bytes.h"

namespace octavo::kernels {
namespace {

OCTAVO_INLINE void input_transform(const F32 (&d)[4], F32 (&t)[4]) {
  t[0] = d[0] - d[2];
  t[1] = d[1] + d[2];
  t[2] = d[2] - d[1];
  t[3] = d[3] - d[1];
}

OCTAVO_INLINE void output_transform(const F32 (&t)[4], F32 (&y)[2]) {
  y[0] = t[0] + t[1] + t[2];
  y[1] = t[1] - t[2] + t[3];
}

// Returns kFactor * a + b. Integers wrap.
template <int kFactor>
OCTAVO_INLINE F32 times_plus(F32 a, F32 b) {
  return multiply_add(splat(float{kFactor}), a, b);
}
template <int kFactor, class V>
OCTAVO_INLINE V times_plus(V a, V b) {
  return kFactor > 0 ? b + a * kFactor : b - a * -kFactor;
}

template <class V>
OCTAVO_INLINE void input_transform(const V (&d)[6], V (&t)[6]) {
  const V even_at_one = times_plus<-4>(d[2], d[4]);
  const V odd_at_one = times_plus<-4>(d[1], d[3]);
  const V even_at_two = d[4] - d[2];
  const V odd_at_two = d[3] - d[1];
  t[0] = times_plus<4>(d[0] - d[2], even_at_two);
  t[1] = even_at_one + odd_at_one;
  t[2] = even_at_one - odd_at_one;
  t[3] = times_plus<2>(odd_at_two, even_at_two);
  t[4] = times_plus<-2>(odd_at_two, even_at_two);
  t[5] = times_plus<-4>(odd_at_two, d[5] - d[3]);
}

// The integer filter transform leaves a factor of 4 out of its last row, to fit int16. This
// transform puts it back.
template <class V>
OCTAVO_INLINE void output_transform(const V (&t)[6], V (&y)[4]) {
  const V even_at_one = t[1] + t[2];
  const V odd_at_one = t[1] - t[2];
  const V even_at_two = t[3] + t[4];
  const V odd_at_two = t[3] - t[4];
  y[0] = t[0] + even_at_one + even_at_two;
  y[1] = times_plus<2>(odd_at_two, odd_at_one);
  y[2] = times_plus<4>(even_at_two, even_at_one);
  y[3] = times_plus<8>(odd_at_two, odd_at_one) + t[5] * (__is_same(V, F32) ? 1 : 4);
}

// Transforms down the columns and then along the rows, from read(row, column) to
// write(row, column, value).
template <class V, int kFrom, int kTo, class Read, class Write>
OCTAVO_INLINE void transform_tile(const Read& read, const Write& write) {
  const auto transform = [](const V(&in)[kFrom], V(&out)[kTo]) OCTAVO_FLAT {
    if constexpr (kFrom == kTo) {
      input_transform(in, out);
    } else {
      output_transform(in, out);
    }
  };
  V half[kFrom][kTo];
  V line[kFrom];
#pragma GCC unroll 6
  for (int c = 0; c < kFrom; ++c) {
#pragma GCC unroll 6
    for (int r = 0; r < kFrom; ++r) line[r] = read(r, c);
    transform(line, half[c]);
  }
#pragma GCC unroll 6
  for (int r = 0; r < kTo; ++r) {
    V out[kTo];
#pragma GCC unroll 6
    for (int c = 0; c < kFrom; ++c) line[c] = half[c][r];
    transform(line, out);
#pragma GCC unroll 6
    for (int c = 0; c < kTo; ++c) write(r, c, out[c]);
  }
}

// Transforms one vector of channels, which `read` loads, and stores it `at` bytes into a position.
template <class V, int kSize, class Read>
OCTAVO_INLINE void transform_pixels(const WinogradInputArgs& args, int64_t at, const Read& read) {
  std::byte* to = args.transformed + at;
  transform_tile<V, kSize, kSize>([&](int r, int c)
                                      OCTAVO_FLAT { return read(args.pixels[r * kSize + c]); },
                                  [&](int /*r*/, int /*c*/, V value) OCTAVO_FLAT {
                                    store(to, value);
                                    to += args.position_stride;
                                  });
}

template <int kSize>
void transform_floats(const WinogradInputArgs args) {
  for_each_vector(args.channels, [&](int64_t c, auto extent) {
    transform_pixels<F32, kSize>(args, c * kLaneBytes, [&](const std::byte* pixel) OCTAVO_FLAT {
      return load<F32>(pixel + c * kLaneBytes, extent);
    });
  });
}

inline void transform_uint8(const WinogradInputArgs args) {
  constexpr int64_t kInt16Lanes = kVectorBytes / 2;
  const auto transform = [&](int64_t c, int64_t count) OCTAVO_FLAT {
    transform_pixels<U16, 6>(args, 2 * c, [&](const std::byte* pixel) OCTAVO_FLAT {
      return bits_as<U16>(load_as_int16(pixel + c, count));
    });
  };
  int64_t c = 0;
  for (; c + kInt16Lanes <= args.channels; c += kInt16Lanes) transform(c, kInt16Lanes);
  if (c < args.channels) transform(c, args.channels - c);
}

inline void winograd_input(const WinogradInputArgs& args) {
  if (args.dot == Dot::kInt16) return transform_uint8(args);
  args.m == 4 ? transform_floats<6>(args) : transform_floats<4>(args);
}

// An integer result is 576 = 9 * 64 times the true sum, modulo 2^32. Multiplying by the modular
// inverse of 9 and shifting by 6 recovers the sum.
OCTAVO_INLINE U32 true_sum(U32 scaled) {
  constexpr uint32_t kInverseOfNine = 0x38e38e39;
  return bits_as<U32>(bits_as<I32>(scaled * kInverseOfNine) >> 6);
}
OCTAVO_INLINE F32 true_sum(F32 sum) { return sum; }

template <class V, int kM>
void transform_products(const WinogradOutputArgs args) {
  for (int64_t at = 0; at < args.channels * kLaneBytes; at += kVectorBytes) {
    const auto bias = load<V>(args.bias + at);
    transform_tile<V, kM + 2, kM>(
        [&](int r, int c) OCTAVO_FLAT {
          return load<V>(args.transformed + (r * (kM + 2) + c) * args.position_stride + at);
        },
        [&](int r, int c, V value) OCTAVO_FLAT {
          store(args.accumulators + r * args.row_stride + c * args.pixel_stride + at,
                true_sum(value) + bias);
        });
  }
}

inline void winograd_output(const WinogradOutputArgs& args) {
  if (args.dot == Dot::kInt16) return transform_products<U32, 4>(args);
  args.m == 4 ? transform_products<F32, 4>(args) : transform_products<F32, 2>(args);
}

}  // namespace
}  // namespace octavo::kernels

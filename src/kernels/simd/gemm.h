// A tile of sums stays in registers while its rows' inputs are broadcast against a panel.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/dot.h"

namespace octavo::kernels {
namespace {

// Draws the upcoming memory into the cache, a line at a time.
struct Lookahead {
  const std::byte* at;
  int64_t step;

  OCTAVO_INLINE void request() {
    __builtin_prefetch(at, 0, 2);
    at += step;
  }
};

// What follows from the result is worked out here. The compiler would do that once ahead of all the
// tiles, keep it in vector registers, and send the weights to the stack.
template <class T>
OCTAVO_INLINE T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

template <int kRows, int kVectors, class Body>
OCTAVO_INLINE void for_each_sum(const Body& body) {
#pragma GCC unroll 8
  for (int64_t r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) body(r, v);
  }
}

// Calls body(row, vector, inputs, weights) for the lane `at` bytes into each row.
template <class Vector, int kRows, int kVectors, class Body>
OCTAVO_INLINE void for_each_product(const std::byte* const (&rows)[kRows], int64_t at,
                                    const std::byte* panel, const Body& body) {
  using Lane = decltype(+Vector{}[0]);
  Vector weights[kVectors];
#pragma GCC unroll 4
  for (int64_t v = 0; v < kVectors; ++v) weights[v] = load<Vector>(panel + v * kVectorBytes);
  for_each_sum<kRows, kVectors>([&](int64_t r, int64_t v) OCTAVO_FLAT {
    body(r, v, splat(load<Lane>(rows[r] + at)), weights[v]);
  });
}

OCTAVO_INLINE I32 bounded(I32 sum, const Bounds& /*bounds*/) { return sum; }
OCTAVO_INLINE F32 bounded(F32 sum, const Bounds& bounds) {
  return clamp(sum, splat(bounds.low), splat(bounds.high));
}

template <class D>
struct PlainTile {
  static constexpr int rows(int vectors) { return D::tile_rows(vectors); }
  static int64_t requests(const GemmArgs& /*args*/, int64_t lanes) { return lanes; }

  template <int kRows, int kVectors>
  static OCTAVO_INLINE void multiply(const GemmArgs& args, const std::byte* const (&rows)[kRows],
                                     const std::byte* initial, std::byte* out, Lookahead& ahead) {
    using Vector = typename D::Vector;
    Vector sums[kRows][kVectors];
    const int64_t initial_stride = opaque(args.initial_stride);
    for_each_sum<kRows, kVectors>([&](int64_t r, int64_t v) OCTAVO_FLAT {
      sums[r][v] = load<Vector>(initial + r * initial_stride + v * kVectorBytes);
    });
    const auto add = [&](int64_t r, int64_t v, Vector x, Vector w)
                         OCTAVO_FLAT { sums[r][v] = D::add(sums[r][v], x, w); };
    const std::byte* panel = args.panel;
    const Run* run = args.runs;
    do {
      int64_t at = run->offset;
      const int64_t end = at + run->lanes * kLaneBytes;
      do {
        ahead.request();
        for_each_product<Vector, kRows, kVectors>(rows, at, panel, add);
        panel += kVectors * kVectorBytes;
      } while ((at += kLaneBytes) != end);
    } while (++run != args.runs + args.run_count);
    const int64_t stride = opaque(args.sums_stride);
    const Bounds bounds = *opaque(&args.bounds);
    for_each_sum<kRows, kVectors>([&](int64_t r, int64_t v) OCTAVO_FLAT {
      store(out + r * stride + v * kVectorBytes, bounded(sums[r][v], bounds));
    });
  }
};

template <int kRows, int kVectors>
OCTAVO_INLINE void add_words(const U16 (&words)[kRows][kVectors], const std::byte* before,
                             int64_t before_stride, std::byte* out, int64_t stride) {
  for_each_sum<kRows, kVectors>([&](int64_t r, int64_t v) OCTAVO_FLAT {
    store(out + r * stride + v * kVectorBytes,
          load<U32>(before + r * before_stride + v * kVectorBytes) +
              bits_as<U32>(word_sums(words[r][v])));
  });
}

// The registers hold a block's 16-bit sums, and the 32-bit ones stay in memory.
struct SpanTile {
  static constexpr int rows(int vectors) { return full_tile_rows(vectors); }
  static int64_t requests(const GemmArgs& args, int64_t lanes) {
    return (lanes + args.span - 1) >> __builtin_ctzll(args.span);
  }

  template <int kRows, int kVectors>
  static OCTAVO_INLINE void multiply(const GemmArgs& args, const std::byte* const (&rows)[kRows],
                                     const std::byte* before, std::byte* out, Lookahead& ahead) {
    constexpr int64_t kPanelLane = kVectors * kVectorBytes;
    int64_t before_stride = args.initial_stride;
    const std::byte* panel = args.panel;
    U16 words[kRows][kVectors];
    const auto start = [&](int64_t r, int64_t v, I32 x, I32 w) OCTAVO_FLAT {
      words[r][v] = pinned(pair_products(x, w) + load<U16>(panel + v * kVectorBytes));
    };
    const auto add = [&](int64_t r, int64_t v, I32 x, I32 w) OCTAVO_FLAT {
      words[r][v] = accumulate(words[r][v], pair_products(x, w));
    };
    const Run* run = args.runs;
    do {
      int64_t at = run->offset;
      const int64_t end = at + run->lanes * kLaneBytes;
      do {
        const int64_t stop = least(at + args.span * kLaneBytes, end);
        ahead.request();
        for_each_product<I32, kRows, kVectors>(rows, at, panel + kPanelLane, start);
        panel += 2 * kPanelLane;
        for (; (at += kLaneBytes) != stop; panel += kPanelLane)
          for_each_product<I32, kRows, kVectors>(rows, at, panel, add);
        add_words(words, before, before_stride, out, args.sums_stride);
        before = out;
        before_stride = args.sums_stride;
      } while (at != end);
    } while (++run != args.runs + args.run_count);
  }
};

// Multiplies `count` tiles of `height` rows each, from `first_row` on. Each height is a function of
// its own, so that it has all the registers and tests/kernels/spills.cmake finds it by name.
template <class Tile, int kRows, int kVectors>
__attribute__((noinline)) void gemm_tiles(const GemmArgs& shared, int64_t height, int64_t first_row,
                                          int64_t count, Lookahead& shared_ahead) {
  if constexpr (kRows > 1) {
    if (height < kRows)
      return gemm_tiles<Tile, kRows - 1, kVectors>(shared, height, first_row, count, shared_ahead);
  }
  const GemmArgs args = shared;  // Stores through std::byte cannot alias a local.
  Lookahead ahead = shared_ahead;
  for (int64_t row = first_row; row < first_row + count * kRows; row += kRows) {
    const std::byte* rows[kRows];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) rows[r] = args.rows[row + r];
    Tile::template multiply<kRows, kVectors>(args, rows, args.initial + row * args.initial_stride,
                                             args.sums + row * args.sums_stride, ahead);
  }
  shared_ahead = ahead;
}

template <class Tile, int kVectors = kPanelVectors>
void gemm_panel(const GemmArgs& args) {
  if constexpr (kVectors > 1) {
    if (args.columns < int64_t{kVectors} * kLanes) return gemm_panel<Tile, kVectors - 1>(args);
  }
  constexpr int kRows = Tile::rows(kVectors);
  const int64_t tiles = (args.row_count + kRows - 1) / kRows;
  Lookahead ahead{args.panel, 0};
  if (args.upcoming_bytes > 0) {
    int64_t requests = 0;
    for (int64_t i = 0; i < args.run_count; ++i)
      requests += tiles * Tile::requests(args, args.runs[i].lanes);
    // Spreading the requests evenly lets memory work for the whole of the call.
    ahead = {args.upcoming, least(64, (args.upcoming_bytes + requests - 1) / requests)};
  }
  // The last two tiles share their rows, since a very short one cannot keep the multipliers busy.
  const int64_t full = args.row_count % kRows == 0 ? tiles : tiles - least(tiles, 2);
  if (full > 0) gemm_tiles<Tile, kRows, kVectors>(args, kRows, 0, full, ahead);
  for (int64_t row = full * kRows, left = tiles - full; left > 0; --left) {
    const int64_t height = (args.row_count - row + left - 1) >> (left - 1);
    gemm_tiles<Tile, kRows, kVectors>(args, height, row, 1, ahead);
    row += height;
  }
}

inline void gemm(const GemmArgs& args) {
  if (args.dot == Dot::kFloat) return gemm_panel<PlainTile<FloatDot>>(args);
  if (args.dot == Dot::kWords) return gemm_panel<PlainTile<WordDot>>(args);
  if constexpr (kGainsFromHeadroom) {
    if (args.dot == Dot::kBytesHeadroom)
      return args.span > 1 ? gemm_panel<SpanTile>(args) : gemm_panel<PlainTile<HeadroomDot>>(args);
  }
  gemm_panel<PlainTile<ByteDot>>(args);
}

}  // namespace
}  // namespace octavo::kernels

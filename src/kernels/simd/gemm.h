// The broadcast GEMM microkernel. A tile of accumulators, with one output column in each SIMD lane,
// stays in registers. A panel is the packed weights of those columns, and a K group is the one, two
// or four successive values along K that fill a lane. For each K group, the kernel loads the
// panel's weights as vectors, broadcasts each row's inputs to all lanes, and accumulates products.
#pragma once

#include "kernels/args/gemm.h"
#include "kernels/simd/dot.h"
#include "kernels/simd/epilogue.h"

namespace octavo::kernels {
namespace {

// Prefetches GemmBlock::prefetch, at most one cache line for each K group of each tile. A tile of
// up to three rows is usually the only one, so it asks for as many lines as it reads of the panel.
struct Prefetcher {
  const std::byte* at;
  int64_t stride;

  static constexpr int64_t lines(int64_t rows, int64_t vectors) {
    return rows <= 3 ? (vectors * kVectorBytes + 63) / 64 : 1;
  }

  template <int kRows, int kVectors>
  OCTAVO_INLINE void request() {
    constexpr int64_t kLines = lines(kRows, kVectors);
#pragma GCC unroll 4
    for (int64_t line = 0; line < kLines; ++line, at += stride) __builtin_prefetch(at, 0, 2);
  }
};

template <int kRows, int kVectors, class Body>
OCTAVO_INLINE void for_each_accumulator(const Body& body) {
#pragma GCC unroll 8
  for (int64_t r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) body(r, v);
  }
}

// Calls body(row, vector, inputs, weights) for the K group `at` bytes into each row.
template <class Vector, int kRows, int kVectors, class Body>
OCTAVO_INLINE void for_each_product(const std::byte* const (&rows)[kRows], int64_t at,
                                    const std::byte* panel, const Body& body) {
  using Lane = decltype(+Vector{}[0]);
  Vector weights[kVectors];
#pragma GCC unroll 4
  for (int64_t v = 0; v < kVectors; ++v) weights[v] = load<Vector>(panel + v * kVectorBytes);
  for_each_accumulator<kRows, kVectors>([&](int64_t r, int64_t v) OCTAVO_FLAT {
    body(r, v, splat(load<Lane>(rows[r] + at)), weights[v]);
  });
}

OCTAVO_INLINE I32 bounded(I32 acc, const Bounds& /*bounds*/) { return acc; }
OCTAVO_INLINE F32 bounded(F32 acc, const Bounds& bounds) {
  return clamp(acc, splat(bounds.low), splat(bounds.high));
}

// Calls body(row, vector, address) for a tile in memory. One running pointer leaves more registers
// for the products' loop than an address for each row would.
template <int kRows, int kVectors, class Byte, class Body>
OCTAVO_INLINE void for_each_address(Byte* tile, int64_t stride, const Body& body) {
  for_each_accumulator<kRows, kVectors>([&](int64_t r, int64_t v) OCTAVO_FLAT {
    if (r > 0 && v == 0) tile = opaque(tile + stride);
    body(r, v, tile + v * kVectorBytes);
  });
}

// Applies GemmBlock::epilogue to a tile, and moves the requantizer on to the next.
template <int kRows, int kVectors>
OCTAVO_INLINE void requantize_tile(const I32 (&acc)[kRows][kVectors], Requantizer<>& requantizer) {
  // Converting first ends the accumulators' lives, so that the compiler never spills those.
  F32 values[kRows][kVectors];
  for_each_accumulator<kRows, kVectors>(
      [&](int64_t r, int64_t v) OCTAVO_FLAT { values[r][v] = pinned(to_float(acc[r][v])); });
  const auto at = [&](int64_t r, int64_t v) OCTAVO_FLAT { return values[min(r, kRows - 1)][v]; };
  if constexpr (kVectors == 4) {
    requantizer.select_columns(FourAcross{});
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      requantizer.apply(values[r], FourAcross{});
      requantizer.advance(1, 0);
    }
  } else if constexpr (kVectors == 2) {
    requantizer.select_columns(TwoByTwo{});
#pragma GCC unroll 4
    for (int r = 0; r < kRows; r += 2) {
      requantizer.apply({at(r, 0), at(r, 1), at(r + 1, 0), at(r + 1, 1)}, TwoByTwo{r + 1 < kRows});
      requantizer.advance(min(2, kRows - r), 0);
    }
  } else {
#pragma GCC unroll 2
    for (int r = 0; r < kRows; r += 4) {
#pragma GCC unroll 3
      for (int64_t v = 0; v < kVectors; ++v) {
        const FourDown<Whole> four{0, kRows - 1 - r, v * kLanes};
        requantizer.select_columns(four);
        requantizer.apply({at(r, v), at(r + 1, v), at(r + 2, v), at(r + 3, v)}, four);
      }
      requantizer.advance(min(4, kRows - r), 0);
    }
  }
}

// A tile whose registers hold the 32-bit accumulators themselves.
template <class D>
struct PlainTile {
  using Vector = typename D::Vector;
  // Only the products that layers usually take get the code for GemmBlock::epilogue.
  static constexpr bool kRequantizes =
      __is_same(D, Int8Dot) ? kHasInt8Dot : __is_same(Vector, I32) && kGainsFromHeadroom;
  static constexpr int rows(int vectors) { return D::tile_rows(vectors); }

  template <int kRows, int kVectors>
  static OCTAVO_INLINE void multiply(const GemmBlock& args, int64_t /*int16_depth*/,
                                     const std::byte* const (&rows)[kRows], const std::byte* bias,
                                     Vector (&acc)[kRows][kVectors], Prefetcher& prefetcher) {
    for_each_address<kRows, kVectors>(bias, args.bias_stride,
                                      [&](int64_t r, int64_t v, const std::byte* from)
                                          OCTAVO_FLAT { acc[r][v] = load<Vector>(from); });
    const auto add = [&](int64_t r, int64_t v, Vector x, Vector w)
                         OCTAVO_FLAT { acc[r][v] = D::add(acc[r][v], x, w); };
    const std::byte* panel = args.panel;
    const KSegment* segment = args.segments;
    do {
      int64_t at = segment->offset;
      const int64_t end = at + segment->k_groups * kLaneBytes;
      do {
        prefetcher.request<kRows, kVectors>();
        for_each_product<Vector, kRows, kVectors>(rows, at, panel, add);
        panel += kVectors * kVectorBytes;
      } while ((at += kLaneBytes) != end);
    } while (++segment != args.segments + args.segment_count);
  }
};

// A tile whose registers hold int16 accumulators. After each `int16_depth` K groups, they are
// widened and added to the int32 accumulators, which wait on the stack.
struct Int16Tile {
  using Vector = I32;
  static constexpr bool kRequantizes = true;
  static constexpr int rows(int vectors) { return full_tile_rows(vectors); }

  template <int kRows, int kVectors>
  static OCTAVO_INLINE void multiply(const GemmBlock& args, int64_t int16_depth,
                                     const std::byte* const (&rows)[kRows], const std::byte* bias,
                                     I32 (&acc)[kRows][kVectors], Prefetcher& prefetcher) {
    constexpr int64_t kPanelGroupBytes = kVectors * kVectorBytes;
    const std::byte* panel = args.panel;
    const std::byte* previous = bias;
    int64_t previous_stride = args.bias_stride;
    I32 wide[kRows][kVectors];
    U16 narrow[kRows][kVectors];
    const auto start = [&](int64_t r, int64_t v, I32 x, I32 w) OCTAVO_FLAT {
      narrow[r][v] = pinned(pair_products(x, w) + load<U16>(panel + v * kVectorBytes));
    };
    const auto add = [&](int64_t r, int64_t v, I32 x, I32 w) OCTAVO_FLAT {
      narrow[r][v] = accumulate(narrow[r][v], pair_products(x, w));
    };
    const auto widen_into = [&](I32(&sums)[kRows][kVectors]) OCTAVO_FLAT {
      for_each_address<kRows, kVectors>(
          previous, previous_stride, [&](int64_t r, int64_t v, const std::byte* from) OCTAVO_FLAT {
            sums[r][v] = bits_as<I32>(load<U32>(from) + bits_as<U32>(int16_sums(narrow[r][v])));
          });
    };
    const KSegment* segment = args.segments;
    int64_t at = segment->offset;
    int64_t end = at + segment->k_groups * kLaneBytes;
    while (true) {
      const int64_t block_end = min(at + int16_depth * kLaneBytes, end);
      prefetcher.request<kRows, kVectors>();
      for_each_product<I32, kRows, kVectors>(rows, at, panel + kPanelGroupBytes, start);
      panel += 2 * kPanelGroupBytes;
      for (; (at += kLaneBytes) != block_end; panel += kPanelGroupBytes) {
        prefetcher.request<kRows, kVectors>();
        for_each_product<I32, kRows, kVectors>(rows, at, panel, add);
      }
      if (at == end) {
        if (++segment == args.segments + args.segment_count) break;
        at = segment->offset;
        end = at + segment->k_groups * kLaneBytes;
      }
      widen_into(wide);
      previous = reinterpret_cast<const std::byte*>(wide);
      previous_stride = kPanelGroupBytes;
    }
    widen_into(acc);
  }
};

// The heights of tiles that are not full. Leaving out 5 to 7 of 8 rows saves half of the code.
constexpr int next_height(int rows) { return rows == 8 ? 4 : rows - 1; }

// Multiplies `count` tiles of `height` rows each, from `first_row` on. Each height is a function of
// its own, so that it has all the registers and tests/kernels/spills.cmake finds it by name.
template <class Tile, int kRows, int kVectors>
__attribute__((noinline)) void gemm_tiles(const BroadcastGemmArgs& shared, int64_t height,
                                          int64_t first_row, int64_t count,
                                          Prefetcher& shared_prefetcher) {
  if constexpr (kRows > 1) {
    if (height < kRows)
      return gemm_tiles<Tile, next_height(kRows), kVectors>(shared, height, first_row, count,
                                                            shared_prefetcher);
  }
  using Vector = typename Tile::Vector;
  const GemmBlock args = shared.block;  // Stores through std::byte cannot alias a local.
  const int64_t int16_depth = shared.int16_depth;
  Prefetcher prefetcher = shared_prefetcher;
  static constexpr EpilogueArgs kNone{};
  Requantizer<> requantizer(args.epilogue != nullptr ? *args.epilogue : kNone);
  if (args.epilogue != nullptr) requantizer.advance(first_row, args.first_column);
  for (int64_t row = first_row; row < first_row + count * kRows; row += kRows) {
    const std::byte* rows[kRows];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) rows[r] = args.rows[row + r];
    Vector acc[kRows][kVectors];
    Tile::multiply(args, int16_depth, rows, args.bias + row * args.bias_stride, acc, prefetcher);
    if constexpr (Tile::kRequantizes) {
      if (opaque(args.epilogue) != nullptr) {
        requantize_tile(acc, requantizer);
        continue;
      }
    }
    const Bounds bounds = *opaque(&shared.block.bounds);
    for_each_address<kRows, kVectors>(args.accumulators + row * args.accumulator_stride,
                                      args.accumulator_stride,
                                      [&](int64_t r, int64_t v, std::byte* to)
                                          OCTAVO_FLAT { store(to, bounded(acc[r][v], bounds)); });
  }
  shared_prefetcher = prefetcher;
}

template <class Tile, int kVectors = kPanelVectors>
void gemm_panel(const BroadcastGemmArgs& args) {
  const GemmBlock& block = args.block;
  if constexpr (kVectors > 1) {
    if (block.columns < int64_t{kVectors} * kLanes) return gemm_panel<Tile, kVectors - 1>(args);
  }
  constexpr int kRows = Tile::rows(kVectors);
  const int64_t tiles = (block.row_count + kRows - 1) / kRows;
  Prefetcher prefetcher{block.panel, 0};
  if (block.prefetch_bytes > 0) {
    int64_t k_groups = 0;
    for (int64_t i = 0; i < block.segment_count; ++i) k_groups += block.segments[i].k_groups;
    const auto requests =
        static_cast<float>(tiles * k_groups * Prefetcher::lines(block.row_count, kVectors));
    // Spreading the requests evenly lets memory work for the whole of the call.
    prefetcher = {
        block.prefetch,
        min(64, 1 + static_cast<int64_t>(static_cast<float>(block.prefetch_bytes) / requests))};
  }
  // The last two tiles split their rows evenly: a very short one cannot keep the multipliers busy.
  // Where full tiles have eight rows, only the remainder is split, into tiles of at most four.
  const int64_t full =
      kRows == 8 || block.row_count % kRows == 0 ? block.row_count / kRows : tiles - min(tiles, 2);
  if (full > 0) gemm_tiles<Tile, kRows, kVectors>(args, kRows, 0, full, prefetcher);
  int64_t row = full * kRows;
  constexpr int kShort = kRows == 8 ? next_height(kRows) : kRows;
  for (int64_t left = (block.row_count - row + kShort - 1) / kShort; left > 0; --left) {
    const int64_t height = (block.row_count - row + left - 1) >> (left - 1);
    gemm_tiles<Tile, kRows, kVectors>(args, height, row, 1, prefetcher);
    row += height;
  }
}

// One row times several panels. A single panel has too few accumulators to hide the latency of a
// multiply-add, and one stream of weights cannot keep memory busy. Each sum keeps its order, so the
// results do not depend on the batch.
template <class D>
void gemv_panels(const GemmBlock& args) {
  using Vector = typename D::Vector;
  using Lane = decltype(+Vector{}[0]);
  constexpr int kPanels = kJoinedColumns / (kPanelVectors * kLanes);
  const auto at = [](int64_t p, int64_t v) { return (p * kPanelVectors + v) * kVectorBytes; };
  Vector acc[kPanels][kPanelVectors];
  for_each_accumulator<kPanels, kPanelVectors>(
      [&](int64_t p, int64_t v) OCTAVO_FLAT { acc[p][v] = load<Vector>(args.bias + at(p, v)); });
  const std::byte* panel = args.panel;
  const int64_t stride = args.panel_stride;
  const int64_t lookahead = args.prefetch_bytes > 0 ? args.prefetch - args.panel : 0;
  for (int64_t s = 0; s < args.segment_count; ++s) {
    const std::byte* input = args.rows[0] + args.segments[s].offset;
    for (int64_t k = 0; k < args.segments[s].k_groups; ++k, panel += at(1, 0)) {
      const auto add = [&]<class With>(With /*dot*/, Lane x) OCTAVO_FLAT {
        for_each_accumulator<kPanels, kPanelVectors>([&](int64_t p, int64_t v) OCTAVO_FLAT {
          if (v == 0) __builtin_prefetch(panel + p * stride + lookahead, 0, 2);
          acc[p][v] = With::add(acc[p][v], splat(x), load<Vector>(panel + p * stride + at(0, v)));
        });
      };
      const auto x = load<Lane>(input + k * kLaneBytes);
      if constexpr (__is_same(D, Int8Dot) && kHasPairProducts && !kHasInt8Dot) {
        // Inputs up to 128 need no headroom. So the top bits go apart, and are often all zero.
        constexpr Lane kLowBits = 0x7f7f7f7f;
        add(HeadroomDot{}, x & kLowBits);
        if ((x & ~kLowBits) != 0) add(HeadroomDot{}, x & ~kLowBits);
      } else {
        add(D{}, x);
      }
    }
  }
  for_each_accumulator<kPanels, kPanelVectors>([&](int64_t p, int64_t v) OCTAVO_FLAT {
    store(args.accumulators + at(p, v), bounded(acc[p][v], args.bounds));
  });
}

template <class D>
OCTAVO_INLINE void plain_gemm(const BroadcastGemmArgs& args) {
  if constexpr (kPanelVectors * kLanes < kJoinedColumns) {
    if (args.block.panel_stride != 0) return gemv_panels<D>(args.block);
  }
  gemm_panel<PlainTile<D>>(args);
}

inline void broadcast_gemm(const BroadcastGemmArgs& args) {
  if (args.dot == Dot::kFloat) return plain_gemm<FloatDot>(args);
  if (args.dot == Dot::kInt16) return gemm_panel<PlainTile<Int16Dot>>(args);
  if constexpr (kGainsFromHeadroom) {
    if (args.dot == Dot::kInt8Headroom)
      return args.int16_depth > 1 ? gemm_panel<Int16Tile>(args) : plain_gemm<HeadroomDot>(args);
  }
  plain_gemm<Int8Dot>(args);
}

}  // namespace
}  // namespace octavo::kernels

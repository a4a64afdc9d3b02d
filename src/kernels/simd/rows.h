// Reductions along a row of `count` floats, and the softmax and normalization that are made of
// them. kernels/kernels.h and args/reduce.h state the contracts. An `extent` says which lanes of a
// vector are valid: all of them (Whole), or only the first few at the end of a row (Part).
// within(extent, a, b) is `a` in the valid lanes and `b` in the others.
#pragma once

#include "kernels/args/reduce.h"
#include "kernels/simd/math.h"

namespace octavo::kernels {
namespace {

// Sums a row, where term(i, extent) gives the vector of terms from element i on. Element i goes to
// partial sum i mod 16 whatever the width of a vector, and the partial sums are added in a fixed
// order, so every CPU rounds alike.
template <class Term>
OCTAVO_INLINE float add_up(int64_t count, const Term& term) {
  constexpr int kVectors = kMaxLanes / kLanes;
  F32 partial[kVectors] = {};
  int64_t i = 0;
  for (; i + kMaxLanes <= count; i += kMaxLanes) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) partial[v] += term(i + v * kLanes, Whole{});
  }
#pragma GCC unroll 4
  for (int64_t v = 0; v < kVectors; ++v, i += kLanes) {
    if (i + kLanes <= count) {
      partial[v] += term(i, Whole{});
    } else if (i < count) {
      partial[v] += within(Part{count - i}, term(i, Part{count - i}), F32{});
    }
  }
  using Four = float __attribute__((vector_size(16)));
  Four quarters[4];
  __builtin_memcpy(quarters, partial, sizeof(quarters));
  const Four four = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
  return (four[0] + four[2]) + (four[1] + four[3]);
}

OCTAVO_INLINE float max_lane(F32 vector) {
  using Four = float __attribute__((vector_size(16)));
  Four quarters[kLanes / 4];
  __builtin_memcpy(quarters, &vector, sizeof(quarters));
  Four four = quarters[0];
  for (const Four other : quarters) four = other > four ? other : four;
  const float first = four[0] > four[2] ? four[0] : four[2];
  const float second = four[1] > four[3] ? four[1] : four[3];
  return first > second ? first : second;
}

OCTAVO_INLINE float sum(const float* x, int64_t count) {
  return add_up(count, [=](int64_t i, auto extent) { return load<F32>(x + i, extent); });
}

inline Extremes extremes(const float* x, int64_t count) {
  F32 low = splat(x[0]);
  F32 high = low;
  I32 finite = splat(int32_t{-1});
  for_each_vector(count, [&](int64_t i, auto extent) {
    const F32 value = within(extent, load<F32>(x + i, extent), splat(x[0]));
    low = min(low, value);
    high = max(high, value);
    finite &= magnitude(value) < kInfinity;
  });
  return {-max_lane(-low), max_lane(high), max_lane(to_float(finite)) < 0};
}

// Sums of magnitudes are NaN only if a term is. Four of them hide the latency of the additions.
inline bool has_nan(const float* x, int64_t count) {
  F32 totals[4] = {};
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    totals[0] += magnitude(load<F32>(x + i));
    totals[1] += magnitude(load<F32>(x + i + kLanes));
    totals[2] += magnitude(load<F32>(x + i + 2 * kLanes));
    totals[3] += magnitude(load<F32>(x + i + 3 * kLanes));
  }
  for_each_vector(count - i, [&](int64_t k, auto extent) {
    totals[0] += magnitude(within(extent, load<F32>(x + i + k, extent), splat(0.0F)));
  });
  const F32 total = totals[0] + totals[1] + totals[2] + totals[3];
  return max_lane(to_float(total <= kInfinity)) == 0;
}

inline void column_extremes(const float* x, int64_t rows, int64_t columns, float* lows,
                            float* highs) {
  constexpr int64_t kRows = 8;
  for (int64_t first = 0; first < rows; first += kRows) {
    const float* block[kRows];
    for (int64_t r = 0; r < kRows; ++r) block[r] = x + min(first + r, rows - 1) * columns;
    for_each_vector(columns, [&](int64_t c, auto extent) {
      F32 low = load<F32>(lows + c, extent);
      F32 high = load<F32>(highs + c, extent);
#pragma GCC unroll 8
      for (int64_t r = 0; r < kRows; ++r) {
        const auto value = load<F32>(block[r] + c, extent);
        low = min(value, low);
        high = max(value, high);
      }
      store(lows + c, low, extent);
      store(highs + c, high, extent);
    });
  }
}

// Returns the index of the first value outside [low, high], or `count`. All must be finite.
inline int64_t find_outside(const float* x, int64_t count, float low, float high) {
  int64_t i = 0;
  // Comparing across lanes is slow, so large blocks are skipped first, and then small ones.
  const auto skip = [&]<int kVectors>() OCTAVO_FLAT {
    for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
      F32 lowest = load<F32>(x + i);
      F32 highest = lowest;
#pragma GCC unroll 16
      for (int64_t v = 1; v < kVectors; ++v) {
        lowest = min(lowest, load<F32>(x + i + v * kLanes));
        highest = max(highest, load<F32>(x + i + v * kLanes));
      }
      if (max_lane(max(low - lowest, highest - high)) > 0) break;
    }
  };
  skip.template operator()<16>();
  skip.template operator()<2>();
  while (i < count && x[i] >= low && x[i] <= high) ++i;
  return i;
}

inline void softmax(const SoftmaxArgs& shared) {
  const SoftmaxArgs args = shared;
  F32 highest = splat(-kInfinity);
  for_each_vector(args.count, [&](int64_t i, auto extent) {
    F32 value = load<F32>(args.x + i, extent) * args.scale;
    if (args.bias != nullptr) value += load<F32>(args.bias + i, extent);
    if (args.mask != nullptr)
      value = load_bytes(args.mask + i, extent) != 0 ? splat(args.fill) : value;
    store(args.y + i, value, extent);
    highest = max(within(extent, value, highest), highest);
  });
  const float peak = max_lane(highest);
  const float total = add_up(args.count, [&](int64_t i, auto extent) {
    const F32 value = exponential(load<F32>(args.y + i, extent) - peak);
    store(args.y + i, value, extent);
    return value;
  });
  const float factor = 1.0F / total;
  for_each_vector(args.count, [&](int64_t i, auto extent) {
    store(args.y + i, load<F32>(args.y + i, extent) * factor, extent);
  });
}

// Finds each row's mean and 1 / sqrt(variance + epsilon), but does not apply them. Each stage takes
// all the rows, so that the CPU can overlap the reductions of short rows.
inline void standardize(const StandardizeArgs& shared) {
  const StandardizeArgs args = shared;
  const auto count = static_cast<float>(args.count);
  for (int64_t r = 0; r < args.rows; ++r)
    args.factors[r].offset = args.center ? sum(args.x + r * args.count, args.count) / count : 0.0F;
  for (int64_t r = 0; r < args.rows; ++r) {
    const float* row = args.x + r * args.count;
    const F32 mean = splat(args.factors[r].offset);
    args.factors[r].scale = add_up(args.count, [&](int64_t i, auto extent) {
      const F32 deviation = load<F32>(row + i, extent) - mean;
      return deviation * deviation;
    });
  }
  for (int64_t r = 0; r < args.rows; ++r)
    args.factors[r].scale = 1.0F / __builtin_sqrtf(args.factors[r].scale / count + args.epsilon);
}

}  // namespace
}  // namespace octavo::kernels

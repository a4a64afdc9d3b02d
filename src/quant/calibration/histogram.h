// A histogram of a tensor's values, in integer counts on a fixed logarithmic grid. Its size is
// bounded, and neither the order of the samples nor the threads can change it.
#pragma once

#include <array>
#include <bit>
#include <map>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "kernels/kernels.h"

namespace octavo {

// A bin's number is a float's sign, exponent and first five bits of mantissa. Each octave (a factor
// of 2) thus has 32 bins of equal width, which is 1.6% to 3.1% of the values in them.
inline constexpr int kBinShift = 18;
inline constexpr uint32_t kBinsPerOctave = 32;

inline uint32_t bin_of(float value) { return std::bit_cast<uint32_t>(value) >> kBinShift; }

// The values in a bin that are nearest to 0 and farthest from it.
inline float inner_edge(uint32_t bin) { return std::bit_cast<float>(bin << kBinShift); }
inline float outer_edge(uint32_t bin) { return std::bit_cast<float>(((bin + 1) << kBinShift) - 1); }

using BinCounts = std::map<uint32_t, uint64_t>;  // The count of each bin that is not empty.

class Histogram {
 public:
  Histogram() = default;
  Histogram(const BinCounts& counts, float low, float high);

  // `extremes` are those of `values`, which must be finite. Up to 2048 values are all counted. Of
  // more, at most 2048 are sampled at a fixed stride, and each counts `stride` times. The tails are
  // still exact: on each side of 0, every value that lies beyond the second most extreme sampled
  // one is counted once.
  void add(const kernels::Kernels& kernels, std::span<const float> values,
           kernels::Extremes extremes);
  void merge(const Histogram& other);

  // The extremes, widened to hold 0.
  float low() const { return low_; }
  float high() const { return high_; }

  BinCounts counts() const;

  // `count` values lie between `low` and `high`.
  struct Bin {
    double low = 0;
    double high = 0;
    double count = 0;

    double centre() const { return (low + high) / 2; }
  };

  // Returns the bins that are not empty, in rising order, with their edges cut to the extremes.
  std::vector<Bin> bins() const;

  // Returns the mean of the bins' centres, weighted by their counts, or 0 if nothing was added.
  double average() const;

 private:
  static constexpr uint32_t kOctaves = (1U << (32 - kBinShift)) / kBinsPerOctave;

  uint64_t& count(uint32_t bin);

  // Calls `visit` with each bin that is not empty and its count, in the order of the bins' numbers.
  void for_counts(FunctionRef<void(uint32_t bin, uint64_t count)> visit) const;

  // Where each octave's bins end in `counts_`. It is 0 for the many octaves that have no values.
  std::array<uint16_t, kOctaves> ends_{};
  std::vector<uint64_t> counts_;
  float low_ = 0;
  float high_ = 0;
};

}  // namespace octavo

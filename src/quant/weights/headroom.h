// Rounds a row of weights (those that share one scale) to int8 within the headroom bounds, which
// let the GEMM kernel accumulate in int16. They limit the sum of each pair of adjacent weights, and
// the L1 norm of the weights of each int16 accumulator (kernels/gemm/headroom.h).
#pragma once

#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "kernels/gemm/headroom.h"
#include "quant/weights/weights.h"
#include "runtime/cpu/conv/geometry.h"

namespace octavo {

// Returns the layer as the engine sees it, without its spatial axes.
ConvGeometry integer_geometry(const WeightedLayer& layer);

// The accumulation depth (`int16_depth`) is how many pairs of products an int16 accumulator sums.
// Returns the greatest that the layer can use: 8 if a group's input channels are a multiple of 4,
// and else 1. It is 0 for a depthwise layer, which needs no headroom.
int max_accumulation_depth(const WeightedLayer& layer);

class Headroom {
 public:
  // An accumulation depth of 0 leaves only the bounds of int8. It is limited to
  // max_accumulation_depth().
  Headroom(const WeightedLayer& layer, int int16_depth);

  // Returns the scale with the least estimated squared error of rounding and clipping. It may be up
  // to 25% below the smallest scale that meets all bounds, so round() may shrink the largest
  // weights.
  double best_scale(std::span<const float> row) const;

  // Rounds row / scale to nearest, and then shrinks weights greedily until all bounds hold.
  void round(std::span<const float> row, float scale, std::span<int8_t> integers) const;

  // Returns the integer nearest to `value` that row[index] can take with the row kept in bounds.
  int8_t nearest(float value, std::span<const int8_t> row, int64_t index) const {
    int low = -max_weight_;
    int high = max_weight_;
    for (const int64_t first : {index - 1, index}) {
      if (!starts_pair(first)) continue;
      const int other = row[first == index ? index + 1 : first];
      low = std::max(low, -kernels::kHeadroom - other);
      high = std::min(high, kernels::kHeadroom - other);
    }
    const int wanted = rounded(value, low, high);
    if (groups_.empty() || std::abs(wanted) <= std::abs(row[index]))
      return static_cast<int8_t>(wanted);
    const int room = kernels::kMaxAccumulatorNorm - l1_norm(groups_[group_of_[index]], row) +
                     std::abs(row[index]);
    return static_cast<int8_t>(std::clamp(wanted, -room, room));
  }

 private:
  // Adding and subtracting 1.5 * 2^23 rounds to an integer, with ties to even.
  static int rounded(float value, int low, int high) {
    return static_cast<int>(std::clamp(value, static_cast<float>(low), static_cast<float>(high)) +
                            0x1.8p23F - 0x1.8p23F);
  }

  static int l1_norm(std::span<const int64_t> indices, std::span<const int8_t> row) {
    int sum = 0;
    for (const int64_t index : indices) sum += std::abs(row[index]);
    return sum;
  }

  bool starts_pair(int64_t index) const {
    return pair_stride_ > 0 && index >= 0 && index + 1 < length_ &&
           (index & (pair_stride_ - 1)) == 0;
  }

  int max_weight_ = static_cast<int>(WeightGrid::spec().max());
  int64_t length_;
  int64_t pair_stride_ = 0;   // How far apart pairs start: 1 or 2, or 0 for none.
  std::vector<Ints> groups_;  // The indices of the weights of each int16 accumulator.
  Ints group_of_;             // For each weight, its entry in groups_.
};

}  // namespace octavo

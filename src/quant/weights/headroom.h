// The bounds on a row of weights that let kernels sum in 16 bits (kernels/pack.h).
#pragma once

#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "kernels/pack.h"
#include "quant/weighted_layer.h"

namespace octavo {

// The longest span that the layer's kernel can use; 0 if it needs no headroom.
int longest_span(const WeightedLayer& layer);

class Headroom {
 public:
  // A span of 0 leaves only the bounds of int8. One above longest_span() counts as that.
  Headroom(const WeightedLayer& layer, int span);

  // The scale with the least squared error. It clips the fullest few groups a little.
  double best_scale(std::span<const float> row) const;

  // The integers within the bounds that are nearest to row / scale.
  void round(std::span<const float> row, float scale, std::span<int8_t> integers) const;

  // The integer nearest to `steps` that row[place] can become, in a row that is within the bounds.
  int8_t nearest(float steps, std::span<const int8_t> row, int64_t place) const {
    int low = -kLargest;
    int high = kLargest;
    for (const int64_t first : {place - 1, place}) {
      if (!starts_pair(first)) continue;
      const int other = row[first == place ? place + 1 : first];
      low = std::max(low, -kernels::kHeadroom - other);
      high = std::min(high, kernels::kHeadroom - other);
    }
    const int wanted = rounded(steps, low, high);
    if (groups_.empty() || std::abs(wanted) <= std::abs(row[place]))
      return static_cast<int8_t>(wanted);
    const int room =
        kernels::kGroupMass - mass(groups_[group_of_[place]], row) + std::abs(row[place]);
    return static_cast<int8_t>(std::clamp(wanted, -room, room));
  }

 private:
  static constexpr int kLargest = 127;

  // Adding and taking away 1.5 * 2^23 rounds, halves to even.
  static int rounded(float steps, int low, int high) {
    return static_cast<int>(std::clamp(steps, static_cast<float>(low), static_cast<float>(high)) +
                            0x1.8p23F - 0x1.8p23F);
  }

  static int mass(std::span<const int64_t> places, std::span<const int8_t> row) {
    int sum = 0;
    for (const int64_t place : places) sum += std::abs(row[place]);
    return sum;
  }

  bool starts_pair(int64_t place) const {
    return pair_step_ > 0 && place >= 0 && place + 1 < length_ && (place & (pair_step_ - 1)) == 0;
  }

  int64_t length_;
  int64_t pair_step_ = 0;  // How far apart pairs start: 1 or 2, or 0 for none.
  std::vector<Ints> groups_;
  Ints group_of_;
};

}  // namespace octavo

#include "quant/weights/headroom.h"

#include <array>
#include <cmath>

namespace octavo {
namespace {

using kernels::kGroupMass;
using kernels::kHeadroom;

// What is clipped from one weight is partly made up for when the others are rounded.
constexpr double kClippingWeight = 0.5;

// At a scale below `scale`, some weights are clipped, for an error of cost * difference^2.
struct Bound {
  double scale;
  double cost;
};

}  // namespace

int longest_span(const WeightedLayer& layer) {
  if (layer.groups > 1 && layer.inputs == 1 && layer.outputs == 1) return 0;
  return layer.inputs % kernels::kLaneBytes == 0 ? kernels::kLongestSpan : 1;
}

Headroom::Headroom(const WeightedLayer& layer, int span)
    : length_(layer.channels() * layer.depth() / layer.rows()) {
  span = std::min(span, longest_span(layer));
  // Kernels pair weights from the start of each tap or of each row of taps, so with an odd number
  // of channels any two neighbours may meet.
  if (span > 0) pair_step_ = layer.inputs % 2 == 0 ? 2 : 1;
  if (span < 2) return;
  const int64_t per_tap = kernels::headroom_group(layer.inputs - 1, span) + 1;
  groups_.resize(length_ / layer.inputs * per_tap);
  for (int64_t k = 0; k < length_; ++k) {
    group_of_.push_back(k / layer.inputs * per_tap +
                        kernels::headroom_group(k % layer.inputs, span));
    groups_[group_of_.back()].push_back(k);
  }
}

double Headroom::best_scale(std::span<const float> row) const {
  constexpr double kDeepestCut = 0.75;
  std::vector<Bound> bounds;
  double widest = 0;
  const auto bound = [&](double sum, double limit, double members) {
    if (sum <= kDeepestCut * widest * limit) return;
    widest = std::max(widest, sum / limit);
    bounds.push_back({sum / limit, kClippingWeight * limit * limit / members});
  };
  for (const Ints& group : groups_) {
    double sum = 0;
    for (const int64_t k : group) sum += std::fabs(row[k]);
    bound(sum, kGroupMass, static_cast<double>(group.size()));
  }
  for (int64_t k = 0; k < length_; ++k) {
    if (starts_pair(k)) bound(std::fabs(double{row[k]} + row[k + 1]), kHeadroom, 2);
    bound(std::fabs(row[k]), kLargest, 1);
  }
  // The error is a sum of parabolas, one for rounding and one for each bound that is passed.
  std::ranges::stable_sort(bounds, std::greater(), &Bound::scale);
  double pull = 0;
  double stiffness = static_cast<double>(length_) / 12;
  for (const auto [scale, cost] : bounds) {
    if (scale <= pull / stiffness) break;
    pull += cost * scale;
    stiffness += cost;
  }
  return std::max(pull / stiffness, kDeepestCut * widest);
}

void Headroom::round(std::span<const float> row, float scale, std::span<int8_t> integers) const {
  for (int64_t k = 0; k < length_; ++k)
    integers[k] = static_cast<int8_t>(rounded(row[k] / scale, -kLargest, kLargest));
  // Takes steps towards zero, each where it does the least harm.
  const auto shrink = [&](std::span<const int64_t> places, int excess) {
    for (; excess > 0; --excess) {
      const int64_t k = *std::ranges::max_element(places, {}, [&](int64_t place) {
        const auto size = static_cast<float>(std::abs(integers[place]));
        return size == 0 ? -INFINITY : size - std::fabs(row[place] / scale);
      });
      integers[k] = static_cast<int8_t>(integers[k] + (integers[k] > 0 ? -1 : 1));
    }
  };
  for (int64_t k = 0; pair_step_ > 0 && k + 1 < length_; k += pair_step_)
    shrink(std::array{k, k + 1}, std::abs(integers[k] + integers[k + 1]) - kHeadroom);
  for (const Ints& group : groups_) shrink(group, mass(group, integers) - kGroupMass);
}

}  // namespace octavo

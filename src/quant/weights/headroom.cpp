#include "quant/weights/headroom.h"

#include <array>
#include <cmath>

namespace octavo {
namespace {

using kernels::kHeadroom;
using kernels::kMaxAccumulatorNorm;

// What is clipped from one weight is partly made up for when the others are rounded.
constexpr double kClippingWeight = 0.5;

// At a scale below `scale`, some weights are clipped, for an error of cost * difference^2.
struct Bound {
  double scale;
  double cost;
};

}  // namespace

ConvGeometry integer_geometry(const WeightedLayer& layer) {
  return {
      .groups = layer.groups, .inputs = layer.inputs, .outputs = layer.outputs, .integer = true};
}

int max_accumulation_depth(const WeightedLayer& layer) {
  if (integer_geometry(layer).is_depthwise()) return 0;
  return layer.inputs % kernels::kHeadroomKr == 0 ? kernels::kAccumulationDepths.back() : 1;
}

Headroom::Headroom(const WeightedLayer& layer, int int16_depth)
    : length_(layer.channels() * layer.depth() / layer.rows()) {
  int16_depth = std::min(int16_depth, max_accumulation_depth(layer));
  // Kernels pair weights from the start of each tap or of each row of taps, so with an odd number
  // of channels any two neighbours may meet.
  if (int16_depth > 0) pair_stride_ = layer.inputs % 2 == 0 ? 2 : 1;
  if (int16_depth < 2) return;
  const int64_t per_tap = kernels::int16_accumulator_of(layer.inputs - 1, int16_depth) + 1;
  groups_.resize(length_ / layer.inputs * per_tap);
  for (int64_t k = 0; k < length_; ++k) {
    group_of_.push_back(k / layer.inputs * per_tap +
                        kernels::int16_accumulator_of(k % layer.inputs, int16_depth));
    groups_[group_of_.back()].push_back(k);
  }
}

double Headroom::best_scale(std::span<const float> row) const {
  constexpr double kMinScaleRatio = 0.75;
  std::vector<Bound> bounds;
  double widest = 0;
  const auto bound = [&](double sum, double limit, double members) {
    if (sum <= kMinScaleRatio * widest * limit) return;
    widest = std::max(widest, sum / limit);
    bounds.push_back({sum / limit, kClippingWeight * limit * limit / members});
  };
  for (const Ints& group : groups_) {
    double sum = 0;
    for (const int64_t k : group) sum += std::fabs(row[k]);
    bound(sum, kMaxAccumulatorNorm, static_cast<double>(group.size()));
  }
  for (int64_t k = 0; k < length_; ++k) {
    if (starts_pair(k)) bound(std::fabs(double{row[k]} + row[k + 1]), kHeadroom, 2);
    bound(std::fabs(row[k]), max_weight_, 1);
  }
  // The error is a sum of parabolas, one for rounding and one for each bound that clips. Its
  // minimum is the weighted mean of their vertices.
  std::ranges::stable_sort(bounds, std::greater(), &Bound::scale);
  double weighted_sum = 0;
  double total_weight = static_cast<double>(length_) / 12;
  for (const auto [scale, cost] : bounds) {
    if (scale <= weighted_sum / total_weight) break;
    weighted_sum += cost * scale;
    total_weight += cost;
  }
  return std::max(weighted_sum / total_weight, kMinScaleRatio * widest);
}

void Headroom::round(std::span<const float> row, float scale, std::span<int8_t> integers) const {
  const int max = max_weight_;  // A store of int8 could alias the members.
  for (int64_t k = 0, length = length_; k < length; ++k)
    integers[k] = static_cast<int8_t>(rounded(row[k] / scale, -max, max));
  // Moves weights towards zero by 1 at a time, each time the one whose error grows least.
  const auto shrink = [&](std::span<const int64_t> indices, int overshoot) {
    for (; overshoot > 0; --overshoot) {
      const int64_t k = *std::ranges::max_element(indices, {}, [&](int64_t index) {
        const auto size = static_cast<float>(std::abs(integers[index]));
        return size == 0 ? -INFINITY : size - std::fabs(row[index] / scale);
      });
      integers[k] = static_cast<int8_t>(integers[k] + (integers[k] > 0 ? -1 : 1));
    }
  };
  for (int64_t k = 0; pair_stride_ > 0 && k + 1 < length_; k += pair_stride_)
    shrink(std::array{k, k + 1}, std::abs(integers[k] + integers[k + 1]) - kHeadroom);
  for (const Ints& group : groups_) shrink(group, l1_norm(group, integers) - kMaxAccumulatorNorm);
}

}  // namespace octavo

#include "eval/comparison/output_parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/text.h"

namespace octavo {
namespace {

constexpr size_t kMaxConcatParts = 16;
constexpr int64_t kMaxChannels = 512;       // A longer axis counts positions or features.
constexpr double kMinValuesPerChannel = 8;  // Fewer could differ that much by chance.

// In a short output, a part holds the channels within this factor of its largest.
constexpr double kShortOutputRatio = 4;

// A longer one is cut only at a gap of this factor, and only if this share of the channels lies
// below the gap: a few channels that are nearly dead are no quantity of their own.
constexpr double kGapRatio = 16;
constexpr double kMinShareBelowGap = 0.125;

using Groups = std::vector<Ints>;

// Returns the shortest axis that a Concat joins, or -1. The longest axis of a matrix or a map
// counts positions, such as anchors, so a Concat along it joins like with like.
int64_t concat_axis(const ErrorMoments& moments, const OutputTraits& traits) {
  const Shape& grid = moments.grid();
  const bool one_row = std::ranges::count(grid, 1) + 1 == std::ssize(grid);
  int64_t best = -1;
  for (const auto& [axis, ends] : traits.concat_ends) {
    if (axis >= std::ssize(grid) || ends.back() != grid[axis] || ends.size() > kMaxConcatParts)
      continue;
    const bool counts_positions =
        !one_row && grid[axis] == std::ranges::max(grid) && grid[axis] > kMaxChannels;
    if (!counts_positions && (best < 0 || grid[axis] < grid[best])) best = axis;
  }
  return best;
}

// Groups the channels `indices` by magnitude. `varies` is whether the whole output does.
Groups group_channels(const std::vector<Energy>& channels, Ints indices, const Shape& grid,
                      const OutputTraits& traits, bool varies) {
  if (traits.is_activation || std::ssize(indices) > kMaxChannels ||
      channels[0].count < kMinValuesPerChannel)
    return {indices};
  const bool is_short = element_count(grid) <= kMaxShortOutput;
  const auto level = [&](int64_t i) {
    const Energy& channel = channels[i];
    return std::sqrt(!varies ? channel.squares : channel.varies() ? channel.variation : 0);
  };
  std::ranges::stable_sort(indices, std::greater(), level);
  // Constant channels come last, and join the smallest of the others.
  const auto live = std::ranges::count_if(indices, [&](int64_t i) { return level(i) > 0; });
  Groups groups = {{indices[0]}};
  for (int64_t k = 1; k < std::ssize(indices); ++k) {
    const double own = level(indices[k]);
    const bool starts_group = is_short ? level(groups.back().front()) > kShortOutputRatio * own
                                       : level(indices[k - 1]) > kGapRatio * own &&
                                             static_cast<double>(live - k) >=
                                                 kMinShareBelowGap * static_cast<double>(live);
    if (own > 0 && starts_group) groups.emplace_back();
    groups.back().push_back(indices[k]);
  }
  return groups;
}

std::vector<OutputPart> parts_along(const ErrorMoments& moments, int64_t axis, const Ints& ends,
                                    const OutputTraits& traits, bool varies) {
  const std::vector<Energy> channels = moments.along(axis);
  std::vector<OutputPart> parts;
  for (size_t i = 0; i < ends.size(); ++i) {
    Ints segment = iota(ends[i]);
    segment.erase(segment.begin(), segment.begin() + (i == 0 ? 0 : ends[i - 1]));
    for (Ints& indices :
         group_channels(channels, std::move(segment), moments.grid(), traits, varies)) {
      std::ranges::sort(indices);
      OutputPart& part = parts.emplace_back(OutputPart{axis, std::move(indices)});
      for (const int64_t index : part.indices) part.energy += channels[index];
    }
  }
  std::ranges::sort(parts, {}, &OutputPart::indices);
  return parts;
}

}  // namespace

std::string OutputPart::text() const {
  constexpr size_t kMaxListed = 4;
  if (axis < 0) return {};
  std::string prefix;
  for (int64_t i = 0; i < axis; ++i) prefix += ":,";
  if (indices.back() - indices.front() + 1 == std::ssize(indices))
    return fmt::format("[{}{}:{}]", prefix, indices.front(), indices.back() + 1);
  std::vector<std::string> listed;
  for (size_t i = 0; i < std::min(indices.size(), kMaxListed); ++i)
    listed.push_back(std::to_string(indices[i]));
  if (indices.size() > kMaxListed) listed.emplace_back("...");
  return fmt::format("[{}[{}]]", prefix, join(listed, ","));
}

Floats OutputPart::values_of(const Tensor& tensor) const {
  Floats all = to_floats(tensor);
  if (axis < 0) return all;
  const int64_t stride = strides_of(tensor.shape())[axis];
  Floats values;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::ranges::binary_search(indices, i / stride % tensor.shape()[axis]))
      values.push_back(all[i]);
  }
  return values;
}

std::vector<OutputPart> split_into_parts(const ErrorMoments& moments, const OutputTraits& traits) {
  const bool varies = moments.total().varies();
  if (const int64_t axis = concat_axis(moments, traits); axis >= 0)
    return parts_along(moments, axis, traits.concat_ends.at(axis), traits, varies);
  const Shape& grid = moments.grid();
  Ints axes = iota(std::ssize(grid));
  std::ranges::stable_sort(axes, {}, [&](int64_t axis) { return grid[axis]; });
  for (const int64_t axis : axes) {
    if (grid[axis] < 2 || grid[axis] > kMaxChannels) continue;
    std::vector<OutputPart> parts = parts_along(moments, axis, {grid[axis]}, traits, varies);
    if (parts.size() > 1) return parts;
  }
  return {{.energy = moments.total()}};
}

}  // namespace octavo

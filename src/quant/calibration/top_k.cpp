#include "quant/calibration/top_k.h"

#include <algorithm>
#include <utility>

namespace octavo::quant {

TopK::TopK(float floor, const std::vector<Floats>& maxima, BinCounts peaks)
    : largest_(maxima.size()), lowest_(maxima.size(), floor), peaks_(std::move(peaks)) {
  for (size_t channel = 0; channel < maxima.size(); ++channel) {
    largest_[channel].fill(floor);
    for (const float maximum : maxima[channel]) insert(channel, maximum);
  }
}

void TopK::insert(size_t channel, float maximum) {
  if (maximum <= lowest_[channel]) return;
  auto& kept = largest_[channel];
  // Each rank takes the median of its value, the one above it and the new one. This has no branch
  // to mispredict, and it vectorizes.
  const auto old = kept;
  kept[0] = std::max(old[0], maximum);
  for (size_t rank = 1; rank <= kDepth; ++rank)
    kept[rank] = std::max(old[rank], std::min(old[rank - 1], maximum));
  lowest_[channel] = kept.back();
}

void TopK::add(std::span<const float> maxima) {
  for (size_t channel = 0; channel < maxima.size(); ++channel) insert(channel, maxima[channel]);
  ++peaks_[bin_of(std::ranges::max(maxima))];
}

void TopK::merge(const TopK& other) {
  for (size_t channel = 0; channel < largest_.size(); ++channel) {
    for (const float maximum : other.largest_[channel]) insert(channel, maximum);
  }
  for (const auto& [bin, count] : other.peaks_) peaks_[bin] += count;
}

int64_t TopK::samples() const {
  uint64_t total = 0;
  for (const auto& entry : peaks_) total += entry.second;
  return static_cast<int64_t>(total);
}

float TopK::trimmed(int64_t dropped) const {
  float widest = 0;
  for (const auto& kept : largest_)
    widest = std::max(widest, kept[std::min<size_t>(dropped, kDepth)]);
  if (std::cmp_less_equal(dropped, kDepth)) return widest;
  uint64_t passed = 0;
  for (auto peak = peaks_.rbegin(); peak != peaks_.rend(); ++peak) {
    passed += peak->second;
    if (std::cmp_greater(passed, dropped)) return std::min(widest, outer_edge(peak->first));
  }
  return 0;
}

std::vector<Floats> TopK::maxima() const {
  const float lowest = floor();
  std::vector<Floats> all;
  all.reserve(largest_.size());
  for (const auto& kept : largest_)
    all.emplace_back(kept.begin(), std::ranges::lower_bound(kept, lowest, std::greater()));
  return all;
}

}  // namespace octavo::quant

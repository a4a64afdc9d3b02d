#include "quant/calibration/top_k.h"

#include <algorithm>
#include <utility>

namespace octavo::quant {

TopK::TopK(float floor, const std::vector<Floats>& reaches, BinCounts peaks)
    : greatest_(reaches.size()), peaks_(std::move(peaks)) {
  for (size_t channel = 0; channel < reaches.size(); ++channel) {
    greatest_[channel].fill(floor);
    for (const float reach : reaches[channel]) insert(channel, reach);
  }
}

void TopK::insert(size_t channel, float reach) {
  auto& kept = greatest_[channel];
  if (reach <= kept.back()) return;
  size_t rank = kDepth;
  for (; rank > 0 && kept[rank - 1] < reach; --rank) kept[rank] = kept[rank - 1];
  kept[rank] = reach;
}

void TopK::add(std::span<const float> reaches) {
  for (size_t channel = 0; channel < reaches.size(); ++channel) insert(channel, reaches[channel]);
  ++peaks_[bin_of(std::ranges::max(reaches))];
}

void TopK::merge(const TopK& other) {
  for (size_t channel = 0; channel < greatest_.size(); ++channel) {
    for (const float reach : other.greatest_[channel]) insert(channel, reach);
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
  for (const auto& kept : greatest_)
    widest = std::max(widest, kept[std::min<size_t>(dropped, kDepth)]);
  if (std::cmp_less_equal(dropped, kDepth)) return widest;
  uint64_t passed = 0;
  for (auto peak = peaks_.rbegin(); peak != peaks_.rend(); ++peak) {
    passed += peak->second;
    if (std::cmp_greater(passed, dropped)) return std::min(widest, outer_edge(peak->first));
  }
  return 0;
}

std::vector<Floats> TopK::reaches() const {
  const float least = floor();
  std::vector<Floats> all;
  all.reserve(greatest_.size());
  for (const auto& kept : greatest_)
    all.emplace_back(kept.begin(), std::ranges::lower_bound(kept, least, std::greater()));
  return all;
}

}  // namespace octavo::quant

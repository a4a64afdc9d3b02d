#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/shape.h"
#include "quant/calibration/histogram.h"

namespace octavo::quant {

// How far a tensor reaches on one side of 0, for each sample and channel, in fixed memory.
//
// Trimming leaves out each channel's most extreme samples, and then takes the widest channel. With
// kDepth samples left out, that gives the floor. No lesser trimming can depend on a value below it,
// and more samples can only raise it: so tails that keep only what lies above it merge exactly.
class TopK {
 public:
  static constexpr size_t kDepth = 32;

  explicit TopK(size_t channels = 0) : greatest_(channels) {}

  // `reaches` has for each channel those above the floor.
  TopK(float floor, const std::vector<Floats>& reaches, BinCounts peaks);

  // One sample's distance from 0 in each channel.
  void add(std::span<const float> reaches);
  void merge(const TopK& other);

  int64_t samples() const;

  // The reach without each channel's `dropped` most extreme samples. Beyond kDepth it is an upper
  // bound: the samples left out are then the same for all channels.
  float trimmed(int64_t dropped) const;

  float floor() const { return trimmed(kDepth); }
  std::vector<Floats> reaches() const;               // Those above the floor, the largest first.
  const BinCounts& peaks() const { return peaks_; }  // Each sample's reach over all channels.

 private:
  void insert(size_t channel, float reach);

  std::vector<std::array<float, kDepth + 1>> greatest_;  // For each channel, in falling order.
  BinCounts peaks_;
};

}  // namespace octavo::quant

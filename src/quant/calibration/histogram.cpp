#include "quant/calibration/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/shape.h"

namespace octavo {
namespace {

constexpr int64_t kSampledValues = 2048;

// The two largest values that were added. Both start at 0.
struct TopTwo {
  float first = 0;
  float second = 0;

  void add(float value) {
    if (value <= second) return;
    second = std::min(first, value);
    first = std::max(first, value);
  }
};

}  // namespace

Histogram::Histogram(const BinCounts& counts, float low, float high)
    : low_(std::min(0.0F, low)), high_(std::max(0.0F, high)) {
  for (const auto& [bin, number] : counts) count(bin) = number;
}

inline uint64_t& Histogram::count(uint32_t bin) {
  uint16_t& end = ends_.at(bin / kBinsPerOctave);
  if (end == 0) {
    counts_.resize(counts_.size() + kBinsPerOctave);
    end = static_cast<uint16_t>(counts_.size());
  }
  return counts_[end - kBinsPerOctave + bin % kBinsPerOctave];
}

void Histogram::for_counts(FunctionRef<void(uint32_t, uint64_t)> visit) const {
  for (uint32_t octave = 0; octave < kOctaves; ++octave) {
    for (uint32_t i = 0; ends_[octave] != 0 && i < kBinsPerOctave; ++i) {
      const uint64_t number = counts_[ends_[octave] - kBinsPerOctave + i];
      if (number != 0) visit(octave * kBinsPerOctave + i, number);
    }
  }
}

void Histogram::add(const kernels::Kernels& kernels, std::span<const float> values,
                    kernels::Extremes extremes) {
  low_ = std::min(low_, extremes.low);
  high_ = std::max(high_, extremes.high);
  const int64_t size = std::ssize(values);
  // A stride with no factor in common with any dimension visits every channel alike.
  int64_t stride = ceil_div(size, kSampledValues);
  while (std::gcd(stride, size) != 1) ++stride;
  TopTwo below;
  TopTwo above;
  for (int64_t i = 0; i < size; i += stride) {
    count(bin_of(values[i])) += stride;
    below.add(-values[i]);
    above.add(values[i]);
  }
  if (stride <= 1) return;

  // Beyond the second largest sampled value on each side, sampling is too coarse, so every value is
  // counted. The two outermost sampled values no longer stand for that tail.
  const auto withdraw = [&](const TopTwo& top, float sign) {
    if (top.first == top.second) return;
    count(bin_of(sign * top.first)) -= stride;
    if (top.second > 0) count(bin_of(sign * top.second)) -= stride - 1;
  };
  withdraw(below, -1);
  withdraw(above, 1);
  for (int64_t i = 0; i < size; ++i) {
    i += kernels.find_outside(&values[i], size - i, -below.second, above.second);
    if (i < size) ++count(bin_of(values[i]));
  }
}

void Histogram::merge(const Histogram& other) {
  low_ = std::min(low_, other.low_);
  high_ = std::max(high_, other.high_);
  other.for_counts([&](uint32_t bin, uint64_t number) { count(bin) += number; });
}

BinCounts Histogram::counts() const {
  BinCounts counts;
  for_counts(
      [&](uint32_t bin, uint64_t number) { counts.emplace_hint(counts.end(), bin, number); });
  return counts;
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> bins;
  int64_t positive = 0;
  for_counts([&](uint32_t bin, uint64_t number) {
    const float inner = std::clamp(inner_edge(bin), low_, high_);
    const float outer = inner == 0 ? 0 : std::clamp(outer_edge(bin), low_, high_);
    bins.push_back({std::min(inner, outer), std::max(inner, outer), static_cast<double>(number)});
    if (!std::signbit(inner_edge(bin))) ++positive;
  });
  // The negative bins are numbered after the others, and away from 0.
  std::reverse(bins.begin() + positive, bins.end());
  std::rotate(bins.begin(), bins.begin() + positive, bins.end());
  return bins;
}

double Histogram::average() const {
  double sum = 0;
  double total = 0;
  for (const Bin& bin : bins()) {
    sum += bin.count * bin.centre();
    total += bin.count;
  }
  return total == 0 ? 0 : sum / total;
}

}  // namespace octavo

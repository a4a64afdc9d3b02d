#include "quant/calibration/statistics.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace octavo::quant {

void TensorStatistics::add(const kernels::Kernels& kernels, std::span<const float> values,
                           kernels::Extremes extremes) {
  histogram.add(kernels, values, extremes);

  // Where channels are few, several positions make one row, so that the loop fills its vectors.
  constexpr size_t kMinRow = 128;
  const size_t channels = channel_lows.size();
  const size_t row = channels * ((kMinRow + channels - 1) / channels);
  Floats lows(row);
  Floats highs(row);
  const size_t rows = values.size() / row;
  const auto cover = [&](const float* first, size_t count, size_t columns) {
    kernels.column_extremes(first, static_cast<int64_t>(count), static_cast<int64_t>(columns),
                            lows.data(), highs.data());
  };
  cover(values.data(), rows, row);
  cover(values.data() + rows * row, 1, values.size() % row);
  for (size_t i = channels; i < row; ++i) {
    lows[i % channels] = std::min(lows[i % channels], lows[i]);
    highs[i % channels] = std::max(highs[i % channels], highs[i]);
  }
  for (size_t channel = 0; channel < channels; ++channel) {
    channel_lows[channel] = std::min(channel_lows[channel], lows[channel]);
    channel_highs[channel] = std::max(channel_highs[channel], highs[channel]);
    lows[channel] = std::abs(lows[channel]);
  }
  below.add({lows.data(), channels});
  above.add({highs.data(), channels});
}

void TensorStatistics::merge(const TensorStatistics& other) {
  if (channel_lows.size() != other.channel_lows.size())
    fail("it has {} channels in one and {} in another", channel_lows.size(),
         other.channel_lows.size());
  histogram.merge(other.histogram);
  for (size_t channel = 0; channel < channel_lows.size(); ++channel) {
    channel_lows[channel] = std::min(channel_lows[channel], other.channel_lows[channel]);
    channel_highs[channel] = std::max(channel_highs[channel], other.channel_highs[channel]);
  }
  below.merge(other.below);
  above.merge(other.above);
}

Range TensorStatistics::trimmed(double threshold) const {
  constexpr double kSlack = 1e-9;  // 1000 * 99.3 / 100 is a hair under 993.
  const int64_t samples = above.samples();
  const auto kept = static_cast<int64_t>(static_cast<double>(samples) * threshold / 100 + kSlack);
  const int64_t dropped = std::max<int64_t>(samples - std::max<int64_t>(kept, 1), 0);
  return {0 - below.trimmed(dropped), above.trimmed(dropped)};
}

void Statistics::merge(const Statistics& other) {
  const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (groups != other.groups || !std::ranges::equal(tensors, other.tensors, same_name))
    fail("they describe different tensors; calibrate each part with the same options");
  samples += other.samples;
  for (auto& entry : tensors) {
    at_place(fmt::format("tensor '{}'", entry.first),
             [&] { entry.second.merge(other.tensors.at(entry.first)); });
  }
}

Histogram Statistics::histogram(const Strings& group) const {
  Histogram whole;
  for (const std::string& name : group) {
    if (const auto found = tensors.find(name); found != tensors.end())
      whole.merge(found->second.histogram);
  }
  return whole;
}

Range Statistics::trimmed(const Strings& group, double threshold) const {
  Range whole;
  for (const std::string& name : group) {
    const auto found = tensors.find(name);
    const Range own = found == tensors.end() ? Range() : found->second.trimmed(threshold);
    whole = {std::min(whole.low, own.low), std::max(whole.high, own.high)};
  }
  return whole;
}

}  // namespace octavo::quant

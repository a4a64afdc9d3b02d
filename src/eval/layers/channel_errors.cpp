#include "eval/layers/channel_errors.h"

#include <algorithm>
#include <cmath>

namespace octavo {

void ChannelErrors::add(const Tensor& actual, const Tensor& expected, int64_t axis,
                        int64_t channels) {
  // Additive masks reach this size. They would drown all else, so they count only if they differ.
  constexpr double kHuge = 1e30;
  if (actual.size() == 0) return;
  channels_.resize(channels);
  const int64_t stride = channels == 1 ? actual.size() : strides_of(actual.shape())[axis];
  const auto ours = actual.values<float>();
  const auto theirs = expected.values<float>();
  for (int64_t i = 0, channel = 0; i < actual.size(); channel = (channel + 1) % channels) {
    Sums& sums = channels_[channel];
    for (const int64_t end = i + stride; i < end; ++i) {
      const double wanted = theirs[i];
      if (ours[i] == theirs[i] && std::abs(wanted) > kHuge) continue;
      const double difference = ours[i] - wanted;
      sums.signal += wanted * wanted;
      sums.noise += difference * difference;
      const double in_range_noise = ours[i] - std::clamp(wanted, range_.first, range_.second);
      sums.in_range_noise += in_range_noise * in_range_noise;
      sums.product += difference * wanted;
    }
  }
}

ChannelErrors::Sums ChannelErrors::total(const Floats& scales) const {
  Sums total;
  for (size_t c = 0; c < channels_.size(); ++c) {
    const double weight = scales.empty() ? 1 : std::pow(scales[c], -2);
    total.signal += weight * channels_[c].signal;
    total.noise += weight * channels_[c].noise;
    total.product += weight * channels_[c].product;
  }
  return total;
}

double ChannelErrors::percent(const Floats& scales) const {
  const Sums sums = total(scales);
  return sums.noise == 0 ? 0 : 100 * std::sqrt(sums.noise / sums.signal);
}

Ints ChannelErrors::wrong_channels() const {
  // A wrong channel's noise power exceeds all of these multiples: of its own signal, of the median
  // channel's noise, and of the mean channel's signal.
  constexpr double kOfOwnSignal = 0.2;
  constexpr double kOfUsualNoise = 50;
  constexpr double kOfMeanSignal = 0.02;
  constexpr size_t kMinChannels = 4;
  std::vector<double> noises;
  for (const Sums& sums : channels_) {
    if (std::isnan(sums.noise)) return {};
    if (sums.signal > 0) noises.push_back(sums.in_range_noise);
  }
  if (noises.size() < kMinChannels) return {};
  std::ranges::sort(noises);
  const double mean_signal = total().signal / static_cast<double>(noises.size());
  const double threshold =
      std::max(kOfUsualNoise * noises[noises.size() / 2], kOfMeanSignal * mean_signal);
  Ints wrong;
  for (int64_t c = 0; c < std::ssize(channels_); ++c) {
    if (channels_[c].in_range_noise > std::max(threshold, kOfOwnSignal * channels_[c].signal))
      wrong.push_back(c);
  }
  return wrong;
}

std::optional<double> ChannelErrors::factor() const {
  constexpr double kExplained = 0.7;
  const Sums sums = total();
  const double excess = sums.product / sums.signal;
  if (!(excess * sums.product > kExplained * sums.noise)) return std::nullopt;
  return 1 + excess;
}

}  // namespace octavo

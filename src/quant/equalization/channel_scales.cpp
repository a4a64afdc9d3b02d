#include "quant/equalization/channel_scales.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "quant/qdq/schemes.h"
#include "quant/weights/im2col.h"

namespace octavo {
namespace {

using quant::TensorChoice;

constexpr float kMaxRoom = 256;
constexpr float kMinGain = 0.125F;
constexpr int64_t kSketchedRows = 32;

// Clipping errors all have one sign, and a peak that is clipped has neighbours that are too.
constexpr float kPeakWeight = 4;

// Under headroom, a row's largest weight gets about this many steps. Compensation then takes away
// about half of the error.
constexpr double kWeightSteps = 64;
constexpr double kUncompensated = 0.5;

// A way to turn what the samples showed into gains.
struct GainRule {
  // A channel's gain is its room in the range, to this power. Less than 1 shares the loss of
  // precision with the weights.
  float strength = 0;

  // A channel that peaks on few samples will peak higher on others: by the ratio of its record to
  // an ordinary peak, to this power.
  float caution = 0.5F;

  float fill = 1;     // How far the expected peaks may reach, as a share of the range.
  float balance = 0;  // The shorter side of the range grows to this share of the longer.
  float shrink = 0;   // Channels that pass the range are scaled down, to this power.
};

// One channel's largest magnitude on one side of zero, and that a sixth of the way down the
// samples.
struct Peaks {
  float record = 0;
  float ordinary = 0;

  static Peaks of(Floats& peaks) {
    const auto sixth = peaks.begin() + std::ssize(peaks) / 6;
    std::ranges::nth_element(peaks, sixth, std::greater());
    return {*std::max_element(peaks.begin(), sixth + 1), *sixth};
  }

  float expected(float caution) const {
    return record == 0 ? 0 : record * std::pow(record / std::max(ordinary, record / 64), caution);
  }
};

// The even samples, the odd ones, or all.
struct Fold {
  size_t first;
  size_t step;
};
constexpr std::array<Fold, 3> kFolds = {{{0, 2}, {1, 2}, {0, 1}}};
constexpr size_t kWholeFold = 2;

class TensorModel {
 public:
  TensorModel(const WatchedTensor& tensor, quant::Scheme scheme)
      : tensor_(tensor), scheme_(scheme), channels_(tensor.classes.size()) {
    Floats lows;
    Floats highs;
    for (size_t fold = 0; fold < kFolds.size(); ++fold) {
      for (size_t c = 0; c < channels_; ++c) {
        lows.clear();
        highs.clear();
        for (size_t s = kFolds[fold].first; s < tensor.samples.size(); s += kFolds[fold].step) {
          lows.push_back(-tensor.samples[s].low[c]);
          highs.push_back(tensor.samples[s].high[c]);
        }
        peaks_[fold].push_back({Peaks::of(lows), Peaks::of(highs)});
      }
    }
    measure_spreads();
  }

  const Ints& classes() const { return tensor_.classes; }

  TensorChoice range(float balance) const {
    TensorChoice range = tensor_.range;
    if (range.low < 0) range.low = std::min(range.low, -balance * tensor_.range.high);
    if (range.high > 0) range.high = std::max(range.high, -balance * tensor_.range.low);
    return range;
  }

  Floats gains(const GainRule& rule, size_t fold) const {
    TensorChoice limits = range(rule.balance);
    const quant::Range reach = quant::representable_range(quant::quantizer_for(limits, scheme_));
    limits = {std::min(limits.low, reach.low), std::max(limits.high, reach.high)};
    const auto share = [&](float low, float high) {
      return std::max(limits.low < 0 ? low / -limits.low : 0,
                      limits.high > 0 ? high / limits.high : 0) /
             rule.fill;
    };
    Floats gains;
    for (const auto& [low, high] : peaks_[fold]) {
      const float seen = share(low.record, high.record);
      const float expected = share(low.expected(rule.caution), high.expected(rule.caution));
      gains.push_back(seen > 1 ? std::max(std::pow(seen, -rule.shrink), kMinGain)
                      : low.ordinary + high.ordinary == 0 || expected == 0
                          ? 1
                          : std::pow(std::clamp(1 / expected, 1.0F, kMaxRoom), rule.strength));
    }
    return gains;
  }

  // On half of the samples.
  double error(const Floats& gains, float balance, size_t fold) const {
    return activation_error(gains, quant::quantizer_for(range(balance), scheme_), kFolds[fold]) +
           weight_error(gains) / 2;
  }

 private:
  // Each channel's sum of squares about its mean. The peaks stand for the rare large values.
  void measure_spreads() {
    std::vector<double> sums(channels_);
    spreads_.resize(channels_);
    double count = 0;
    for (const ChannelSample& sample : tensor_.samples) {
      for (size_t first = 0; first < sample.pixels.size(); first += channels_) {
        count += sample.weight;
        for (size_t c = 0; c < channels_; ++c) {
          const double x = sample.pixels[first + c];
          sums[c] += sample.weight * x;
          spreads_[c] += sample.weight * x * x;
        }
      }
      for (size_t c = 0; sample.weight > 1 && c < channels_; ++c)
        spreads_[c] += std::pow(double{std::max(-sample.low[c], sample.high[c])}, 2);
    }
    for (size_t c = 0; count > 0 && c < channels_; ++c)
      spreads_[c] = std::max(spreads_[c] - sums[c] * sums[c] / count, 0.0);
  }

  double activation_error(const Floats& gains, const Quantizer& quantizer, Fold fold) const {
    const float low = quant::representable_range(quantizer).low / quantizer.scale;
    const float high = quant::representable_range(quantizer).high / quantizer.scale;
    Floats to_steps;
    for (const float gain : gains) to_steps.push_back(gain / quantizer.scale);
    const auto clipped = [=](float steps) {
      const float over = std::max(std::max(low - steps, steps - high), 0.0F);
      return over * over;
    };
    Floats errors(channels_);
    float* __restrict sums = errors.data();
    for (size_t s = fold.first; s < tensor_.samples.size(); s += fold.step) {
      const ChannelSample& sample = tensor_.samples[s];
      for (size_t c = 0; c < channels_; ++c) {
        sums[c] += kPeakWeight *
                   (clipped(sample.low[c] * to_steps[c]) + clipped(sample.high[c] * to_steps[c]));
      }
      for (size_t first = 0; first < sample.pixels.size(); first += channels_) {
        for (size_t c = 0; c < channels_; ++c) {
          // Zero is on the grid, so what is near it errs by no more than its own size.
          const float steps = sample.pixels[first + c] * to_steps[c];
          sums[c] += sample.weight * (clipped(steps) + std::min(steps * steps, 1.0F / 12));
        }
      }
    }
    double total = 0;
    for (size_t c = 0; c < channels_; ++c)
      total += tensor_.importance[c] * errors[c] / (double{to_steps[c]} * to_steps[c]);
    return total;
  }

  // On all samples.
  double weight_error(const Floats& gains) const {
    double total = 0;
    for (const ReaderSketch& reader : tensor_.readers) {
      double own_scales = 0;
      double exposure = 0;
      float largest = 0;
      for (const ReaderSketch::Row& row : reader.rows) {
        float peak = 0;
        double spread = 0;
        for (size_t k = 0, c = row.first_channel; k < row.peaks.size(); ++k, ++c) {
          peak = std::max(peak, row.peaks[k] / gains[c]);
          spread += spreads_[c] * gains[c] * gains[c];
        }
        own_scales += row.importance * spread * peak * peak;
        exposure += row.importance * spread;
        largest = std::max(largest, peak);
      }
      total += reader.per_channel ? own_scales : exposure * largest * largest;
    }
    return total * kUncompensated / (12 * kWeightSteps * kWeightSteps);
  }

  const WatchedTensor& tensor_;
  quant::Scheme scheme_;
  size_t channels_;
  std::array<std::vector<std::array<Peaks, 2>>, kFolds.size()> peaks_;  // Below and above zero.
  std::vector<double> spreads_;
};

class GainSearch {
 public:
  GainSearch(const std::vector<const WatchedTensor*>& tensors, quant::Scheme scheme) {
    for (const WatchedTensor* tensor : tensors) {
      const TensorModel& model = models_.emplace_back(*tensor, scheme);
      const Floats ones(tensor->classes.size(), 1);
      plain_.push_back(model.error(ones, 0, 0) + model.error(ones, 0, 1));
    }
  }

  // One setting at a time, but strength and balance together: neither helps without the other
  // where every channel reaches the short side, as after a GELU.
  GainPlan run() {
    const auto vary = [&](GainRule rule, float GainRule::*field,
                          std::initializer_list<float> values) {
      const float start = rule.*field;
      for (const float value : values) {
        rule.*field = value;
        if (value != start) attempt(rule);
      }
    };
    for (const float balance : {0.0F, 0.03F, 0.12F, 0.4F}) {
      const auto widens = [&](const TensorModel& m) { return m.range(balance) != m.range(0); };
      if (balance == 0 || std::ranges::any_of(models_, widens))
        vary({.balance = balance}, &GainRule::strength, {0.3F, 0.6F, 0.9F});
    }
    vary(best_, &GainRule::shrink, {0.5F, 1});
    vary(best_, &GainRule::caution, {0, 1});
    vary(best_, &GainRule::fill, {0.7F, 1.4F, 2});
    vary(best_, &GainRule::strength, {0.15F, 0.3F, 0.45F, 0.6F, 0.75F, 0.9F, 1});
    if (least_ == 1) return {};
    GainPlan plan{class_gains(best_, kWholeFold), {}, least_};
    for (const TensorModel& model : models_) plan.ranges.push_back(model.range(best_.balance));
    return plan;
  }

 private:
  // A class takes the least gain of its channels.
  std::map<int64_t, float> class_gains(const GainRule& rule, size_t fold) const {
    std::map<int64_t, float> least = {{-1, 1}};
    for (const TensorModel& model : models_) {
      const Floats gains = model.gains(rule, fold);
      for (size_t c = 0; c < gains.size(); ++c) {
        if (model.classes()[c] < 0) continue;
        float& gain = least.try_emplace(model.classes()[c], gains[c]).first->second;
        gain = std::min(gain, gains[c]);
      }
    }
    return least;
  }

  void attempt(const GainRule& rule) {
    double error = 0;
    for (const size_t fold : {0, 1}) {
      const std::map<int64_t, float> by_class = class_gains(rule, fold);
      for (size_t i = 0; i < models_.size(); ++i) {
        Floats gains;
        for (const int64_t member : models_[i].classes()) gains.push_back(by_class.at(member));
        error += plain_[i] > 0 ? models_[i].error(gains, rule.balance, 1 - fold) / plain_[i] : 0.5;
      }
    }
    error /= static_cast<double>(models_.size());
    if (error < least_) {
      least_ = error;
      best_ = rule;
    }
  }

  std::vector<TensorModel> models_;
  std::vector<double> plain_;  // Each one's error without gains.
  GainRule best_;
  double least_ = 1;
};

}  // namespace

ChannelSample ChannelSample::of(const Tensor& tensor, int64_t index) {
  const int64_t channels = tensor.shape().back();
  ChannelSample sample{Floats(channels), Floats(channels)};
  if (tensor.size() == 0) return sample;
  float* __restrict low = sample.low.data();
  float* __restrict high = sample.high.data();
  const float* const first = tensor.values<float>().data();
  for (const float* x = first; x != first + tensor.size(); x += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      low[c] = x[c] < low[c] ? x[c] : low[c];
      high[c] = x[c] > high[c] ? x[c] : high[c];
    }
  }
  const int64_t pixels = tensor.size() / channels;
  const int64_t taken = std::min(pixels, kPixels);
  sample.pixels.resize(taken * channels);
  sample.weight = static_cast<float>(pixels) / static_cast<float>(taken);
  PixelWalk walk(pixels, index);
  for (int64_t i = 0; i < taken; ++i)
    std::copy_n(first + walk.next() * channels, channels, &sample.pixels[i * channels]);
  return sample;
}

ReaderSketch::ReaderSketch(const FloatWeights& floats, const std::vector<double>& importance,
                           bool each_channel)
    : per_channel(each_channel) {
  const WeightedLayer& layer = floats.layer;
  const int64_t count = std::min(layer.channels(), std::max(kSketchedRows, layer.groups));
  const double stands_for =
      static_cast<double>(layer.channels() * layer.taps()) / static_cast<double>(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t channel = i * layer.channels() / count;
    Row& row = rows.emplace_back(Row{channel / layer.outputs * layer.inputs, Floats(layer.inputs),
                                     importance[channel] * stands_for});
    const float* weight = &floats.matrix.values<float>()[layer.stretch_of(channel)];
    for (int64_t tap = 0; tap < layer.taps(); ++tap) {
      for (float& peak : row.peaks) peak = std::max(peak, std::fabs(*weight++));
    }
  }
}

GainPlan choose_gains(const std::vector<const WatchedTensor*>& tensors, quant::Scheme scheme) {
  return GainSearch(tensors, scheme).run();
}

}  // namespace octavo

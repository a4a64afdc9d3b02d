#include "quant/equalization/channel_scales.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "base/vectorized.h"
#include "kernels/isa.h"
#include "quant/qdq/schemes.h"
#include "quant/weights/im2col.h"

namespace octavo {
namespace {

using quant::TensorChoice;

constexpr float kMaxChannelGrowth = 256;
constexpr float kMinChannelScale = 0.125F;
constexpr int64_t kSketchedRows = 32;

// A clipped peak counts several times: clipping errors share one sign, and its neighbours clip too.
constexpr float kPeakWeight = 4;

// With accumulator headroom, a row's largest weight is about this many quantization steps. GPTQ
// then removes about half of the error.
constexpr double kWeightSteps = 64;
constexpr double kErrorLeftByGptq = 0.5;

// Unlike std::max() and std::min(), these pass no references, which would keep loops scalar.
float larger(float a, float b) { return a < b ? b : a; }
float smaller(float a, float b) { return b < a ? b : a; }

// Floats without a sign are ordered as their bits are, and a maximum of integers vectorizes.
float largest_quotient(const Floats& magnitudes, const float* scales) {
  int32_t bits = 0;
  for (size_t k = 0; k < magnitudes.size(); ++k)
    bits = std::max(bits, std::bit_cast<int32_t>(magnitudes[k] / scales[k]));
  return std::bit_cast<float>(bits);
}

// The parameters of the rule that turns the channels' statistics into scales.
struct ScaleRule {
  // A channel's scale is range / expected peak, to this power. Below 1, the activations and the
  // weights share the loss of precision.
  float strength = 0;

  // A channel that peaks on few samples will peak higher on unseen ones. Its expected peak is its
  // maximum times (maximum / typical peak) to this power.
  float caution = 0.5F;

  float fill = 1;     // The share of the range that the expected peaks may fill.
  float balance = 0;  // The shorter side of the range grows to this share of the longer.
  float shrink = 0;   // A channel that exceeds the range gets range / peak, to this power.
};

// Of one channel's per-sample peaks on one side of zero: the largest, and the 83rd percentile.
struct Peaks {
  float max = 0;
  float typical = 0;

  static Peaks of(Floats& peaks) {
    const auto sixth = peaks.begin() + std::ssize(peaks) / 6;
    std::ranges::nth_element(peaks, sixth, std::greater());
    return {*std::max_element(peaks.begin(), sixth + 1), *sixth};
  }

  float expected(float caution) const {
    return max == 0 ? 0 : max * std::pow(max / std::max(typical, max / 64), caution);
  }
};

// The even samples, the odd ones, or all.
struct Fold {
  size_t first;
  size_t step;
};
constexpr std::array<Fold, 3> kFolds = {{{0, 2}, {1, 2}, {0, 1}}};
constexpr size_t kWholeFold = 2;

// Predicts the squared error that quantizing one tensor causes, under given scales.
class TensorErrorModel {
 public:
  TensorErrorModel(const ObservedTensor& tensor, quant::Scheme scheme)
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

  Floats scales(const ScaleRule& rule, size_t fold) const {
    TensorChoice limits = range(rule.balance);
    const quant::Range representable =
        quant::representable_range(quant::quantizer_for(limits, scheme_));
    limits = {std::min(limits.low, representable.low), std::max(limits.high, representable.high)};
    const auto share = [&](float low, float high) {
      return std::max(limits.low < 0 ? low / -limits.low : 0,
                      limits.high > 0 ? high / limits.high : 0) /
             rule.fill;
    };
    Floats scales;
    for (const auto& [low, high] : peaks_[fold]) {
      const float seen = share(low.max, high.max);
      const float expected = share(low.expected(rule.caution), high.expected(rule.caution));
      scales.push_back(
          seen > 1 ? std::max(std::pow(seen, -rule.shrink), kMinChannelScale)
          : low.typical + high.typical == 0 || expected == 0
              ? 1
              : std::pow(std::clamp(1 / expected, 1.0F, kMaxChannelGrowth), rule.strength));
    }
    return scales;
  }

  // The error on one half of the samples.
  double error(const Floats& scales, float balance, size_t fold) const {
    const Quantizer quantizer = quant::quantizer_for(range(balance), scheme_);
    return vectorized([&] {
      return activation_error(scales, quantizer, kFolds[fold]) + weight_error(scales) / 2;
    });
  }

 private:
  // Estimates each channel's sum of squares about its mean. The peaks stand for rare large values.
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

  double activation_error(const Floats& scales, const Quantizer& quantizer, Fold fold) const {
    const float low = quant::representable_range(quantizer).low / quantizer.scale;
    const float high = quant::representable_range(quantizer).high / quantizer.scale;
    Floats to_steps;
    for (const float scale : scales) to_steps.push_back(scale / quantizer.scale);
    const auto clipped = [=](float steps) {
      const float over = larger(larger(low - steps, steps - high), 0);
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
      const float weight = sample.weight;
      for (size_t first = 0; first < sample.pixels.size(); first += channels_) {
        for (size_t c = 0; c < channels_; ++c) {
          // Zero is exact, so a value near it errs by no more than its own size.
          const float steps = sample.pixels[first + c] * to_steps[c];
          sums[c] += weight * (clipped(steps) + smaller(steps * steps, 1.0F / 12));
        }
      }
    }
    double total = 0;
    for (size_t c = 0; c < channels_; ++c)
      total += tensor_.importance[c] * errors[c] / (double{to_steps[c]} * to_steps[c]);
    return total;
  }

  // The error from rounding the readers' weights, summed over all samples.
  double weight_error(const Floats& scales) const {
    double total = 0;
    for (const ReaderSketch& reader : tensor_.readers) {
      double own_scales = 0;
      double exposure = 0;
      float largest = 0;
      double spread = 0;
      int64_t summed_from = -1;  // The rows of one group read the same channels.
      for (const ReaderSketch::Row& row : reader.rows) {
        const size_t first = row.first_channel;
        if (std::exchange(summed_from, row.first_channel) != row.first_channel) {
          spread = 0;
          for (size_t c = first; c < first + row.peaks.size(); ++c)
            spread += spreads_[c] * scales[c] * scales[c];
        }
        const float peak = largest_quotient(row.peaks, &scales[first]);
        own_scales += row.importance * spread * peak * peak;
        exposure += row.importance * spread;
        largest = std::max(largest, peak);
      }
      total += reader.per_channel ? own_scales : exposure * largest * largest;
    }
    return total * kErrorLeftByGptq / (12 * kWeightSteps * kWeightSteps);
  }

  const ObservedTensor& tensor_;
  quant::Scheme scheme_;
  size_t channels_;
  std::array<std::vector<std::array<Peaks, 2>>, kFolds.size()> peaks_;  // Below and above zero.
  std::vector<double> spreads_;
};

class ScaleSearch {
 public:
  ScaleSearch(const std::vector<const ObservedTensor*>& tensors, quant::Scheme scheme) {
    for (const ObservedTensor* tensor : tensors) {
      const TensorErrorModel& model = models_.emplace_back(*tensor, scheme);
      const Floats ones(tensor->classes.size(), 1);
      unscaled_errors_.push_back(model.error(ones, 0, 0) + model.error(ones, 0, 1));
    }
  }

  // Coordinate descent, except that strength and balance vary together: neither helps without the
  // other if every channel fills the short side of the range, as after a GELU.
  EqualizationPlan run() {
    const auto vary = [&](ScaleRule rule, float ScaleRule::*field,
                          std::initializer_list<float> values) {
      const float start = rule.*field;
      for (const float value : values) {
        rule.*field = value;
        if (value != start) attempt(rule);
      }
    };
    for (const float balance : {0.0F, 0.03F, 0.12F, 0.4F}) {
      const auto widens = [&](const TensorErrorModel& m) { return m.range(balance) != m.range(0); };
      if (balance == 0 || std::ranges::any_of(models_, widens))
        vary({.balance = balance}, &ScaleRule::strength, {0.3F, 0.6F, 0.9F});
    }
    vary(best_, &ScaleRule::shrink, {0.5F, 1});
    vary(best_, &ScaleRule::caution, {0, 1});
    vary(best_, &ScaleRule::fill, {0.7F, 1.4F, 2});
    vary(best_, &ScaleRule::strength, {0.15F, 0.3F, 0.45F, 0.6F, 0.75F, 0.9F, 1});
    if (best_error_ == 1) return {};
    EqualizationPlan plan{class_scales(best_, kWholeFold), {}, best_error_};
    for (const TensorErrorModel& model : models_) plan.ranges.push_back(model.range(best_.balance));
    return plan;
  }

 private:
  // A class takes the smallest scale of its channels.
  std::map<int64_t, float> class_scales(const ScaleRule& rule, size_t fold) const {
    std::map<int64_t, float> smallest = {{-1, 1}};
    for (const TensorErrorModel& model : models_) {
      const Floats scales = model.scales(rule, fold);
      for (size_t c = 0; c < scales.size(); ++c) {
        if (model.classes()[c] < 0) continue;
        float& scale = smallest.try_emplace(model.classes()[c], scales[c]).first->second;
        scale = std::min(scale, scales[c]);
      }
    }
    return smallest;
  }

  void attempt(const ScaleRule& rule) {
    double error = 0;
    for (const size_t fold : {0, 1}) {
      const std::map<int64_t, float> by_class = class_scales(rule, fold);
      for (size_t i = 0; i < models_.size(); ++i) {
        Floats scales;
        for (const int64_t member : models_[i].classes()) scales.push_back(by_class.at(member));
        error += unscaled_errors_[i] > 0
                     ? models_[i].error(scales, rule.balance, 1 - fold) / unscaled_errors_[i]
                     : 0.5;
      }
    }
    error /= static_cast<double>(models_.size());
    if (error < best_error_) {
      best_error_ = error;
      best_ = rule;
    }
  }

  std::vector<TensorErrorModel> models_;
  std::vector<double> unscaled_errors_;  // Each tensor's error without scaling.
  ScaleRule best_;
  double best_error_ = 1;
};

}  // namespace

ChannelSample ChannelSample::of(const Tensor& tensor, int64_t index) {
  const int64_t channels = tensor.shape().back();
  ChannelSample sample{Floats(channels), Floats(channels)};
  if (tensor.size() == 0) return sample;
  const float* const first = tensor.values<float>().data();
  const int64_t pixels = tensor.size() / channels;
  kernels_for(best_isa())
      .column_extremes(first, pixels, channels, sample.low.data(), sample.high.data());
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
    const float* weight = &floats.matrix.values<float>()[layer.channel_offset(channel)];
    for (int64_t tap = 0; tap < layer.taps(); ++tap) {
      for (float& peak : row.peaks) peak = std::max(peak, std::fabs(*weight++));
    }
  }
}

EqualizationPlan choose_channel_scales(const std::vector<const ObservedTensor*>& tensors,
                                       quant::Scheme scheme) {
  return ScaleSearch(tensors, scheme).run();
}

}  // namespace octavo

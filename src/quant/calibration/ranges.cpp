#include "quant/calibration/ranges.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "quant/calibration/kl_divergence.h"

namespace octavo::quant {
namespace {

constexpr double kTrimmedThreshold = 99.5;
constexpr double kPercentileThreshold = 99.99;

// Clipping errors all have one sign and fall on the values that matter most, so they cost more
// accuracy than rounding errors of the same energy.
constexpr double kClippingWeight = 2;

// A histogram, and the integers that are to stand for its values.
class Distribution {
 public:
  Distribution(const Histogram& histogram, Scheme scheme, int bits)
      : bins_(histogram.bins()),
        whole_{histogram.low(), histogram.high()},
        scheme_(scheme),
        bits_(bits) {}

  Range whole() const { return whole_; }

  // Sums the squared errors over all values: scale^2 / 12 from rounding, plus weighted clipping.
  double expected_mse(Range range, double clipping_weight) const {
    const Quantizer quantizer = quantizer_for({range.low, range.high, bits_}, scheme_);
    const Range covered = is_symmetric() ? representable_range(quantizer) : range;
    const double rounding = static_cast<double>(quantizer.scale) * quantizer.scale / 12;
    double sum = 0;
    for (const Histogram::Bin& bin : bins_) {
      const double value = bin.centre();
      const double clipped = std::max({covered.low - value, value - covered.high, 0.0});
      // Zero is on the grid, so what is near it has an error no larger than itself.
      sum += bin.count * (clipping_weight * clipped * clipped + std::min(value * value, rounding));
    }
    return sum;
  }

  // Shrinks the ends by up to 2^8, in steps of about 4%: in turn, or together if they are tied.
  Range min_mse_range(double clipping_weight) const {
    Range best = whole_;
    double min_error = expected_mse(best, clipping_weight);
    const bool tied = is_symmetric() || whole_.low == 0 || whole_.high == 0;
    for (int round = 0; round < (tied ? 1 : 4); ++round) {
      for (int step = 0; step <= 128; ++step) {
        const float factor = std::exp2(static_cast<float>(-step) / 16);
        const Range tried{tied || round % 2 == 1 ? whole_.low * factor : best.low,
                          tied || round % 2 == 0 ? whole_.high * factor : best.high};
        const double error = expected_mse(tried, clipping_weight);
        if (error >= min_error) continue;
        min_error = error;
        best = tried;
      }
    }
    return best;
  }

  Range percentile(double threshold) const {
    double total = 0;
    for (const Histogram::Bin& bin : bins_) total += bin.count;
    if (total == 0 || threshold == 100) return whole_;
    const auto first_kept = [&](auto bin) {
      for (double spare = total * (100 - threshold) / 100; spare >= bin->count; ++bin)
        spare -= bin->count;
      return *bin;
    };
    return {std::min(0.0F, static_cast<float>(first_kept(bins_.begin()).low)),
            std::max(0.0F, static_cast<float>(first_kept(bins_.rbegin()).high))};
  }

  // 16 bits are finer than any histogram, so they have nothing to gain by clipping.
  Range min_kl_range() const {
    if (bits_ > 8 || whole_.low == whole_.high) return whole_;
    const float radius = std::max(-whole_.low, whole_.high);
    const Range start = is_symmetric() ? Range{-radius, radius} : whole_;
    const Range window = window_of_least_divergence(bins_, start, is_symmetric());
    return {std::max(whole_.low, window.low), std::min(whole_.high, window.high)};
  }

 private:
  bool is_symmetric() const {
    return scheme_ != Scheme::kAsymmetric &&
           (scheme_ != Scheme::kSymmetricUInt8 || whole_.low != 0);
  }

  std::vector<Histogram::Bin> bins_;
  Range whole_;
  Scheme scheme_;
  int bits_;
};

}  // namespace

void check_rule(const RangeRule& rule) {
  if (!rule.threshold) return;
  if (rule.method != RangeMethod::kTrimmed && rule.method != RangeMethod::kPercentile)
    fail("a threshold goes with the methods trimmed and percentile; choose one, or leave it out");
  if (*rule.threshold >= 50 && *rule.threshold <= 100) return;
  fail("the threshold {} is not a percentage from 50 to 100, such as 99.5", *rule.threshold);
}

Range choose_range(const Statistics& statistics, const Strings& group, const RangeRule& rule,
                   Scheme scheme, int bits) {
  using enum RangeMethod;
  const Distribution values(statistics.histogram(group), scheme, bits);
  const auto range_by = [&](RangeMethod method) {
    if (method == kMinMax) return values.whole();
    if (method == kTrimmed)
      return statistics.trimmed(group, rule.threshold.value_or(kTrimmedThreshold));
    if (method == kPercentile)
      return values.percentile(rule.threshold.value_or(kPercentileThreshold));
    if (method == kKl) return values.min_kl_range();
    return values.min_mse_range(method == kMse ? 1 : kClippingWeight);
  };
  Range best = range_by(rule.method);
  if (rule.method != kAuto) return best;
  for (const RangeMethod method : {kMinMax, kTrimmed, kPercentile, kKl, kMse}) {
    const Range tried = range_by(method);
    if (values.expected_mse(tried, kClippingWeight) < values.expected_mse(best, kClippingWeight))
      best = tried;
  }
  return best;
}

void choose_ranges(const Statistics& statistics, const RangeRule& rule, Choices& choices) {
  for (const Strings& group : statistics.groups) {
    int bits = 8;
    for (const std::string& name : group) bits = std::max(bits, choices.tensors[name].bits);
    const Range range = choose_range(statistics, group, rule, choices.scheme, bits);
    for (const std::string& name : group)
      choices.tensors[name] = {range.low, range.high, bits, rule.method != RangeMethod::kAuto};
  }
}

}  // namespace octavo::quant

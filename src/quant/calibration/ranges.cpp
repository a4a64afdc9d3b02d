#include "quant/calibration/ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace octavo::quant {
namespace {

constexpr double kTrimmedThreshold = 99.5;
constexpr double kPercentileThreshold = 99.99;

// Clipping errors all have one sign and fall on the values that matter most, so they cost more
// accuracy than rounding errors of the same energy.
constexpr double kClippingWeight = 2;

// The KL method spreads the histogram over kCells equal cells, and tries windows of those.
constexpr int64_t kCells = 2048;
constexpr int64_t kLevels = 255;
constexpr int64_t kStride = 8;  // Finer windows than the histogram's own bins would tell nothing.
constexpr double kRounding = 1e-12;  // Of windows that score alike, the widest wins.

// Spreads the bins over equal cells that cover `range`. Zeros are left out: every quantizer
// represents them exactly, and their spike would outweigh all other values.
std::vector<double> evenly_binned(const std::vector<Histogram::Bin>& bins, Range range) {
  std::vector<double> cells(kCells);
  const double per_unit = kCells / (static_cast<double>(range.high) - range.low);
  for (const Histogram::Bin& bin : bins) {
    if (bin.low == 0 && bin.high == 0) continue;
    const double from = (bin.low - range.low) * per_unit;
    const double to = (bin.high - range.low) * per_unit;
    const int64_t first = std::min(static_cast<int64_t>(from), kCells - 1);
    const int64_t last = std::min(static_cast<int64_t>(to), kCells - 1);
    for (int64_t cell = first; cell <= last; ++cell) {
      const auto left = static_cast<double>(cell);
      const double overlap = std::min(to, left + 1) - std::max(from, left);
      cells[cell] += first == last ? bin.count : bin.count * overlap / (to - from);
    }
  }
  return cells;
}

double times_log(double count) { return count > 0 ? count * std::log(count) : 0; }

// Running sums over the cells, so that a window costs as many steps as it has levels.
class Cells {
 public:
  explicit Cells(std::vector<double> counts) : counts_(std::move(counts)), sums_(1) {
    for (const double count : counts_) {
      const Sums last = sums_.back();
      sums_.push_back(
          {last.count + count, last.logs + times_log(count), last.occupied + (count > 0 ? 1 : 0)});
    }
  }

  double count(int64_t first, int64_t size) const {
    return sums_[first + size].count - sums_[first].count;
  }

  // Returns KL(P || Q). P is clipped to the window, and Q spreads each level's count evenly.
  double divergence(int64_t first, int64_t size) const {
    constexpr double kMinCount = 1e-4;
    const int64_t end = first + size;
    double sum = sums_[end].logs - sums_[first].logs;
    double coarse_total = 0;
    for (int64_t level = 0; level < kLevels; ++level) {
      const int64_t from = first + level * size / kLevels;
      const int64_t to = first + (level + 1) * size / kLevels;
      const double own = count(from, to - from);
      double occupied = sums_[to].occupied - sums_[from].occupied;
      // What is clipped falls into the window's outermost cells.
      const double clipped = from == first ? count(0, first)
                             : to == end   ? count(end, kCells - end)
                                           : 0;
      if (clipped > 0) {
        const double before = counts_[from == first ? first : end - 1];
        sum += times_log(before + clipped) - times_log(before);
        occupied += before > 0 ? 0 : 1;
      }
      if (occupied == 0) continue;
      const double coarse = std::max(own / occupied, kMinCount);
      coarse_total += coarse * occupied;
      sum -= (own + clipped) * std::log(coarse);
    }
    const double total = count(0, kCells);
    return sum / total + std::log(coarse_total / total);
  }

 private:
  struct Sums {
    double count = 0;
    double logs = 0;  // The sum of count * log(count).
    double occupied = 0;
  };

  std::vector<double> counts_;
  std::vector<Sums> sums_;  // For each cell, the sums over the cells before it.
};

// Returns the window with the least divergence within `start`, which must hold all the bins and 0.
// The result holds 0 too.
Range min_divergence_window(const std::vector<Histogram::Bin>& bins, Range start, bool symmetric) {
  const Cells cells(evenly_binned(bins, start));
  const double width = (static_cast<double>(start.high) - start.low) / kCells;
  const auto edge = [&](int64_t cell) {
    return cell == kCells ? start.high
                          : static_cast<float>(start.low + width * static_cast<double>(cell));
  };
  Range best = start;
  double min_score = std::numeric_limits<double>::infinity();
  for (int64_t first = 0, size = kCells; size >= kLevels; size -= 2 * kStride) {
    // A window that has lost most of the values can match what is left of them perfectly.
    if (2 * cells.count(first, size) <= cells.count(0, kCells)) break;
    if (const double score = cells.divergence(first, size); score < min_score - kRounding) {
      min_score = score;
      best = {edge(first), edge(first + size)};
    }
    // The next window is one stride shorter at each end, or two at one: whichever loses least.
    const auto kept_after = [&](int64_t cut) {
      const bool holds_zero = edge(first + cut) <= 0 && edge(first + cut + size - 2 * kStride) >= 0;
      return holds_zero ? cells.count(first + cut, size - 2 * kStride) : -1;
    };
    first +=
        symmetric ? kStride : std::ranges::max({kStride, 2 * kStride, int64_t{0}}, {}, kept_after);
  }
  return best;
}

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
    const Range window = min_divergence_window(bins_, start, is_symmetric());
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

}  // namespace octavo::quant

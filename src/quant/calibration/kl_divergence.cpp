#include "quant/calibration/kl_divergence.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace octavo::quant {
namespace {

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

}  // namespace

Range window_of_least_divergence(const std::vector<Histogram::Bin>& bins, Range start,
                                 bool symmetric) {
  const Cells cells(evenly_binned(bins, start));
  const double width = (static_cast<double>(start.high) - start.low) / kCells;
  const auto edge = [&](int64_t cell) {
    return cell == kCells ? start.high
                          : static_cast<float>(start.low + width * static_cast<double>(cell));
  };
  Range best = start;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t first = 0, size = kCells; size >= kLevels; size -= 2 * kStride) {
    // A window that has lost most of the values can match what is left of them perfectly.
    if (2 * cells.count(first, size) <= cells.count(0, kCells)) break;
    if (const double score = cells.divergence(first, size); score < least - kRounding) {
      least = score;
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

}  // namespace octavo::quant

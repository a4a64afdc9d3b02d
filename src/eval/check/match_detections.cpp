#include "eval/check/match_detections.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "base/dtype.h"
#include "eval/detection/detection.h"

namespace octavo {
namespace {

constexpr size_t kScore = 2;

// Returns the L1 distance of score and corners, or nothing if the two rows do not match.
std::optional<double> distance(const DetectionRow& a, const DetectionRow& b, const Limits& limits) {
  if (a[0] != b[0] || a[1] != b[1]) return std::nullopt;
  // A difference of exactly the tolerance must not fail through float rounding.
  const double tolerance = limits.at("box_tolerance") / 100 + 1e-7;
  double sum = 0;
  for (size_t i = kScore; i < a.size(); ++i) {
    const double difference = std::abs(a[i] - b[i]);
    if (!(difference <= tolerance)) return std::nullopt;
    sum += difference;
  }
  return sum;
}

// Returns the index of the closest match. Of equally close rows, the one at index `place` wins.
std::optional<size_t> closest(const DetectionRow& row, size_t place,
                              const std::vector<DetectionRow>& others, const Limits& limits) {
  std::optional<size_t> best;
  double min_distance = INFINITY;
  for (size_t i = 0; i < others.size(); ++i) {
    const auto gap = distance(row, others[i], limits);
    if (!gap || *gap > min_distance || (*gap == min_distance && i != place)) continue;
    best = i;
    min_distance = *gap;
  }
  return best;
}

}  // namespace

std::vector<DetectionRow> rows_of(const Tensor& table) {
  constexpr int64_t kColumns = std::tuple_size_v<DetectionRow>;
  const Floats values = to_floats(table);
  std::vector<DetectionRow> rows;
  for (auto row = values.begin(); values.end() - row >= kColumns && !(*row < 0); row += kColumns) {
    if (std::count(row, row + kColumns, 0.0F) == kColumns) break;
    std::copy_n(row, kColumns, rows.emplace_back().begin());
  }
  return rows;
}

std::vector<DetectionRow> decoded_rows(const std::vector<Tensor>& outputs,
                                       const ImagePlacement& placement,
                                       const MetricOptions& options) {
  const auto x = [&](double pixels) { return static_cast<float>(pixels / placement.image_width); };
  const auto y = [&](double pixels) { return static_cast<float>(pixels / placement.image_height); };
  std::vector<DetectionRow> rows;
  for (const auto& [box, label, score] : decode_detections(outputs, placement, options)) {
    rows.push_back({0, static_cast<float>(label), score, x(box.left), y(box.top),
                    x(box.left + box.width), y(box.top + box.height)});
  }
  return rows;
}

void drop_marginal_rows(std::vector<DetectionRow>& result, std::vector<DetectionRow>& expected,
                        double threshold, const Limits& limits) {
  const auto drop = [&](std::vector<DetectionRow>& rows, const std::vector<DetectionRow>& others) {
    std::erase_if(rows, [&](const DetectionRow& row) {
      return row[kScore] < threshold && std::ranges::none_of(others, [&](const auto& other) {
               return other[kScore] >= threshold && distance(row, other, limits);
             });
    });
  };
  drop(result, expected);
  drop(expected, result);
}

std::vector<Measure> match_detections(const std::vector<DetectionRow>& result,
                                      const std::vector<DetectionRow>& expected,
                                      const Limits& limits) {
  int64_t matches = 0;
  int64_t moved = 0;
  std::set<size_t> taken;
  for (size_t i = 0; i < result.size(); ++i) {
    const auto match = closest(result[i], i, expected, limits);
    if (!match) continue;
    ++matches;
    moved += *match != i ? 1 : 0;
    taken.insert(*match);
  }
  const auto percent = [&](const char* name, int64_t part, int64_t whole) {
    const double value = 100 * static_cast<double>(part) / static_cast<double>(whole);
    return Measure{name, part == 0 ? 0 : value, limits.at(name)};
  };
  const int64_t found = std::ssize(result);
  return {percent("box_count", std::abs(found - std::ssize(expected)), std::ssize(expected)),
          percent("unmatched", found - matches, found), percent("reordered", moved / 2, matches),
          percent("duplicates", matches - std::ssize(taken), matches)};
}

}  // namespace octavo

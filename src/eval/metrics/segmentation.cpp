// The metrics of semantic segmentation: mean intersection over union, and pixel accuracy.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/dtype.h"
#include "eval/metrics/built_in.h"

namespace octavo {
namespace {

struct ClassMap {
  int64_t height = 0;
  int64_t width = 0;
  int64_t classes = 0;  // 0 if the output does not tell.
  bool binary = false;
  Ints labels;
};

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

// Of [a, b, c], the two axes shaped most like the input are the spatial ones.
bool has_channels_first(const Shape& shape, double input_aspect) {
  if (shape[0] == 1 || shape[2] == 1) return shape[0] == 1;
  const double first = std::abs(std::log(ratio(shape[1], shape[2]) / input_aspect));
  const double last = std::abs(std::log(ratio(shape[0], shape[1]) / input_aspect));
  return first == last ? shape[0] <= shape[2] : first < last;
}

// Scores that all lie in 0..1 are probabilities; others are logits.
Ints foreground_of(const Floats& scores) {
  const auto [lowest, highest] = std::ranges::minmax(scores);
  const float threshold = lowest >= 0 && highest <= 1 ? 0.5F : 0;
  Ints labels;
  for (const float score : scores) labels.push_back(score > threshold ? 1 : 0);
  return labels;
}

ClassMap class_map_of(const Tensor& output, double input_aspect) {
  Shape shape = output.shape();
  if (shape.size() == 4 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (shape.size() != 3 || output.size() == 0) {
    fail("miou needs a map of classes, but the output has shape {}", to_string(output.shape()));
  }
  const bool first = has_channels_first(shape, input_aspect);
  ClassMap map{shape[first ? 1 : 0], shape[first ? 2 : 1], shape[first ? 0 : 2]};
  if (map.classes == 1) {
    map.binary = is_float(output.dtype());
    map.classes = 0;
    map.labels = map.binary ? foreground_of(to_floats(output)) : to_ints(output);
    return map;
  }
  const Floats scores = to_floats(output);
  const int64_t pixels = map.height * map.width;
  Floats best(pixels, -std::numeric_limits<float>::infinity());
  map.labels.resize(pixels);
  for (int64_t c = 0; c < map.classes; ++c) {
    for (int64_t i = 0; i < pixels; ++i) {
      const float score = scores[first ? c * pixels + i : i * map.classes + c];
      if (!(score > best[i])) continue;
      best[i] = score;
      map.labels[i] = c;
    }
  }
  return map;
}

// For each of a mask's `size` pixels along an axis, which of `cells` outputs covers it, or -1.
Ints cells_along(int64_t size, int64_t cells, int64_t image_size, int64_t input_size, double scale,
                 double offset) {
  Ints result;
  for (int64_t i = 0; i < size; ++i) {
    double place = ratio(2 * i + 1, 2 * size);
    if (input_size > 0) {
      place = (place * static_cast<double>(image_size) * scale + offset) /
              static_cast<double>(input_size);
    }
    const auto cell = static_cast<int64_t>(place * static_cast<double>(cells));
    result.push_back(place >= 0 && place < 1 ? std::min(cell, cells - 1) : -1);
  }
  return result;
}

class MeanIou : public Metric {
 public:
  explicit MeanIou(MetricOptions options) : options_(std::move(options)) {}

  void add(const Outcome& outcome) override {
    const Tensor& mask = outcome.truth.target;
    if (mask.rank() != 2 || mask.size() == 0) fail("miou needs a mask per sample; see `labels`");
    const int64_t height = mask.shape()[0];
    const int64_t width = mask.shape()[1];
    const ImagePlacement& at = outcome.placement;
    const ClassMap map = class_map_of(
        chosen_output(outcome.outputs, options_.output),
        at.input_width > 0 ? ratio(at.input_height, at.input_width) : ratio(height, width));
    const Ints rows =
        cells_along(height, map.height, at.image_height, at.input_height, at.scale_y, at.offset_y);
    const Ints columns =
        cells_along(width, map.width, at.image_width, at.input_width, at.scale_x, at.offset_x);
    const Ints truth = to_ints(mask);
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width && rows[y] >= 0; ++x) {
        if (columns[x] < 0) continue;
        count(truth[y * width + x], map.labels[rows[y] * map.width + columns[x]], map);
      }
    }
  }

  std::vector<Score> scores() const override {
    double total = 0;
    int64_t correct = 0;
    int64_t pixels = 0;
    for (const auto& [label, counts] : classes_) {
      total +=
          ratio(counts.correct, counts.correct + counts.false_negatives + counts.false_positives);
      correct += counts.correct;
      pixels += counts.correct + counts.false_negatives;
    }
    if (pixels == 0) return {};
    return {{"miou", 100 * total / static_cast<double>(classes_.size())},
            {"pixel_accuracy", 100 * ratio(correct, pixels)}};
  }

 private:
  struct Counts {
    int64_t correct = 0;
    int64_t false_negatives = 0;
    int64_t false_positives = 0;
  };

  void count(int64_t label, int64_t predicted, const ClassMap& map) {
    // White is the foreground of a black-and-white mask, although it is the default ignore_label.
    const bool is_white_foreground = map.binary && label == 255;
    if (label == options_.ignore_label && !is_white_foreground) return;
    if (map.binary) label = label != 0 ? 1 : 0;
    if (map.classes > 0 && (label < 0 || label >= map.classes)) {
      fail("the mask's label {} is out of range: the model has classes 0 to {}", label,
           map.classes - 1);
    }
    if (label == predicted) {
      ++classes_[label].correct;
    } else {
      ++classes_[label].false_negatives;
      ++classes_[predicted].false_positives;
    }
  }

  MetricOptions options_;
  std::map<int64_t, Counts> classes_;  // Only classes that occur in a mask or a prediction.
};

}  // namespace

std::unique_ptr<Metric> make_mean_iou(const MetricOptions& options) {
  return std::make_unique<MeanIou>(options);
}

}  // namespace octavo

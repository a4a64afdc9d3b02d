#include "formats/common/ops/ssd.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "ops/vision/detection.h"

namespace octavo::ssd {
namespace {

// Below any score, but finite, so that calibration measures a finite range.
constexpr double kNoScore = -1e4;

// Returns the aspect ratios other than 1, each once.
Floats distinct_ratios(const PriorSizes& sizes) {
  Floats ratios = {1};
  for (const float ratio : sizes.aspect_ratios) {
    if (!(ratio > 0)) fail("an aspect ratio is {}, but must be positive", ratio);
    const auto same = [&](float other) { return std::fabs(ratio - other) < 1e-6F; };
    if (std::ranges::any_of(ratios, same)) continue;
    ratios.push_back(ratio);
    if (sizes.flip) ratios.push_back(1 / ratio);
  }
  return {ratios.begin() + 1, ratios.end()};
}

// Has one method for each stage of a DetectionOutput. Suppression only marks candidates, so no
// shape after it depends on the data.
class Detector {
 public:
  Detector(Builder& b, const DetectionOutput& layer, ValueId offsets, ValueId scores,
           ValueId priors)
      : b_(b), layer_(layer) {
    const Shape score_shape = b.type(scores).shape();
    const Shape prior_shape = b.type(priors).shape();
    if (score_shape.empty() || prior_shape.size() != 3) fail("its inputs have the wrong ranks");
    images_ = score_shape[0];
    priors_ = prior_shape[2] / (layer.image.width > 0 ? 5 : 4);
    const int64_t boxes = element_count(Shape{images_, priors_});
    classes_ = boxes == 0 ? 0 : element_count(score_shape) / boxes;
    const int64_t box_sets = layer.share_location ? 1 : classes_;
    if (classes_ == 0 || (layer.classes != 0 && layer.classes != classes_) ||
        element_count(b.type(offsets).shape()) != boxes * box_sets * 4) {
      fail("the offsets {} and the scores {} do not fit {} priors and the number of classes",
           to_string(b.type(offsets)), to_string(b.type(scores)), priors_);
    }
    const int64_t per_class = layer.max_per_class > 0 ? layer.max_per_class : priors_;
    const int64_t per_image =
        layer.max_per_image > 0 ? layer.max_per_image : element_count(Shape{per_class, classes_});
    rows_ = element_count(Shape{images_, per_image});
    limits::kBoxes.check(std::max(rows_, boxes * classes_), "its candidates or its results");
    for (int64_t label = 0; label < classes_; ++label) {
      if (label != layer.background) labels_.push_back(label);
    }
    if (labels_.empty()) fail("it has no class but the background");
    candidates_ = std::min(per_class, priors_);
    choose_candidates(decode(reshape(offsets, {images_, priors_, box_sets, 4}), priors), scores);
  }

  ValueId detections() { return rows_for(best_candidates(suppress())); }

 private:
  ValueId reshape(ValueId x, const Ints& shape) {
    return b_.add(ops::Reshape{}, {x, b_.ints(shape)});
  }
  ValueId integer(int64_t value) { return b_.constant(Tensor::scalar(value)); }
  ValueId to_float(ValueId x) { return b_.add(ops::Cast{DType::kFloat32}, {x}); }
  ValueId clip(ValueId x) { return b_.add(ops::Clip{}, {x, b_.scalar(0), b_.scalar(1)}); }
  ValueId join(ValueId x, ValueId y) { return b_.add(ops::Concat{.axis = -1}, {x, y}); }
  ValueId slice(ValueId x, int64_t axis, int64_t begin, int64_t end) {
    return b_.add(ops::Slice{}, {x, b_.ints({begin}), b_.ints({end}), b_.ints({axis})});
  }

  // From [images, priors, sets, 4] to corners of the same shape.
  ValueId decode(ValueId offsets, ValueId priors) {
    const auto prior_row = [&](int64_t row, int64_t width) {
      const ValueId values = slice(slice(priors, 1, row, row + 1), 2, 0, priors_ * width);
      return slice(reshape(values, {0, priors_, 1, width}), -1, width - 4, width);
    };
    const auto [width, height] = layer_.image;
    ValueId corners = prior_row(0, width > 0 ? 5 : 4);
    if (width > 0)
      corners = b_.add(ops::Div{}, {corners, b_.floats({width, height, width, height})});
    if (!layer_.variance_in_target) offsets = b_.add(ops::Mul{}, {offsets, prior_row(1, 4)});
    if (layer_.code == BoxCode::kCorner) return b_.add(ops::Add{}, {corners, offsets});

    const ValueId low = slice(corners, -1, 0, 2);
    const ValueId size = b_.add(ops::Sub{}, {slice(corners, -1, 2, 4), low});
    if (layer_.code == BoxCode::kCornerSize) {
      return b_.add(ops::Add{}, {corners, b_.add(ops::Mul{}, {offsets, join(size, size)})});
    }
    const ValueId half = b_.add(ops::Mul{}, {size, b_.scalar(0.5)});
    const ValueId shift = b_.add(ops::Mul{}, {slice(offsets, -1, 0, 2), size});
    const ValueId center = b_.add(ops::Add{}, {shift, b_.add(ops::Add{}, {low, half})});
    const ValueId half_size =
        b_.add(ops::Mul{}, {b_.add(ops::Exp{}, {slice(offsets, -1, 2, 4)}), half});
    return join(b_.add(ops::Sub{}, {center, half_size}), b_.add(ops::Add{}, {center, half_size}));
  }

  // Keeps the best boxes of each image and class, best first.
  void choose_candidates(ValueId boxes, ValueId scores) {
    scores = b_.add(ops::Transpose{{0, 2, 1}}, {reshape(scores, {images_, priors_, classes_})});
    scores = b_.add(ops::Gather{.axis = 1}, {scores, b_.ints(labels_)});
    const ValueIds best = b_.add(ops::TopK{}, {scores, b_.ints({candidates_})}, 2);
    const int64_t sets = layer_.share_location ? 1 : classes_;
    Ints first_boxes;
    for (int64_t image = 0; image < images_; ++image) {
      for (const int64_t label : labels_)
        first_boxes.push_back(image * priors_ * sets + label % sets);
    }
    const ValueId box_offsets =
        b_.add(ops::Mul{}, {reshape(best[1], {-1, candidates_}), integer(sets)});
    const ValueId box_indices =
        b_.add(ops::Add{}, {box_offsets, reshape(b_.ints(first_boxes), {-1, 1})});
    boxes_ = b_.add(ops::Gather{}, {reshape(boxes, {-1, 4}), box_indices});
    if (layer_.clip_before) boxes_ = clip(boxes_);
    scores_ = reshape(best[0], {-1, 1, candidates_});
  }

  // The candidates' scores, with kNoScore for those that are too low or overlap a better one.
  ValueId suppress() {
    // A box with swapped corners counts as empty, whereas NonMaxSuppression would swap them back.
    const ValueId low = slice(boxes_, -1, 0, 2);
    const ValueId boxes = join(low, b_.add(ops::Max{}, {low, slice(boxes_, -1, 2, 4)}));
    const ValueId kept = b_.add(ops::NonMaxSuppression{}, {boxes, scores_, b_.ints({candidates_}),
                                                           b_.floats({layer_.overlap_threshold}),
                                                           b_.floats({layer_.score_threshold})});
    const ValueId none =
        b_.add(ops::ConstantOfShape{from_doubles(DType::kFloat32, {1}, {kNoScore})},
               {b_.ints(b_.type(scores_).shape())});
    return b_.add(ops::ScatterND{}, {none, kept, b_.add(ops::GatherND{}, {scores_, kept})});
  }

  int64_t candidates_per_image() const { return std::ssize(labels_) * candidates_; }

  // Returns each output row's index among all candidates. An unused row gets their count.
  ValueId best_candidates(ValueId scores) {
    const int64_t kept_count = std::min(rows_ / images_, candidates_per_image());
    const ValueIds best =
        b_.add(ops::TopK{}, {reshape(scores, {images_, -1}), b_.ints({kept_count})}, 2);
    Ints firsts = iota(images_);
    for (int64_t& first : firsts) first *= candidates_per_image();
    const ValueId spare = integer(images_ * candidates_per_image());
    ValueId indices = b_.add(ops::Add{}, {best[1], reshape(b_.ints(firsts), {-1, 1})});
    const ValueId kept = b_.add(ops::Greater{}, {best[0], b_.scalar(kNoScore)});
    indices = reshape(b_.add(ops::Where{}, {kept, indices, spare}), {-1});
    indices = b_.add(ops::TopK{.largest = false}, {indices, b_.ints({images_ * kept_count})}, 2)[0];
    return b_.add(ops::Pad{}, {indices, b_.ints({0, rows_ - images_ * kept_count}), spare});
  }

  ValueId rows_for(ValueId indices) {
    Floats tags;
    for (int64_t image = 0; image < images_; ++image) {
      for (const int64_t label : labels_) {
        tags.insert(tags.end(), {static_cast<float>(image), static_cast<float>(label)});
      }
    }
    // Each table ends in a row of zeros, for the spare rows.
    const auto look_up = [&](ValueId table, int64_t width, ValueId rows) {
      const ValueId padded =
          b_.add(ops::Pad{}, {reshape(table, {-1, width}), b_.ints({0, 0, 1, 0})});
      return b_.add(ops::Gather{}, {padded, rows});
    };
    const ValueId lists = b_.add(ops::Div{}, {indices, integer(candidates_)});
    const ValueId used = to_float(b_.add(ops::Less{}, {lists, integer(std::ssize(tags) / 2)}));
    const ValueId count = b_.add(ops::ReduceSum{}, {used});
    const ValueId row_numbers = reshape(to_float(b_.ints(iota(rows_))), {-1, 1});
    const ValueId is_end = to_float(b_.add(ops::Equal{}, {row_numbers, count}));
    const ValueId marker = b_.add(ops::Mul{}, {is_end, b_.floats({1, 0})});
    const ValueId tagged = b_.add(ops::Sub{}, {look_up(b_.floats(tags), 2, lists), marker});
    const ValueId boxes = look_up(boxes_, 4, indices);
    const ValueId rows = b_.add(ops::Concat{.axis = 1}, {tagged, look_up(scores_, 1, indices),
                                                         layer_.clip_after ? clip(boxes) : boxes});
    return reshape(rows, {1, 1, rows_, 7});
  }

  Builder& b_;
  const DetectionOutput& layer_;
  int64_t images_ = 0;
  int64_t priors_ = 0;
  int64_t classes_ = 0;
  int64_t rows_ = 0;
  int64_t candidates_ = 0;  // For each image and class.
  Ints labels_;             // All but the background.
  ValueId boxes_;           // [images * labels, candidates, 4]
  ValueId scores_;          // [images * labels, 1, candidates]
};

}  // namespace

std::vector<Size> prior_sizes(const PriorSizes& sizes) {
  if (sizes.min_sizes.empty()) fail("'min_size' is missing");
  if (!sizes.max_sizes.empty() && sizes.max_sizes.size() != sizes.min_sizes.size()) {
    fail("there must be one max_size for each min_size, or none");
  }
  limits::kPriorShapes.check(sizes.min_sizes.size() * (sizes.aspect_ratios.size() + 1),
                             "its sizes times its aspect ratios");
  const Floats ratios = distinct_ratios(sizes);
  std::vector<Size> boxes;
  for (size_t i = 0; i < sizes.min_sizes.size(); ++i) {
    const float side = sizes.min_sizes[i];
    boxes.push_back({side, side});
    for (const float ratio : ratios)
      boxes.push_back({side * std::sqrt(ratio), side / std::sqrt(ratio)});
    if (sizes.max_sizes.empty()) continue;
    const float larger = std::sqrt(side * sizes.max_sizes[i]);
    boxes.insert(boxes.end() - (sizes.larger_square_last ? 0 : std::ssize(ratios)),
                 {larger, larger});
  }
  return boxes;
}

Tensor prior_boxes(const PriorGrid& grid, const std::vector<Size>& boxes, FilledBytes& filled) {
  const double count =
      double{grid.cells.width} * grid.cells.height * static_cast<double>(boxes.size());
  if (count < 1 || count > 0x1p62 || grid.cells.width < 1) fail("it would make {} boxes", count);
  limits::kBoxes.check(static_cast<uint64_t>(count), "its priors");
  filled.add(DType::kFloat32, {2, static_cast<int64_t>(count), 4});
  const Floats variances = grid.variances.empty() ? Floats{0.1F} : grid.variances;
  if (variances.size() != 1 && variances.size() != 4) fail("it needs one variance, or four");
  const auto [width, height] = grid.image;
  const bool spread = grid.step.width == 0 || grid.step.height == 0;
  const Size step = spread ? Size{width / grid.cells.width, height / grid.cells.height} : grid.step;
  Floats values;
  for (int row = 0; row < static_cast<int>(grid.cells.height); ++row) {
    for (int column = 0; column < static_cast<int>(grid.cells.width); ++column) {
      const float x = (static_cast<float>(column) + grid.offset) * step.width;
      const float y = (static_cast<float>(row) + grid.offset) * step.height;
      for (const Size& box : boxes) {
        values.insert(values.end(), {(x - box.width / 2) / width, (y - box.height / 2) / height,
                                     (x + box.width / 2) / width, (y + box.height / 2) / height});
      }
    }
  }
  if (grid.clip) {
    for (float& value : values) value = std::clamp(value, 0.0F, 1.0F);
  }
  const int64_t length = std::ssize(values);
  for (int64_t i = 0; i < length; ++i) values.push_back(variances[i % variances.size()]);
  return Tensor::of({2, length}, values);
}

ValueId detection_output(Builder& b, const DetectionOutput& layer, ValueId offsets, ValueId scores,
                         ValueId priors) {
  return Detector(b, layer, offsets, scores, priors).detections();
}

}  // namespace octavo::ssd

#include "ops/vision/sampling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/operands.h"
#include "ops/vision/interpolation.h"

namespace octavo::ops {
namespace {

// An element that a sample reads.
struct Tap {
  int64_t offset;
  double weight;
};
using Taps = std::vector<Tap>;

// The taps over some axes, extended by those over the next axis.
Taps combine(const Taps& outer, const Taps& inner, int64_t inner_extent) {
  Taps taps;
  taps.reserve(outer.size() * inner.size());
  for (const Tap& a : outer) {
    for (const Tap& b : inner)
      taps.push_back({a.offset * inner_extent + b.offset, a.weight * b.weight});
  }
  return taps;
}

double weighted_sum(const Taps& taps, const double* plane) {
  double sum = 0;
  for (const Tap& tap : taps) sum += tap.weight * plane[tap.offset];
  return sum;
}

// Mirrors `position` at the ends of [low, high] until it lies between them.
double reflect(double position, double low, double high) {
  const double range = high - low;
  if (range <= 0) return low;
  const double phase = std::fmod(std::fabs(position - low), 2 * range);
  return low + (phase <= range ? phase : 2 * range - phase);
}

class GridSampler {
 public:
  explicit GridSampler(const GridSample& op)
      : filter_(Filter(choice_of("mode", op.mode, {"nearest", "linear", "cubic"}))),
        padding_(
            Padding(choice_of("padding_mode", op.padding_mode, {"zeros", "border", "reflection"}))),
        margin_(op.align_corners ? 0 : 0.5) {}

  // The taps along one axis, for a coordinate that runs from -1 to 1 over the feature map.
  Taps taps(double coordinate, int64_t extent) const {
    const auto last = static_cast<double>(extent - 1);
    const double position = (coordinate + 1) / 2 * (last + 2 * margin_) - margin_;
    Taps result;
    if (extent == 0 || !std::isfinite(position)) return result;
    const auto add = [&](double source, double weight) {
      if (padding_ == Padding::kZeros && (source < 0 || source > last)) return;
      if (padding_ == Padding::kReflection) source = reflect(source, -margin_, last + margin_);
      result.push_back({static_cast<int64_t>(std::clamp(source, 0.0, last)), weight});
    };
    if (filter_ == Filter::kNearest) {
      const bool mirrored = padding_ == Padding::kReflection;
      add(std::nearbyint(mirrored ? reflect(position, -margin_, last + margin_) : position), 1);
      return result;
    }
    const int radius = filter_ == Filter::kLinear ? 1 : 2;
    const double below = std::floor(position);
    for (int step = 1 - radius; step <= radius; ++step) {
      const double distance = position - below - step;
      add(below + step, radius == 1 ? linear_weight(distance) : cubic_weight(distance, -0.75));
    }
    return result;
  }

 private:
  enum class Filter { kNearest, kLinear, kCubic };
  enum class Padding { kZeros, kBorder, kReflection };

  Filter filter_;
  Padding padding_;
  double margin_;  // How far the map's edge lies beyond the centre of its last element.
};

// The number of taps doubles with each axis.
constexpr int64_t kMaxSampledAxes = 5;

// Far more than any real region needs, and few enough to keep a damaged one from hanging.
constexpr int64_t kMaxSamplesPerAxis = 1024;

// For each sample of one bin of a region, its taps along one axis.
std::vector<Taps> bin_samples(const RoiAlign& op, double begin, double end, int64_t bin,
                              int64_t bins, int64_t extent) {
  const bool half_pixel = op.coordinate_transformation_mode == "half_pixel";
  const double start = begin * op.spatial_scale - (half_pixel ? 0.5 : 0);
  const double length = (end - begin) * op.spatial_scale;
  const double size = (half_pixel ? length : std::max(length, 1.0)) / static_cast<double>(bins);
  const double count = op.sampling_ratio > 0 ? static_cast<double>(op.sampling_ratio)
                                             : std::ceil(static_cast<float>(size));
  if (!(count <= kMaxSamplesPerAxis)) {
    fail("a region from {} to {} needs more than {} samples along a bin", begin, end,
         kMaxSamplesPerAxis);
  }
  std::vector<Taps> samples(static_cast<size_t>(std::max(count, 0.0)));
  const auto last = static_cast<double>(extent - 1);
  for (size_t i = 0; i < samples.size(); ++i) {
    double position =
        start + size * (static_cast<double>(bin) + (static_cast<double>(i) + 0.5) / count);
    if (extent == 0 || !(position >= -1 && position <= last + 1)) continue;
    position = std::clamp(position, 0.0, last);
    const auto below = static_cast<int64_t>(position);
    const double fraction = position - static_cast<double>(below);
    samples[i] = {{below, 1 - fraction}, {std::min(below + 1, extent - 1), fraction}};
  }
  return samples;
}

// ONNX takes the largest of the weighted taps, and not of the samples that they add up to.
double largest_tap(const std::vector<Taps>& samples, const double* plane) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const Taps& taps : samples) {
    if (taps.empty()) largest = std::max(largest, 0.0);
    for (const Tap& tap : taps) largest = std::max(largest, tap.weight * plane[tap.offset]);
  }
  return largest;
}

double mean_sample(const std::vector<Taps>& samples, const double* plane) {
  double sum = 0;
  for (const Taps& taps : samples) sum += weighted_sum(taps, plane);
  return sum / static_cast<double>(samples.size());
}

}  // namespace

void GridSample::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  [[maybe_unused]] const GridSampler checks_the_modes(*this);
  const TensorType& ranked = float_input(c, 1).has_rank() ? c.type(1) : c.type(0);
  if (!ranked.has_rank()) return c.set(0, c.type(0));
  expect_spatial(ranked);
  if (ranked.rank() - 2 > kMaxSampledAxes) {
    unsupported("it has {} spatial axes; up to {} are supported", ranked.rank() - 2,
                kMaxSampledAxes);
  }
  const Dims x = dims_of_rank(c, 0, "the input", ranked.rank());
  const Dims grid = dims_of_rank(c, 1, "the grid", ranked.rank());
  merge(grid.back(), ranked.rank() - 2, "the grid's coordinates and the input's spatial axes");
  const Dim batch = merge(x[0], grid[0], "the batches of the input and of the grid");
  c.set(0, {c.type(0).dtype, with_leading(batch, x[1], Dims(grid.begin() + 1, grid.end() - 1))});
}

void GridSample::run(RunContext& c) const {
  const GridSampler sampler(*this);
  const Shape& shape = c.input(0).shape();
  const Ints extents = spatial(shape);
  const std::vector<double> x = to_doubles(c.input(0));
  const std::vector<double> grid = to_doubles(c.input(1));
  const int64_t plane = element_count(extents);
  const int64_t points = element_count(spatial(c.output_shape(0)));
  std::vector<double> y(element_count(c.output_shape(0)));
  for (int64_t point = 0; point < shape[0] * points; ++point) {
    Taps taps = {{0, 1}};
    // The grid gives the last axis first.
    size_t coordinate = (point + 1) * extents.size();
    for (const int64_t extent : extents) {
      taps = combine(taps, sampler.taps(grid[--coordinate], extent), extent);
    }
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const int64_t map = point / points * shape[1] + channel;
      y[map * points + point % points] = weighted_sum(taps, x.data() + map * plane);
    }
  }
  c.set_doubles(0, y);
}

void RoiAlign::infer(InferContext& c) const {
  c.expect_inputs(3, 3);
  choice_of("mode", mode, {"avg", "max"});
  choice_of("coordinate_transformation_mode", coordinate_transformation_mode,
            {"half_pixel", "output_half_pixel"});
  if (output_height < 1 || output_width < 1 || sampling_ratio < 0) {
    fail("output_height and output_width must be at least 1, and sampling_ratio at least 0");
  }
  expect_kind(c, 2, Kinds::kIntegers);
  const Dims x = dims_of_rank(c, 0, "the input", 4);
  expect_dims(c, 1, "the regions", {Dim(), 4});
  const Dim regions = merge(c.type(1).dim(0), dims_of_rank(c, 2, "the batch indices", 1)[0],
                            "the numbers of regions and of batch indices");
  c.set(0, {float_input(c, 0).dtype, Dims{regions, x[1], output_height, output_width}});
}

void RoiAlign::run(RunContext& c) const {
  const Shape& shape = c.input(0).shape();
  const std::vector<double> x = to_doubles(c.input(0));
  const std::vector<double> regions = to_doubles(c.input(1));
  const Ints images = to_ints(c.input(2));
  std::vector<double> y(element_count(c.output_shape(0)));
  const int64_t bins = output_height * output_width;
  const auto reduce = mode == "avg" ? mean_sample : largest_tap;
  for (int64_t r = 0; r < std::ssize(images) && !y.empty(); ++r) {
    if (images[r] < 0 || images[r] >= shape[0]) {
      fail("batch index {} is out of range for a batch of {}", images[r], shape[0]);
    }
    const double* box = &regions[4 * r];
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto rows =
          bin_samples(*this, box[1], box[3], bin / output_width, output_height, shape[2]);
      const auto columns =
          bin_samples(*this, box[0], box[2], bin % output_width, output_width, shape[3]);
      std::vector<Taps> samples;
      for (const Taps& row : rows) {
        for (const Taps& column : columns) samples.push_back(combine(row, column, shape[3]));
      }
      for (int64_t channel = 0; channel < shape[1] && !samples.empty(); ++channel) {
        const double* plane = x.data() + (images[r] * shape[1] + channel) * shape[2] * shape[3];
        y[(r * shape[1] + channel) * bins + bin] = reduce(samples, plane);
      }
    }
  }
  c.set_doubles(0, y);
}

}  // namespace octavo::ops

// Every method is a separable filter, so they differ only in their tables of weights.
#include "data/images/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/shape.h"
#include "base/vectorized.h"

namespace octavo {
namespace {

// Output pixel i is the sum of weights[i * taps + k] times source pixel first[i] + k.
template <class Number>
struct Filter {
  int64_t taps = 0;
  Ints first;
  std::vector<Number> weights;
};

constexpr int64_t kLanes = 4;

// Pillow's arithmetic, which gives identical results: fixed point, rounded to uint8 between passes.
struct FixedPoint {
  using Number = int32_t;
  using Pixel = Number __attribute__((vector_size(kLanes * sizeof(Number))));
  static constexpr int kFractionBits = 22;

  static Number weight(double real) {
    return static_cast<Number>(std::lround(real * (1 << kFractionBits)));
  }
  static int32_t level(Number sum) {
    return std::clamp((sum + (1 << (kFractionBits - 1))) >> kFractionBits, 0, 255);
  }
  static Number between_passes(Number sum) { return level(sum); }
};

// OpenCV's own arithmetic varies with the CPU, but it never rounds between the passes.
struct FloatingPoint {
  using Number = float;
  using Pixel = Number __attribute__((vector_size(kLanes * sizeof(Number))));

  static Number weight(double real) { return static_cast<Number>(real); }
  static int32_t level(Number sum) {
    const float raised = sum + 0.5F;
    return std::clamp(static_cast<int32_t>(raised), 0, 255);
  }
  static Number between_passes(Number sum) { return sum; }
};

// The weights of consecutive source pixels, which may lie past the edges.
struct Taps {
  int64_t first = 0;
  std::vector<double> weights;
};

int64_t floor_of(double x) { return static_cast<int64_t>(std::floor(x)); }

// Keys' cubic convolution kernel.
double cubic(double distance, double a) {
  const double x = std::abs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

// The kernel is stretched by the shrinking factor, and cut off at the edges.
void pillow_taps(Interpolation method, const ResizeAxis& axis, int64_t i, Taps& taps) {
  const double inverse_scale =
      static_cast<double>(axis.source_size) / static_cast<double>(axis.size);
  const double filter_scale = std::max(inverse_scale, 1.0);
  const double radius = method == Interpolation::kBicubic    ? 2
                        : method == Interpolation::kBilinear ? 1
                                                             : 0.5;
  const double centre = (static_cast<double>(i) + 0.5) * inverse_scale;
  taps.first = std::max<int64_t>(floor_of(centre - radius * filter_scale + 0.5), 0);
  const int64_t end = std::min(floor_of(centre + radius * filter_scale + 0.5), axis.source_size);
  for (int64_t source = taps.first; source < end; ++source) {
    const double x = (static_cast<double>(source) - centre + 0.5) * (1 / filter_scale);
    if (method == Interpolation::kBicubic) {
      taps.weights.push_back(cubic(x, -0.5));
    } else if (method == Interpolation::kBilinear) {
      taps.weights.push_back(std::max(1 - std::abs(x), 0.0));
    } else {
      taps.weights.push_back(x > -0.5 && x <= 0.5 ? 1 : 0);
    }
  }
}

// The kernel keeps its width, and edge pixels repeat. `shrinks` is true if neither axis grows.
void opencv_taps(Interpolation method, const ResizeAxis& axis, bool shrinks, int64_t i,
                 Taps& taps) {
  const double scale = static_cast<double>(axis.size) / static_cast<double>(axis.source_size);
  const double inverse_scale = 1 / scale;
  const double left = static_cast<double>(i) * inverse_scale;
  taps.first = floor_of(left);
  if (method == Interpolation::kNearest) {
    taps.weights = {1};
  } else if (method == Interpolation::kArea && shrinks) {
    for (int64_t source = taps.first; static_cast<double>(source) < left + inverse_scale;
         ++source) {
      const auto edge = static_cast<double>(source);
      taps.weights.push_back(std::min(edge + 1, left + inverse_scale) - std::max(edge, left));
    }
  } else if (method == Interpolation::kArea) {
    // Rounding to float undoes the error in `left` where that should be a whole number.
    const double beyond = static_cast<float>(static_cast<double>(i + 1) -
                                             static_cast<double>(taps.first + 1) * scale);
    const double t = beyond <= 0 ? 0 : beyond - std::floor(beyond);
    taps.weights = {1 - t, t};
  } else {
    const double centre = (static_cast<double>(i) + 0.5) * inverse_scale - 0.5;
    const double t = centre - std::floor(centre);
    taps.first = floor_of(centre);
    taps.weights = {1 - t, t};
    if (method == Interpolation::kBicubic) {
      --taps.first;
      taps.weights = {cubic(t + 1, -0.75), cubic(t, -0.75), cubic(1 - t, -0.75),
                      cubic(2 - t, -0.75)};
    }
  }
}

std::vector<Taps> taps_along(const ResizeAxis& axis, Interpolation method, ResizeStyle style,
                             bool shrinks) {
  std::vector<Taps> all(axis.count);
  if (axis.size == axis.source_size) method = Interpolation::kNearest;  // One tap does it.
  if (style == ResizeStyle::kPillow && method == Interpolation::kNearest) {
    // Pillow adds up its steps, and their rounding errors settle which pixel wins a tie.
    const double inverse_scale =
        static_cast<double>(axis.source_size) / static_cast<double>(axis.size);
    double centre = inverse_scale / 2;
    for (int64_t i = -axis.begin; i < axis.count; ++i, centre += inverse_scale) {
      if (i >= 0) all[i] = {floor_of(centre), {1}};
    }
    return all;
  }
  for (int64_t i = 0; i < axis.count; ++i) {
    if (style == ResizeStyle::kPillow) {
      pillow_taps(method, axis, axis.begin + i, all[i]);
    } else {
      opencv_taps(method, axis, shrinks, axis.begin + i, all[i]);
    }
  }
  return all;
}

// Gives every output pixel the same number of taps, which lie inside the source and sum to one.
template <class Math>
auto make_filter(const ResizeAxis& axis, const std::vector<Taps>& all) {
  Filter<typename Math::Number> filter;
  for (const Taps& taps : all) filter.taps = std::max(filter.taps, std::ssize(taps.weights));
  filter.taps = std::clamp<int64_t>(filter.taps, 1, axis.source_size);
  filter.weights.resize(all.size() * filter.taps);
  auto* weights = filter.weights.data();
  for (const Taps& taps : all) {
    const int64_t first = std::clamp<int64_t>(taps.first, 0, axis.source_size - filter.taps);
    double total = 0;
    for (const double weight : taps.weights) total += weight;
    for (int64_t k = 0; k < std::ssize(taps.weights) && total != 0; ++k) {
      const int64_t source = std::clamp<int64_t>(taps.first + k, 0, axis.source_size - 1);
      weights[source - first] += Math::weight(taps.weights[k] / total);
    }
    filter.first.push_back(axis.source_begin + first);
    weights += filter.taps;
  }
  return filter;
}

// A ring buffer of the horizontally filtered rows that the vertical filter currently spans.
template <class Math>
class FilteredRows {
 public:
  using Number = typename Math::Number;

  FilteredRows(const Tensor& image, Filter<Number> filter, int64_t capacity)
      : image_(image),
        filter_(std::move(filter)),
        channels_(image.shape()[2]),
        length_(std::ssize(filter_.first) * channels_),
        source_(image.shape()[1] * channels_ + kLanes),
        rows_(capacity * (length_ + kLanes)),
        held_(capacity, -1) {}

  const Number* row(int64_t y) {
    const int64_t slot = y % std::ssize(held_);
    Number* out = &rows_[slot * (length_ + kLanes)];
    if (held_[slot] == y) return out;
    held_[slot] = y;
    const uint8_t* pixels = image_.values<uint8_t>().data() + y * image_.shape()[1] * channels_;
    const int64_t begin = filter_.first.front() * channels_;
    const int64_t end = (filter_.first.back() + filter_.taps) * channels_;
    std::copy(pixels + begin, pixels + end, source_.data() + begin);
    filter_source(out);
    for (int64_t i = 0; i < length_; ++i) out[i] = Math::between_passes(out[i]);
    return out;
  }

 private:
  // Works on a pixel's channels at once, so reads and writes up to kLanes numbers past the rows.
  void filter_source(Number* out) const {
    const int64_t taps = filter_.taps;
    const int64_t channels = channels_;
    const Number* source = source_.data();
    const Number* weights = filter_.weights.data();
    for (const int64_t first : filter_.first) {
      typename Math::Pixel sum = {};
      for (int64_t k = 0; k < taps; ++k) {
        typename Math::Pixel pixel;
        std::memcpy(&pixel, source + (first + k) * channels, sizeof pixel);
        sum += pixel * weights[k];
      }
      std::memcpy(out, &sum, sizeof sum);
      out += channels;
      weights += taps;
    }
  }

  const Tensor& image_;
  Filter<Number> filter_;
  int64_t channels_;
  int64_t length_;
  std::vector<Number> source_;
  std::vector<Number> rows_;
  Ints held_;
};

Tensor cut_out(const Tensor& image, const ResizeAxis& rows, const ResizeAxis& columns) {
  const int64_t width = image.shape()[1];
  const int64_t channels = image.shape()[2];
  if (rows.count == image.shape()[0] && columns.count == width) return image;
  Tensor result(DType::kUInt8, {rows.count, columns.count, channels});
  const int64_t left = columns.source_begin + columns.begin;
  for (int64_t y = 0; y < rows.count; ++y) {
    std::copy_n(image.bytes() + ((rows.source_begin + rows.begin + y) * width + left) * channels,
                columns.count * channels, result.bytes() + y * columns.count * channels);
  }
  return result;
}

template <class Math>
Tensor filter_both_ways(const Tensor& image, const ResizeAxis& rows, const ResizeAxis& columns,
                        Interpolation interpolation, ResizeStyle style) {
  using Number = typename Math::Number;
  const bool shrinks = rows.size <= rows.source_size && columns.size <= columns.source_size;
  const auto filter_along = [&](const ResizeAxis& axis) {
    return make_filter<Math>(axis, taps_along(axis, interpolation, style, shrinks));
  };
  const Filter<Number> vertical = filter_along(rows);
  FilteredRows<Math> filtered(image, filter_along(columns), vertical.taps);

  Tensor result(DType::kUInt8, {rows.count, columns.count, image.shape()[2]});
  const int64_t length = columns.count * image.shape()[2];
  std::vector<Number> buffer(length);
  Number* accumulators = buffer.data();
  for (int64_t y = 0; y < rows.count; ++y) {
    std::fill_n(accumulators, length, 0);
    for (int64_t k = 0; k < vertical.taps; ++k) {
      const Number weight = vertical.weights[y * vertical.taps + k];
      if (weight == 0) continue;
      const Number* row = filtered.row(vertical.first[y] + k);
      for (int64_t i = 0; i < length; ++i) accumulators[i] += weight * row[i];
    }
    uint8_t* out = result.values<uint8_t>().data() + y * length;
    for (int64_t i = 0; i < length; ++i)
      out[i] = static_cast<uint8_t>(Math::level(accumulators[i]));
  }
  return result;
}

// Plain x86-64 cannot multiply vectors of 32-bit integers.
Tensor filter_as_pillow(const Tensor& image, const ResizeAxis& rows, const ResizeAxis& columns,
                        Interpolation interpolation) {
  return vectorized([&] {
    return filter_both_ways<FixedPoint>(image, rows, columns, interpolation, ResizeStyle::kPillow);
  });
}

}  // namespace

Tensor resize_image(const Tensor& image, const ResizeAxis& rows, const ResizeAxis& columns,
                    Interpolation interpolation, ResizeStyle style) {
  const int64_t rows_lost = rows.source_size - rows.size;
  const int64_t columns_lost = columns.source_size - columns.size;
  if (rows_lost == 0 && columns_lost == 0) return cut_out(image, rows, columns);
  if (style == ResizeStyle::kOpenCv) {
    return vectorized([&] {
      return filter_both_ways<FloatingPoint>(image, rows, columns, interpolation, style);
    });
  }
  // Pillow 13 starts with the vertical pass when mostly the height shrinks.
  if (rows_lost > std::max<int64_t>(2 * columns_lost, 0)) {
    const auto whole = [](int64_t size) { return ResizeAxis{0, size, size, 0, size}; };
    const Tensor resized_vertically =
        filter_as_pillow(image, rows, whole(image.shape()[1]), interpolation);
    return filter_as_pillow(resized_vertically, whole(rows.count), columns, interpolation);
  }
  return filter_as_pillow(image, rows, columns, interpolation);
}

}  // namespace octavo

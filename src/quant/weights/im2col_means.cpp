#include "quant/weights/im2col_means.h"

#include <algorithm>
#include <cmath>

#include "base/vectorized.h"

namespace octavo {
namespace {

constexpr double kUnit = 0x1p40;
constexpr double kLargestUnitSum = 0x1p60;  // Leaves room to add up 2^26 samples.

// The input positions along an axis, sorted into the few kinds that are read by the same kernel
// taps. Summing kind by kind takes one pass over the input, however many taps there are.
struct Kinds {
  Ints of_position;
  std::vector<Ints> taps;
};

Kinds kinds_along(const ops::WindowAxis& axis, bool transposed) {
  // The usual axis of a dense layer may be very long, and its one tap reads every position.
  if (axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.output == axis.input)
    return {Ints(axis.input), {Ints{0}}};
  Kinds kinds;
  Ints taps;
  for (int64_t i = 0; i < axis.input; ++i) {
    taps.clear();
    for (int64_t k = 0; k < axis.kernel; ++k) {
      const int64_t shift = k * axis.dilation - axis.pad_begin;
      const int64_t output = transposed ? i * axis.stride + shift : (i - shift) / axis.stride;
      const bool meets = transposed || (i >= shift && (i - shift) % axis.stride == 0);
      if (meets && output >= 0 && output < axis.output) taps.push_back(k);
    }
    const auto found = std::ranges::find(kinds.taps, taps);
    kinds.of_position.push_back(found - kinds.taps.begin());
    if (found == kinds.taps.end()) kinds.taps.push_back(taps);
  }
  return kinds;
}

// Adds each pixel to the row of `totals` for its kind. A row of pixels is summed in float.
template <class T>
void add_pixels(const T* x, int64_t count, int64_t channels, float zero_point,
                const std::vector<Kinds>& kinds, std::vector<double>& totals) {
  const Kinds& across = kinds[2];
  Floats row(across.taps.size() * channels);
  for (const T* const end = x + count; x != end;) {
    for (const int64_t plane : kinds[0].of_position) {
      for (const int64_t line : kinds[1].of_position) {
        std::ranges::fill(row, 0);
        for (const int64_t column : across.of_position) {
          float* __restrict sums = &row[column * channels];
          for (int64_t c = 0; c < channels; ++c) sums[c] += static_cast<float>(x[c]) - zero_point;
          x += channels;
        }
        double* to = &totals[(plane * std::ssize(kinds[1].taps) + line) * std::ssize(row)];
        for (size_t i = 0; i < row.size(); ++i) to[i] += row[i];
      }
    }
  }
}

// Turns an axis of `totals` that is indexed by kind into one that is indexed by tap.
std::vector<double> to_taps(const std::vector<double>& totals, const Kinds& kinds, int64_t taps,
                            int64_t inner) {
  const int64_t count = std::ssize(kinds.taps);
  const int64_t outer = std::ssize(totals) / (count * inner);
  std::vector<double> result(outer * taps * inner);
  for (int64_t row = 0; row < outer * count; ++row) {
    for (const int64_t tap : kinds.taps[row % count]) {
      double* to = &result[(row / count * taps + tap) * inner];
      for (int64_t i = 0; i < inner; ++i) to[i] += totals[row * inner + i];
    }
  }
  return result;
}

}  // namespace

Im2colMeans::Im2colMeans(const WeightedLayer& layer, const Tensor& input, int64_t zero_point) {
  if (input.size() == 0) return;
  const int64_t channels = layer.groups * layer.inputs;
  std::vector<ops::WindowAxis> axes = layer.axes(input.shape());
  if (layer.dense())
    axes.push_back({.input = input.size() / channels, .output = input.size() / channels});
  axes.insert(axes.begin(), 3 - axes.size(), ops::WindowAxis());
  pixels_ = layer.dense() ? 1 : input.shape()[0];
  int64_t size = channels;
  std::vector<Kinds> kinds;
  for (const ops::WindowAxis& axis : axes) {
    pixels_ *= axis.output;
    size *= std::ssize(kinds.emplace_back(kinds_along(axis, layer.transposed)).taps);
  }
  std::vector<double> totals(size);
  const auto add = [&](const auto* values, float zero) {
    vectorized([&] { add_pixels(values, input.size(), channels, zero, kinds, totals); });
  };
  if (input.dtype() == DType::kUInt8) {
    add(input.values<uint8_t>().data(), static_cast<float>(zero_point));
  } else if (input.dtype() == DType::kUInt16) {
    add(input.values<uint16_t>().data(), static_cast<float>(zero_point));
  } else {
    add(input.values<float>().data(), 0);
  }
  for (int64_t i = 2, inner = channels; i >= 0; inner *= axes[i--].kernel) {
    totals = vectorized([&] { return to_taps(totals, kinds[i], axes[i].kernel, inner); });
  }
  sums_.resize(totals.size());
  Fixed* sum = sums_.data();
  const int64_t taps = layer.taps();
  for (int64_t group = 0; group < layer.groups; ++group) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t c = group * layer.inputs; c < (group + 1) * layer.inputs; ++c) {
        const double units =
            std::clamp(totals[tap * channels + c], -kLargestUnitSum, kLargestUnitSum) * kUnit;
        // A conversion to 128 bits is a library call, and few sums need it.
        *sum++ =
            std::fabs(units) < 0x1p63 ? static_cast<int64_t>(units) : static_cast<Fixed>(units);
      }
    }
  }
}

void Im2colMeans::merge(const Im2colMeans& other) {
  sums_.resize(std::max(sums_.size(), other.sums_.size()));
  for (size_t i = 0; i < other.sums_.size(); ++i) sums_[i] += other.sums_[i];
  pixels_ += other.pixels_;
}

std::vector<double> Im2colMeans::means() const {
  std::vector<double> result;
  if (pixels_ == 0) return result;
  for (const Fixed sum : sums_)
    result.push_back(static_cast<double>(sum) / kUnit / static_cast<double>(pixels_));
  return result;
}

}  // namespace octavo

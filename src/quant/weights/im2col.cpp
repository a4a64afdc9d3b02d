#include "quant/weights/im2col.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/vectorized.h"
#include "kernels/isa.h"

namespace octavo {
namespace {

constexpr int kInputErrorZeroPoint = 128;

constexpr int64_t kPadding = -1;

// Returns the input pixel that each tap reads, or kPadding, for the next `rows` output pixels.
Ints pixels_read(const WeightedLayer& layer, const std::vector<ops::WindowAxis>& axes,
                 PixelWalk walk, int64_t rows) {
  Ints sources;
  Ints corner(axes.size());
  Ints tap(axes.size());
  for (int64_t row = 0; row < rows; ++row) {
    int64_t pixel = walk.next();
    for (size_t i = axes.size(); i-- > 0; pixel /= axes[i].output)
      corner[i] = pixel % axes[i].output * axes[i].stride - axes[i].pad_begin;
    std::ranges::fill(tap, 0);
    do {
      int64_t source = pixel;
      bool inside = true;
      for (size_t i = 0; i < axes.size(); ++i) {
        const int64_t at = corner[i] + tap[i] * axes[i].dilation;
        inside = inside && at >= 0 && at < axes[i].input;
        source = source * axes[i].input + at;
      }
      sources.push_back(inside ? source : kPadding);
    } while (next_index(tap, layer.kernel));
  }
  return sources;
}

void write_input_errors(const uint8_t* __restrict rounded, const float* __restrict exact,
                        int64_t count, const Quantizer& quantizer, uint8_t* __restrict to) {
  const float per_step = 1 / quantizer.scale;
  const auto zero = static_cast<float>(quantizer.zero_point);
  for (int64_t i = 0; i < count; ++i) {
    const float steps = exact[i] * per_step + zero - static_cast<float>(rounded[i]);
    const float level = steps / Im2colRows::kInputErrorUnit + (kInputErrorZeroPoint + 0.5F);
    const float above = level > 0 ? level : 0;
    to[i] = static_cast<uint8_t>(static_cast<int>(above < 255 ? above : 255));
  }
}

// Computes the input errors only at the pixels in `sources`, which are few of a large map's.
Tensor input_errors_at(const Ints& sources, int64_t channels, const Tensor& integers,
                       const Tensor& floats, const Quantizer& quantizer) {
  Tensor errors(DType::kUInt8, integers.shape());
  std::vector<bool> done(errors.size() / channels);
  const uint8_t* rounded = integers.values<uint8_t>().data();
  const float* exact = floats.values<float>().data();
  uint8_t* to = errors.values<uint8_t>().data();
  vectorized([&] {
    for (const int64_t pixel : sources) {
      if (pixel == kPadding || done[pixel]) continue;
      done[pixel] = true;
      const int64_t first = pixel * channels;
      write_input_errors(rounded + first, exact + first, channels, quantizer, to + first);
    }
  });
  return errors;
}

// Copies each group's channels of the pixels in `sources`. The groups start `stride` bytes apart.
void copy_pixels(const WeightedLayer& layer, const Ints& sources, const std::byte* input,
                 int64_t padding, std::byte* to, int64_t stride) {
  const int64_t channels = layer.groups * layer.inputs;
  const std::vector<std::byte> zeros(channels, static_cast<std::byte>(padding));
  const auto copy = [&](std::span<const int64_t> pixels, int64_t first, int64_t count,
                        std::byte* at) {
    for (const int64_t pixel : pixels)
      at = std::copy_n(pixel == kPadding ? zeros.data() : input + pixel * channels + first, count,
                       at);
  };
  if (layer.inputs > 1 || layer.groups == 1) {
    for (int64_t group = 0; group < layer.groups; ++group)
      copy(sources, group * layer.inputs, layer.inputs, to + group * stride);
    return;
  }
  // With one channel in each group, this is a transposition of whole pixels.
  constexpr int64_t kPixels = 128;
  std::vector<std::byte> whole(kPixels * channels);
  for (int64_t first = 0; first < std::ssize(sources); first += kPixels) {
    const int64_t count = std::min(kPixels, std::ssize(sources) - first);
    copy(std::span(sources).subspan(first, count), 0, channels, whole.data());
    kernels_for(best_isa())
        .transpose({1, whole.data(), channels, to + first, stride, count, channels});
  }
}

}  // namespace

Im2colRows sample_im2col_rows(const WeightedLayer& layer, const LayerInputs& inputs, int64_t wanted,
                              ThreadPool& pool) {
  const int64_t share = ceil_div(wanted, std::ssize(inputs.integers));
  Ints pixels;
  Ints starts = {0};
  for (const Tensor& input : inputs.integers) {
    pixels.push_back(layer.multiplications(input.shape()) / (layer.channels() * layer.depth()));
    starts.push_back(starts.back() + std::min(share, pixels.back()));
  }
  // Where the data decides a shape, the two networks may not agree on it.
  const bool has_errors =
      std::ranges::equal(inputs.integers, inputs.floats, {}, &Tensor::shape, &Tensor::shape);
  const Shape shape = {layer.groups * starts.back(), layer.depth()};
  Im2colRows rows{Tensor(DType::kUInt8, shape),
                  has_errors ? Tensor(DType::kUInt8, shape) : Tensor(), inputs.quantizer.zero_point,
                  starts[inputs.training], layer.groups};
  pool.parallel_for(std::ssize(inputs.integers), [&](int64_t sample, int) {
    const Tensor& input = inputs.integers[sample];
    const int64_t total = pixels[sample];
    if (total == 0) return;
    const Ints sources = pixels_read(layer, layer.axes(input.shape()), {total, sample},
                                     starts[sample + 1] - starts[sample]);
    const auto gather = [&](const Tensor& from, int64_t padding, Tensor& to) {
      copy_pixels(layer, sources, from.bytes(), padding,
                  to.bytes() + rows.offset(0, starts[sample]), rows.offset(1));
    };
    gather(input, rows.zero_point, rows.inputs);
    if (!has_errors) return;
    gather(input_errors_at(sources, layer.groups * layer.inputs, input, inputs.floats[sample],
                           inputs.quantizer),
           kInputErrorZeroPoint, rows.input_errors);
  });
  return rows;
}

PixelWalk::PixelWalk(int64_t pixels, int64_t sample)
    : pixels_(pixels),
      stride_(pixels * 618 / 1000),
      at_(static_cast<int64_t>(((static_cast<uint64_t>(sample) + 1) * 0x9e3779b97f4a7c15U) >> 24)) {
  while (std::gcd(stride_, pixels) != 1) ++stride_;
}

}  // namespace octavo

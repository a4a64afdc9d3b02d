#include "quant/weights/im2col.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace octavo {
namespace {

constexpr int kInputErrorZeroPoint = 128;

Tensor input_errors_of(const Tensor& integers, const Tensor& floats, const Quantizer& quantizer) {
  Tensor errors(DType::kUInt8, integers.shape());
  const uint8_t* __restrict rounded = integers.values<uint8_t>().data();
  const float* __restrict exact = floats.values<float>().data();
  uint8_t* __restrict to = errors.values<uint8_t>().data();
  const float per_step = 1 / quantizer.scale;
  const auto zero = static_cast<float>(quantizer.zero_point);
  for (int64_t i = 0, size = errors.size(); i < size; ++i) {
    const float steps = exact[i] * per_step + zero - static_cast<float>(rounded[i]);
    const float level = steps / Im2colRows::kInputErrorUnit + (kInputErrorZeroPoint + 0.5F);
    const float above = level > 0 ? level : 0;
    to[i] = static_cast<uint8_t>(static_cast<int>(above < 255 ? above : 255));
  }
  return errors;
}

void copy_im2col_row(const WeightedLayer& layer, const std::vector<ops::WindowAxis>& axes,
                     const uint8_t* input, int64_t pixel, int zero_point, uint8_t* row) {
  Ints corner(axes.size());
  for (size_t i = axes.size(); i-- > 0; pixel /= axes[i].output)
    corner[i] = pixel % axes[i].output * axes[i].stride - axes[i].pad_begin;
  const int64_t depth = layer.depth();
  Ints tap(axes.size());
  do {
    int64_t source = pixel;
    bool inside = true;
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t at = corner[i] + tap[i] * axes[i].dilation;
      inside = inside && at >= 0 && at < axes[i].input;
      source = source * axes[i].input + at;
    }
    for (int64_t group = 0; group < layer.groups; ++group) {
      uint8_t* to = row + group * depth;
      if (!inside) {
        std::memset(to, zero_point, layer.inputs);
      } else if (layer.inputs == 1) {
        *to = input[source * layer.groups + group];
      } else {
        std::memcpy(to, input + (source * layer.groups + group) * layer.inputs, layer.inputs);
      }
    }
    row += layer.inputs;
  } while (next_index(tap, layer.kernel));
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
  const int64_t width = layer.groups * layer.depth();
  const Shape shape = {starts.back(), width};
  Im2colRows rows{Tensor(DType::kUInt8, shape),
                  has_errors ? Tensor(DType::kUInt8, shape) : Tensor(), inputs.quantizer.zero_point,
                  starts[inputs.training]};
  pool.parallel_for(std::ssize(inputs.integers), [&](int64_t sample, int) {
    const Tensor& input = inputs.integers[sample];
    const int64_t total = pixels[sample];
    if (total == 0) return;
    const std::vector<ops::WindowAxis> axes = layer.axes(input.shape());
    const auto gather = [&](const Tensor& from, int64_t padding, Tensor& to) {
      PixelWalk walk(total, sample);
      for (int64_t row = starts[sample]; row < starts[sample + 1]; ++row) {
        copy_im2col_row(layer, axes, from.values<uint8_t>().data(), walk.next(),
                        static_cast<int>(padding), &to.values<uint8_t>()[row * width]);
      }
    };
    gather(input, rows.zero_point, rows.inputs);
    if (has_errors)
      gather(input_errors_of(input, inputs.floats[sample], inputs.quantizer), kInputErrorZeroPoint,
             rows.input_errors);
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

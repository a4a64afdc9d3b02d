// Pooling windows, and totals over whole axes.

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "runtime/cpu/conv/epilogue.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

using kernels::kLaneBytes;
using kernels::PoolArgs;

constexpr int64_t kBlockChannels = 256;

// The kernels reduce one plane at a time.
struct Box {
  PoolArgs plane;
  int64_t planes = 1;
  int64_t plane_stride = 0;

  int64_t pixels() const { return planes * plane.rows * plane.columns; }
};

// Turns the sum of a box into the step's output.
class Averager {
 public:
  Averager(const PrepareContext& binding, const Quantizer& input, const Quantizer& output,
           int64_t channels)
      : kernels_(binding.kernels),
        input_(input),
        epilogue_(binding.kernels, output, channels, {}),
        channels_(channels),
        size_(static_cast<int64_t>(size_of(binding.dtype(0)))) {}

  static constexpr int64_t kScratchBytes = 2 * kBlockChannels * kLaneBytes;

  // `box` has the first channel; those from `channel` on, up to a block, are done.
  void run(const Box& box, int64_t channel, int64_t divisor, int64_t pixel, std::byte* output,
           std::byte* scratch) const {
    PoolArgs plane = box.plane;
    plane.first += channel * size_;
    plane.channels = std::min(kBlockChannels, channels_ - channel);
    auto* totals = reinterpret_cast<float*>(scratch);
    float* const more = totals + kBlockChannels;
    if (box.pixels() == 0) std::fill_n(totals, plane.channels, 0.0F);
    for (int64_t i = 0; box.pixels() > 0 && i < box.planes; ++i, plane.first += box.plane_stride) {
      sum(plane, i == 0 ? totals : more);
      if (i > 0)
        kernels_.binary(
            {kernels::Binary::kAdd, totals, false, more, false, totals, plane.channels});
    }
    const float factor = input_.scale / static_cast<float>(divisor);
    kernels_.binary({kernels::Binary::kMul, totals, false, &factor, true, totals, plane.channels});
    epilogue_.finish({scratch, 0, pixel, 1, channel, plane.channels}, output);
  }

 private:
  void sum(PoolArgs plane, float* values) const {
    plane.output = reinterpret_cast<std::byte*>(values);
    kernels_.pool_sum(plane);
    if (plane.element != kernels::Element::kUInt8) return;
    const int64_t excess = plane.rows * plane.columns * input_.zero_point;
    for (int64_t c = 0; c < plane.channels; ++c)
      values[c] = static_cast<float>(std::bit_cast<uint32_t>(values[c]) - excess);
  }

  const kernels::Kernels& kernels_;
  Quantizer input_;
  EpilogueKernel epilogue_;
  int64_t channels_;
  int64_t size_;
};

// The taps of an output's window that lie within the input.
struct Extent {
  int64_t first;
  int64_t count;
  int64_t with_padding;
  int64_t alike = 1;  // How many windows from this one on differ only by the stride.
};

std::vector<Extent> extents_of(const ops::WindowAxis& axis) {
  std::vector<Extent> extents;
  for (int64_t output = 0; output < axis.output; ++output) {
    const int64_t start = output * axis.stride - axis.pad_begin;
    const auto taps_before = [&](int64_t limit) {
      return std::min(axis.kernel, ceil_div(std::max<int64_t>(limit - start, 0), axis.dilation));
    };
    const int64_t count = taps_before(axis.input) - taps_before(0);
    extents.push_back({count > 0 ? start + taps_before(0) * axis.dilation : 0, count,
                       taps_before(axis.input + axis.pad_end)});
  }
  for (int64_t i = axis.output - 2; i >= 0; --i) {
    const Extent& next = extents[i + 1];
    if (next.count == extents[i].count && next.first == extents[i].first + axis.stride)
      extents[i].alike += next.alike;
  }
  return extents;
}

// Any pool as one over depth, height and width. A task is one row of outputs.
class PoolStep {
 public:
  PoolStep(const PrepareContext& binding, const engine::Pool& pool)
      : kernels_(binding.kernels),
        average_(pool.average),
        with_padding_(pool.count_include_pad),
        averager_(binding, pool.input, pool.output, binding.shape(0).back()) {
    const Shape x = binding.shape(0);
    auto axes = ops::resolve(pool.window, {x.begin() + 1, x.end() - 1}, pool.window.kernel_shape,
                             pool.ceil_mode);
    axes.insert(axes.begin(), 3 - axes.size(), ops::WindowAxis());
    strides_[3] = x.back() * static_cast<int64_t>(size_of(binding.dtype(0)));
    for (size_t i = 3; i-- > 0;) {
      extents_[i] = extents_of(axes[i]);
      strides_[i] = strides_[i + 1] * axes[i].input;
    }
    rows_ = x[0] * axes[0].output * axes[1].output;
    most_planes_ = std::min(axes[0].kernel, axes[0].input);
    prototype_ = {{.element = element_of(binding.dtype(0)),
                   .row_stride = axes[1].dilation * strides_[2],
                   .column_stride = axes[2].dilation * pixel_bytes(),
                   .channels = x.back(),
                   .box_stride = axes[2].stride * pixel_bytes()},
                  1,
                  axes[0].dilation * strides_[1]};
  }

  int64_t scratch_bytes() const {
    return average_ ? Averager::kScratchBytes : most_planes_ * pixel_bytes();
  }

  void operator()(const KernelContext& frame) const {
    frame.for_each(rows_, [&](int64_t row, std::byte* scratch) { run_row(frame, row, scratch); });
  }

 private:
  int64_t pixel_bytes() const { return strides_[3]; }

  void run_row(const KernelContext& frame, int64_t row, std::byte* scratch) const {
    const int64_t depth = std::ssize(extents_[0]);
    const int64_t height = std::ssize(extents_[1]);
    const Extent& z = extents_[0][row / height % depth];
    const Extent& y = extents_[1][row % height];
    const std::byte* first = frame.input(0) + row / (depth * height) * strides_[0] +
                             z.first * strides_[1] + y.first * strides_[2];
    Box box = prototype_;
    box.planes = z.count;
    box.plane.rows = y.count;
    int64_t pixel = row * std::ssize(extents_[2]);
    for (auto x = extents_[2].begin(); x != extents_[2].end();) {
      box.plane.first = first + x->first * pixel_bytes();
      box.plane.columns = x->count;
      if (average_) {
        const int64_t divisor = std::max<int64_t>(
            with_padding_ ? z.with_padding * y.with_padding * x->with_padding : box.pixels(), 1);
        for (int64_t channel = 0; channel < box.plane.channels; channel += kBlockChannels)
          averager_.run(box, channel, divisor, pixel, frame.output(), scratch);
      } else {
        box.plane.boxes = box.planes == 1 && box.pixels() > 0 ? x->alike : 1;
        take_maximum(box, frame.output() + pixel * pixel_bytes(), scratch);
      }
      pixel += box.plane.boxes;
      x += box.plane.boxes;
    }
  }

  void take_maximum(const Box& box, std::byte* output, std::byte* scratch) const {
    PoolArgs plane = box.plane;
    if (box.pixels() == 0) {
      if (plane.element == kernels::Element::kUInt8) {
        std::fill_n(output, plane.channels, std::byte{});
      } else {
        std::fill_n(reinterpret_cast<float*>(output), plane.channels,
                    std::numeric_limits<float>::lowest());
      }
      return;
    }
    for (int64_t i = 0; i < box.planes; ++i, plane.first += box.plane_stride) {
      plane.output = box.planes == 1 ? output : scratch + i * pixel_bytes();
      kernels_.pool_max(plane);
    }
    if (box.planes == 1) return;
    kernels_.pool_max(
        {plane.element, scratch, 1, 0, box.planes, pixel_bytes(), plane.channels, output});
  }

  const kernels::Kernels& kernels_;
  bool average_;
  bool with_padding_;
  Averager averager_;
  std::array<std::vector<Extent>, 3> extents_;
  std::array<int64_t, 4> strides_{};  // Of the input's images, planes, rows and pixels.
  int64_t rows_;
  int64_t most_planes_;
  Box prototype_;
};

// Each row's total, where nothing follows the axes that are summed.
OpKernel row_totals(const PrepareContext& binding, const engine::Reduce& total, int64_t rows,
                    int64_t length) {
  const auto divisor = static_cast<float>(total.average ? length : 1);
  return {[=, &kernels = binding.kernels](const KernelContext& frame) {
            frame.for_ranges(
                rows, length * kLaneBytes, [&](int64_t begin, int64_t end, std::byte*) {
                  for (int64_t r = begin; r < end; ++r) {
                    frame.output<float>()[r] =
                        kernels.sum(frame.input<float>(0) + r * length, length) / divisor;
                  }
                });
          },
          "row-sum", rows * length};
}

}  // namespace

std::optional<OpKernel> prepare_pool(const PrepareContext& binding) {
  const engine::Pool& pool = *binding.op.as<engine::Pool>();
  const PoolStep run(binding, pool);
  constexpr int64_t kMaxCountedTaps = 1 << 24;  // Keeps the count within 64 bits.
  const int64_t visits = element_count(binding.output_shape()) *
                         std::min(element_count(pool.window.kernel_shape), kMaxCountedTaps);
  return OpKernel{run, pool.average ? "average-pool" : "max-pool",
                  pool.average ? 2 * visits : visits, run.scratch_bytes()};
}

std::optional<OpKernel> prepare_reduce(const PrepareContext& binding) {
  const engine::Reduce& total = *binding.op.as<engine::Reduce>();
  const Shape x = binding.shape(0);
  const int64_t outer = element_count(x, 0, total.first_axis);
  const int64_t length = element_count(x, total.first_axis, total.end_axis);
  const int64_t channels = element_count(x, total.end_axis, std::ssize(x));
  if (channels == 1 && length > 0 && binding.dtype(0) == DType::kFloat32 &&
      total.output.dtype() == DType::kFloat32) {
    return row_totals(binding, total, outer, length);
  }
  const int64_t pixel_bytes = channels * static_cast<int64_t>(size_of(binding.dtype(0)));
  const PoolArgs prototype{element_of(binding.dtype(0)), nullptr, 1, 0, length, pixel_bytes};
  const int64_t blocks = ceil_div(channels, kBlockChannels);
  const auto run = [=, divisor = total.average ? length : 1,
                    averager = Averager(binding, total.input, total.output, channels)](
                       const KernelContext& frame) {
    frame.for_each(outer * blocks, [&](int64_t task, std::byte* scratch) {
      Box box{prototype};
      box.plane.first = frame.input(0) + task / blocks * length * pixel_bytes;
      averager.run(box, task % blocks * kBlockChannels, divisor, task / blocks, frame.output(),
                   scratch);
    });
  };
  return OpKernel{run, "column-sum", outer * length * channels, Averager::kScratchBytes};
}

}  // namespace octavo

// engine::Pool: max and average pooling.

#include <array>
#include <limits>

#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/reduce/averager.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

// The part of an output's window that lies within the input, along one axis.
struct Extent {
  int64_t first;
  int64_t count;
  int64_t with_padding;  // The count, if taps in the padding are included.
  int64_t alike = 1;     // How many windows from this one on differ only by the stride.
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
    if (next.count == extents[i].count && next.with_padding == extents[i].with_padding &&
        next.first == extents[i].first + axis.stride)
      extents[i].alike += next.alike;
  }
  return extents;
}

// Any pool as one over depth, height and width. A task is one row of outputs.
class PoolKernel {
 public:
  PoolKernel(const PrepareContext& node, const engine::Pool& pool)
      : kernels_(node.cpu.kernels),
        average_(pool.average),
        with_padding_(pool.count_include_pad),
        averager_(node, pool.input, pool.output, node.shape(0).back()) {
    const Shape x = node.shape(0);
    auto axes = ops::resolve(pool.window, {x.begin() + 1, x.end() - 1}, pool.window.kernel_shape,
                             pool.ceil_mode);
    axes.insert(axes.begin(), 3 - axes.size(), ops::WindowAxis());
    strides_[3] = x.back() * element_bytes(node.dtype(0));
    for (size_t i = 3; i-- > 0;) {
      extents_[i] = extents_of(axes[i]);
      strides_[i] = strides_[i + 1] * axes[i].input;
    }
    rows_ = x[0] * axes[0].output * axes[1].output;
    max_planes_ = std::min(axes[0].kernel, axes[0].input);
    prototype_ = {{.element = element_of(node.dtype(0)),
                   .row_stride = axes[1].dilation * strides_[2],
                   .column_stride = axes[2].dilation * pixel_bytes(),
                   .channels = x.back(),
                   .window_stride = axes[2].stride * pixel_bytes()},
                  1,
                  axes[0].dilation * strides_[1]};
  }

  int64_t scratch_bytes() const {
    return average_ ? Averager::kScratchBytes : max_planes_ * pixel_bytes();
  }

  void operator()(const KernelContext& context) const {
    context.for_each(rows_,
                     [&](int64_t row, std::byte* scratch) { run_row(context, row, scratch); });
  }

 private:
  int64_t pixel_bytes() const { return strides_[3]; }

  void run_row(const KernelContext& context, int64_t row, std::byte* scratch) const {
    const int64_t depth = std::ssize(extents_[0]);
    const int64_t height = std::ssize(extents_[1]);
    const Extent& z = extents_[0][row / height % depth];
    const Extent& y = extents_[1][row % height];
    const std::byte* first = context.input(0) + row / (depth * height) * strides_[0] +
                             z.first * strides_[1] + y.first * strides_[2];
    PoolWindow window = prototype_;
    window.planes = z.count;
    window.plane.rows = y.count;
    int64_t pixel = row * std::ssize(extents_[2]);
    for (auto x = extents_[2].begin(); x != extents_[2].end();) {
      window.plane.first = first + x->first * pixel_bytes();
      window.plane.columns = x->count;
      if (average_) {
        window.plane.windows = std::min(x->alike, Averager::kMaxWindows);
        const int64_t divisor = std::max<int64_t>(
            with_padding_ ? z.with_padding * y.with_padding * x->with_padding : window.pixels(), 1);
        for (int64_t channel = 0; channel < window.plane.channels;
             channel += Averager::kBlockChannels)
          averager_.run(window, channel, divisor, pixel, context.output(), scratch);
      } else {
        window.plane.windows = window.planes == 1 && window.pixels() > 0 ? x->alike : 1;
        take_maximum(window, context.output() + pixel * pixel_bytes(), scratch);
      }
      pixel += window.plane.windows;
      x += window.plane.windows;
    }
  }

  void take_maximum(const PoolWindow& window, std::byte* output, std::byte* scratch) const {
    kernels::PoolArgs plane = window.plane;
    if (window.pixels() == 0) {
      if (plane.element == kernels::Element::kUInt8) {
        std::fill_n(output, plane.channels, std::byte{});
      } else {
        std::fill_n(reinterpret_cast<float*>(output), plane.channels,
                    std::numeric_limits<float>::lowest());
      }
      return;
    }
    for (int64_t i = 0; i < window.planes; ++i, plane.first += window.plane_stride) {
      plane.output = window.planes == 1 ? output : scratch + i * pixel_bytes();
      kernels_.pool_max(plane);
    }
    if (window.planes == 1) return;
    kernels_.pool_max(
        {plane.element, scratch, 1, 0, window.planes, pixel_bytes(), plane.channels, output});
  }

  const kernels::Kernels& kernels_;
  bool average_;
  bool with_padding_;
  Averager averager_;
  std::array<std::vector<Extent>, 3> extents_;
  std::array<int64_t, 4> strides_{};  // Between the input's images, planes, rows and pixels.
  int64_t rows_;
  int64_t max_planes_;
  PoolWindow prototype_;
};

}  // namespace

std::optional<OpKernel> prepare_pool(const PrepareContext& node) {
  const engine::Pool& pool = *node.op.as<engine::Pool>();
  const PoolKernel run(node, pool);
  constexpr int64_t kMaxCountedTaps = 1 << 24;  // Keeps the count within 64 bits.
  const int64_t visits = element_count(node.output_shape()) *
                         std::min(element_count(pool.window.kernel_shape), kMaxCountedTaps);
  return OpKernel{run, pool.average ? "average-pool" : "max-pool",
                  pool.average ? 2 * visits : visits, run.scratch_bytes()};
}

}  // namespace octavo

// Float depthwise convolution. A task is all the channels of a piece of one output row, so that
// memory is read and written in its order.

#include <algorithm>

#include "runtime/cpu/conv/layer.h"

namespace octavo {
namespace {

using kernels::kLaneBytes;

constexpr int64_t kTilePixels = 7;  // The kernel's.
constexpr int64_t kPieceBytes = int64_t{16} * 1024;

struct PackedTaps {
  BiasAndEpilogue ends;
  int64_t stride;  // From one tap to the next.
  std::shared_ptr<std::byte> weights;
};

PackedTaps pack_float_taps(const PrepareContext& binding, const LayerGeometry& g) {
  const LayerWeights weights = weights_of(binding, g);
  PackedTaps packed{{binding, g, weights}, round_up(g.groups, kernels::kMaxLanes) * kLaneBytes};
  packed.weights = binding.cache.allocate(g.taps() * packed.stride);
  for (int64_t tap = 0; tap < g.taps(); ++tap) {
    for (int64_t c = 0; c < g.groups; ++c) {
      std::copy_n(weights.values.bytes() + (c * g.taps() + tap) * kLaneBytes, kLaneBytes,
                  packed.weights.get() + tap * packed.stride + c * kLaneBytes);
    }
  }
  return packed;
}

class FloatDepthwiseLayer {
 public:
  FloatDepthwiseLayer(const PrepareContext& binding, const LayerGeometry& g)
      : kernels_(binding.kernels),
        g_(g),
        packed_(binding.cache.get("depthwise", [&] { return pack_float_taps(binding, g); })),
        columns_(kTilePixels * even_piece(ceil_div(g.width.output, kTilePixels),
                                          ceil_div(kPieceBytes, kTilePixels * packed_->stride))),
        far_(g.height.input * g.width.input * g.pixel_bytes() > kNearBytes) {}

  OpKernel step() && {
    OpKernel result{.kernel = "depthwise", .worker_scratch = columns_ * packed_->stride};
    result.run = std::move(*this);
    return result;
  }

  void operator()(const KernelContext& frame) const {
    const std::byte* const initial = packed_->ends.start(frame).sums;
    const int64_t pieces = ceil_div(g_.width.output, columns_);
    frame.for_each(g_.batch * g_.height.output * pieces, [&](int64_t task, std::byte* scratch) {
      convolve(frame, initial, task / pieces, task % pieces * columns_, scratch);
    });
  }

 private:
  // Rows are counted through the batch.
  void convolve(const KernelContext& frame, const std::byte* initial, int64_t row, int64_t column,
                std::byte* scratch) const {
    const ops::WindowAxis& down = g_.height;
    const int64_t top = row % down.output * down.stride - down.pad_begin;
    const int64_t end =
        std::min(down.kernel, ceil_div(std::max<int64_t>(down.input - top, 0), down.dilation));
    const int64_t begin = std::min(end, ceil_div(std::max<int64_t>(-top, 0), down.dilation));
    const int64_t row_bytes = g_.width.input * g_.pixel_bytes();
    const std::byte* const image = frame.input(0) + row / down.output * down.input * row_bytes;
    const int64_t pixel = row * g_.width.output + column;
    const auto shortcut = packed_->ends.shortcut(frame, pixel, 0);
    const EpilogueKernel::Shortcut to =
        shortcut.value_or(EpilogueKernel::Shortcut{scratch, packed_->stride});
    kernels::FloatDepthwiseArgs args{
        .row = begin < end ? image + (top + begin * down.dilation) * row_bytes : image,
        .row_stride = down.dilation * row_bytes,
        .rows = end - begin,
        .width = g_.width.input,
        .first = column * g_.width.stride - g_.width.pad_begin,
        .stride = g_.width.stride,
        .dilation = g_.width.dilation,
        .columns = g_.width.kernel,
        .pixels = std::min(columns_, g_.width.output - column),
        .channels = g_.groups,
        .weights = packed_->weights.get() + begin * g_.width.kernel * packed_->stride,
        .weights_stride = packed_->stride,
        .initial = initial,
        .output = to.first,
        .output_stride = to.stride,
        .bounds = to.bounds};
    // This piece's share of the input rows that the next output row adds.
    const int64_t next = top + down.span();
    if (far_ && next >= 0 && next < down.input) {
      const int64_t bytes = std::min(down.stride, down.input - next) * row_bytes;
      args.upcoming = image + next * row_bytes + bytes / g_.width.output * column;
      args.upcoming_bytes = bytes / g_.width.output * args.pixels;
    }
    kernels_.float_depthwise(args);
    if (!shortcut)
      packed_->ends.finish(frame, {scratch, packed_->stride, pixel, args.pixels, 0, g_.groups});
  }

  const kernels::Kernels& kernels_;
  LayerGeometry g_;
  std::shared_ptr<const PackedTaps> packed_;
  int64_t columns_;  // Of a piece.
  bool far_;         // Whether the input lies beyond the cache.
};

}  // namespace

OpKernel prepare_float_depthwise_conv(const PrepareContext& binding,
                                      const LayerGeometry& geometry) {
  return FloatDepthwiseLayer(binding, geometry).step();
}

}  // namespace octavo

// Float depthwise convolution. A task is all the channels of a piece of one output row, so that
// memory is read and written in its order.

#include "runtime/cpu/conv/algorithms.h"
#include "runtime/cpu/conv/bias_and_epilogue.h"

namespace octavo {
namespace {

constexpr int64_t kTilePixels = 7;  // The width of the microkernel's tile.

struct PackedTaps {
  BiasAndEpilogue epilogue;
  int64_t stride;  // From one tap to the next.
  std::shared_ptr<std::byte> weights;
};

PackedTaps pack_float_taps(const PrepareContext& node, const ConvGeometry& g) {
  const LayerWeights weights(node, g);
  PackedTaps packed{{node, g, weights}, round_up(g.groups, kernels::kMaxLanes) * kFloatBytes};
  packed.weights = node.cache.allocate(g.taps() * packed.stride);
  for (int64_t tap = 0; tap < g.taps(); ++tap) {
    for (int64_t c = 0; c < g.groups; ++c) {
      std::copy_n(weights.values.bytes() + (c * g.taps() + tap) * kFloatBytes, kFloatBytes,
                  packed.weights.get() + tap * packed.stride + c * kFloatBytes);
    }
  }
  return packed;
}

// The taps [begin, end) of one output's window that fall inside the input, along one axis.
struct TapsInside {
  TapsInside(const ops::WindowAxis& axis, int64_t output)
      : start(output * axis.stride - axis.pad_begin),
        end(std::min(axis.kernel,
                     ceil_div(std::max<int64_t>(axis.input - start, 0), axis.dilation))),
        begin(std::min(end, ceil_div(std::max<int64_t>(-start, 0), axis.dilation))),
        first_input(begin < end ? start + begin * axis.dilation : 0) {}

  int64_t start;  // The input index of tap 0.
  int64_t end;
  int64_t begin;
  int64_t first_input;
};

class FloatDepthwiseKernel {
 public:
  FloatDepthwiseKernel(const PrepareContext& node, const ConvGeometry& g)
      : kernels_(node.cpu.kernels),
        g_(g),
        packed_(node.cache.get("depthwise", [&] { return pack_float_taps(node, g); })),
        columns_(kTilePixels *
                 even_piece(ceil_div(g.width.output, kTilePixels),
                            ceil_div(node.cpu.l1_bytes / 2, kTilePixels * packed_->stride))),
        prefetches_(!node.cpu.stays_in_l2(g.height.input * g.width.input * g.pixel_bytes())) {}

  OpKernel properties() const {
    return {.kernel = "depthwise", .worker_scratch = columns_ * packed_->stride};
  }

  void operator()(const KernelContext& context) const {
    const std::byte* const bias = packed_->epilogue.start(context).bias;
    const int64_t pieces = ceil_div(g_.width.output, columns_);
    const int64_t rows = g_.batch * g_.depth.output * g_.height.output;
    context.for_each(rows * pieces, [&](int64_t task, std::byte* scratch) {
      convolve(context, bias, task / pieces, task % pieces * columns_, scratch);
    });
  }

 private:
  // `row` counts the output rows of the whole batch.
  void convolve(const KernelContext& context, const std::byte* bias, int64_t row, int64_t column,
                std::byte* scratch) const {
    const ops::WindowAxis& down = g_.height;
    const int64_t plane = row / down.output;
    const TapsInside rows(down, row % down.output);
    const TapsInside planes(g_.depth, plane % g_.depth.output);
    const int64_t row_bytes = g_.width.input * g_.pixel_bytes();
    const int64_t plane_bytes = down.input * row_bytes;
    const std::byte* const image =
        context.input(0) +
        (plane / g_.depth.output * g_.depth.input + planes.first_input) * plane_bytes;
    const int64_t weights_row = g_.width.kernel * packed_->stride;
    const int64_t pixel = row * g_.width.output + column;
    const auto direct = packed_->epilogue.direct_output(context, pixel, 0);
    const EpilogueKernel::DirectOutput to =
        direct.value_or(EpilogueKernel::DirectOutput{scratch, packed_->stride});
    kernels::FloatDepthwiseArgs args{
        .row = image + rows.first_input * row_bytes,
        .row_stride = down.dilation * row_bytes,
        .rows = rows.end - rows.begin,
        .width = g_.width.input,
        .first = column * g_.width.stride - g_.width.pad_begin,
        .stride = g_.width.stride,
        .dilation = g_.width.dilation,
        .columns = g_.width.kernel,
        .pixels = std::min(columns_, g_.width.output - column),
        .channels = g_.groups,
        .weights = packed_->weights.get() + (planes.begin * down.kernel + rows.begin) * weights_row,
        .weights_stride = packed_->stride,
        .bias = bias,
        .output = to.first,
        .output_stride = to.stride,
        .bounds = to.bounds,
        .planes = planes.end - planes.begin,
        .plane_stride = g_.depth.dilation * plane_bytes,
        .weights_plane_stride = down.kernel * weights_row};
    // Prefetch this piece's share of the input rows that the next output row adds.
    const int64_t next = rows.start + down.span();
    if (prefetches_ && next >= 0 && next < down.input) {
      const int64_t bytes = std::min(down.stride, down.input - next) * row_bytes;
      args.prefetch = image + next * row_bytes + bytes / g_.width.output * column;
      args.prefetch_bytes = bytes / g_.width.output * args.pixels;
    }
    kernels_.float_depthwise(args);
    if (!direct)
      packed_->epilogue.apply(context,
                              {scratch, packed_->stride, pixel, args.pixels, 0, g_.groups});
  }

  const kernels::Kernels& kernels_;
  ConvGeometry g_;
  std::shared_ptr<const PackedTaps> packed_;
  int64_t columns_;  // The number of output pixels in a piece.
  bool prefetches_;  // Whether one image is too large to stay in the L2 cache.
};

}  // namespace

OpKernel prepare_float_depthwise_conv(const PrepareContext& node, const ConvGeometry& geometry) {
  return to_op_kernel(FloatDepthwiseKernel(node, geometry));
}

}  // namespace octavo

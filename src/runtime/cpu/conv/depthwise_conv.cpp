// Integer depthwise convolution. A task is a block of channels over a rectangle of output pixels.
// Each input row is padded and interleaved once, so that a SIMD lane holds two or four taps of one
// channel. The rows that one output row needs lie in a ring buffer, which stays in the L1 cache.

#include <numeric>

#include "runtime/cpu/conv/algorithms.h"
#include "runtime/cpu/conv/bias_and_epilogue.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kLaneBytes;

constexpr int64_t kMaxTaskRows = 28;  // Small maps are halved, to give threads tasks to share.

// Blocks of channels are whole cache lines of uint8.
constexpr int64_t kLineChannels = 64;
constexpr int64_t kMaxBlockChannels = 128;

struct PackedDepthwise {
  BiasAndEpilogue epilogue;
  Dot dot;
  int64_t taps_per_lane;  // Along the width.
  int64_t lanes_per_row;  // How many SIMD lanes hold one channel's taps in a row of the window.
  int64_t stride;         // From one lane of a channel to its next.
  std::shared_ptr<std::byte> weights;
};

PackedDepthwise pack_depthwise(const PrepareContext& node, const ConvGeometry& g) {
  const LayerWeights weights(node, g);
  const bool is_int8 = weights.values.dtype() == DType::kInt8;
  const bool int8_dot = is_int8 && node.cpu.kernels.has_int8_dot;
  const Dot dot = int8_dot ? Dot::kInt8 : Dot::kInt16;
  const int64_t size = int8_dot ? 1 : 2;
  const int64_t taps = kLaneBytes / size;
  PackedDepthwise packed{{node, g, weights},
                         dot,
                         taps,
                         ceil_div(g.width.kernel, taps),
                         round_up(g.groups, kernels::kMaxLanes) * kLaneBytes};
  packed.weights = node.cache.allocate(g.height.kernel * packed.lanes_per_row * packed.stride);
  const auto* narrow = reinterpret_cast<const int8_t*>(weights.values.bytes());
  const auto* wide = reinterpret_cast<const int16_t*>(weights.values.bytes());
  for (int64_t tap = 0; tap < g.taps(); ++tap) {
    const int64_t x = tap % g.width.kernel;
    std::byte* to = packed.weights.get() +
                    (tap / g.width.kernel * packed.lanes_per_row + x / taps) * packed.stride +
                    x % taps * size;
    for (int64_t c = 0, at = tap; c < g.groups; ++c, at += g.taps(), to += kLaneBytes) {
      const int16_t weight = is_int8 ? int16_t{narrow[at]} : wide[at];
      std::copy_n(reinterpret_cast<const std::byte*>(&weight), size, to);  // Little-endian.
    }
  }
  return packed;
}

class DepthwiseKernel {
 public:
  DepthwiseKernel(const PrepareContext& node, const ConvGeometry& g)
      : kernels_(node.cpu.kernels),
        g_(g),
        packed_(node.cache.get("depthwise", [&] { return pack_depthwise(node, g); })),
        lane_stride_(packed_->lanes_per_row > 1 ? packed_->taps_per_lane * g.width.dilation : 0),
        position_stride_(std::gcd(g.width.stride, lane_stride_)),
        rows_(even_piece(g.height.output,
                         std::clamp(ceil_div(g.height.output, 2), kMinColumns, kMaxTaskRows))) {
    const auto fits = [&](int64_t columns, int64_t channels) {
      return (g.height.span() * positions(columns) + columns) * channels * kLaneBytes <=
             node.cpu.l1_bytes;
    };
    block_ = std::min(round_up(g.groups, kernels_.lanes), kLineChannels);
    columns_ = g.width.output;
    while (columns_ > kMinColumns && !fits(columns_, block_))
      columns_ = round_up(ceil_div(columns_, 2), kMinColumns);
    while (block_ < std::min(g.groups, kMaxBlockChannels) && fits(columns_, block_ + kLineChannels))
      block_ += kLineChannels;
    ring_stride_ = positions(columns_) * block_ * kLaneBytes;
    taps_at_ = scratch_.reserve(lanes() * static_cast<int64_t>(sizeof(std::byte*)));
    accumulators_at_ = scratch_.reserve(columns_ * block_ * kLaneBytes);
    ring_at_ = scratch_.reserve(g.height.span() * ring_stride_);
  }

  OpKernel properties() const {
    return {.kernel = "depthwise",
            .worker_scratch = scratch_.size(),
            .shared_scratch = packed_->epilogue.scratch_bytes()};
  }

  void operator()(const KernelContext& context) const {
    const BiasAndEpilogue::Start start = packed_->epilogue.start(context);
    const int64_t blocks = ceil_div(g_.groups, block_);
    const int64_t across = ceil_div(g_.width.output, columns_);
    const int64_t down = ceil_div(g_.height.output, rows_);
    context.for_each(g_.batch * down * across * blocks, [&](int64_t task, std::byte* scratch) {
      const int64_t rectangle = task / blocks;
      convolve(context, start,
               {rectangle / (down * across), rectangle / across % down * rows_,
                rectangle % across * columns_, task % blocks * block_},
               scratch);
    });
  }

 private:
  static constexpr int64_t kMinColumns = 7;  // The width of the microkernel's tile.

  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
    int64_t channel;
  };

  int64_t lanes() const { return g_.height.kernel * packed_->lanes_per_row; }

  // Returns how many positions of an interleaved row are read by `columns` outputs.
  int64_t positions(int64_t columns) const {
    return ((columns - 1) * g_.width.stride + (packed_->lanes_per_row - 1) * lane_stride_) /
               position_stride_ +
           1;
  }

  void convolve(const KernelContext& context, const BiasAndEpilogue::Start& start,
                const Corner& corner, std::byte* scratch) const {
    const ops::WindowAxis& down = g_.height;
    const int64_t channels = std::min(block_, g_.groups - corner.channel);
    const int64_t columns = std::min(columns_, g_.width.output - corner.column);
    const int64_t position_bytes = round_up(channels, kernels_.lanes) * kLaneBytes;
    const int64_t row_bytes = g_.width.input * g_.pixel_bytes();
    const std::byte* const image =
        context.input(0) + corner.image * down.input * row_bytes + corner.channel;
    kernels::InterleaveTapsArgs interleave{
        .dot = packed_->dot,
        .pixel_stride = g_.pixel_bytes(),
        .channels = channels,
        .first = corner.column * g_.width.stride - g_.width.pad_begin,
        .stride = position_stride_,
        .positions = positions(columns),
        .dilation = g_.width.dilation,
        .zero_point = start.zero_point};
    auto* taps = reinterpret_cast<const std::byte**>(scratch + taps_at_);
    const kernels::DepthwiseArgs args{packed_->dot,
                                      taps,
                                      lanes(),
                                      g_.width.stride / position_stride_ * position_bytes,
                                      columns,
                                      position_bytes / kLaneBytes,
                                      packed_->weights.get() + corner.channel * kLaneBytes,
                                      packed_->stride,
                                      start.bias + corner.channel * kernels::kAccumulatorBytes,
                                      scratch + accumulators_at_};
    // Rows are counted from the top of the padding.
    const auto span = static_cast<uint32_t>(down.span());
    const auto ring_row = [&](int64_t y) {
      return scratch + ring_at_ + static_cast<uint32_t>(y) % span * ring_stride_;
    };
    const int64_t lane_bytes = lane_stride_ / position_stride_ * position_bytes;
    int64_t ready = 0;
    for (int64_t row = corner.row; row < std::min(corner.row + rows_, down.output); ++row) {
      const int64_t top = row * down.stride;
      for (ready = std::max(ready, top); ready < top + span; ++ready) {
        const int64_t y = ready - down.pad_begin;
        const bool inside = y >= 0 && y < down.input;
        interleave.row = image + (inside ? y : 0) * row_bytes;
        interleave.width = inside ? g_.width.input : 0;
        interleave.output = ring_row(ready);
        kernels_.interleave_taps(interleave);
      }
      for (int64_t k = 0, lane = 0; k < down.kernel; ++k) {
        const std::byte* first = ring_row(top + k * down.dilation);
        for (int64_t x = 0; x < packed_->lanes_per_row; ++x) taps[lane++] = first + x * lane_bytes;
      }
      kernels_.depthwise(args);
      const int64_t pixel = (corner.image * down.output + row) * g_.width.output + corner.column;
      packed_->epilogue.apply(
          context, {args.accumulators, position_bytes, pixel, columns, corner.channel, channels});
    }
  }

  const kernels::Kernels& kernels_;
  ConvGeometry g_;
  std::shared_ptr<const PackedDepthwise> packed_;
  int64_t lane_stride_;      // Pixels from one lane of taps to the next.
  int64_t position_stride_;  // Pixels from one position of an interleaved row to the next.
  int64_t rows_;
  int64_t columns_;
  int64_t block_;
  int64_t ring_stride_;
  ScratchLayout scratch_;
  int64_t taps_at_;
  int64_t accumulators_at_;
  int64_t ring_at_;
};

}  // namespace

OpKernel prepare_depthwise_conv(const PrepareContext& node, const ConvGeometry& geometry) {
  return to_op_kernel(DepthwiseKernel(node, geometry));
}

}  // namespace octavo

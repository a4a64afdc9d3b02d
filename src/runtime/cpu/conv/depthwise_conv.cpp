// Integer depthwise convolution. A task is a block of channels over a patch of the map. The input
// rows that one output row needs lie padded in a ring in scratch memory, each spread just once.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/cpu/conv/layer.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kLaneBytes;

// The ring and a row of sums should fit the first-level cache.
constexpr int64_t kCacheBytes = int64_t{32} * 1024;
constexpr int64_t kPatchRows = 28;  // At most. Small maps are halved, as gemm's stripes are.

// Blocks of channels are whole cache lines of bytes.
constexpr int64_t kLineChannels = 64;
constexpr int64_t kMaxBlockChannels = 128;

struct PackedDepthwise {
  BiasAndEpilogue ends;
  Dot dot;
  int64_t taps_per_lane;  // Along the width.
  int64_t lanes_per_row;
  int64_t stride;  // From one lane of a channel to its next.
  std::shared_ptr<std::byte> weights;
};

PackedDepthwise pack(const PrepareContext& binding, const LayerGeometry& g) {
  const LayerWeights weights = weights_of(binding, g);
  const bool bytes = weights.values.dtype() == DType::kInt8 && binding.kernels.has_byte_dot;
  const Dot dot = bytes ? Dot::kBytes : Dot::kWords;
  const Tensor values = dot == Dot::kWords ? as_words(weights.values) : weights.values;
  const auto size = static_cast<int64_t>(size_of(values.dtype()));
  const int64_t taps = kLaneBytes / size;
  PackedDepthwise packed{{binding, g, weights},
                         dot,
                         taps,
                         ceil_div(g.width.kernel, taps),
                         round_up(g.groups, kernels::kMaxLanes) * kLaneBytes};
  packed.weights = binding.cache.allocate(g.height.kernel * packed.lanes_per_row * packed.stride);
  for (int64_t tap = 0; tap < g.taps(); ++tap) {
    const int64_t x = tap % g.width.kernel;
    std::byte* to = packed.weights.get() +
                    (tap / g.width.kernel * packed.lanes_per_row + x / taps) * packed.stride +
                    x % taps * size;
    for (int64_t c = 0; c < g.groups; ++c)
      std::copy_n(values.bytes() + (c * g.taps() + tap) * size, size, to + c * kLaneBytes);
  }
  return packed;
}

class DepthwiseLayer {
 public:
  DepthwiseLayer(const PrepareContext& binding, const LayerGeometry& g)
      : kernels_(binding.kernels),
        g_(g),
        packed_(binding.cache.get("depthwise", [&] { return pack(binding, g); })),
        lane_step_(packed_->lanes_per_row > 1 ? packed_->taps_per_lane * g.width.dilation : 0),
        step_(std::gcd(g.width.stride, lane_step_)),
        rows_(even_piece(g.height.output,
                         std::clamp(ceil_div(g.height.output, 2), kMinColumns, kPatchRows))) {
    const auto fits = [&](int64_t columns, int64_t channels) {
      return (g.height.span() * places(columns) + columns) * channels * kLaneBytes <= kCacheBytes;
    };
    block_ = std::min(round_up(g.groups, kernels_.lanes), kLineChannels);
    columns_ = g.width.output;
    while (columns_ > kMinColumns && !fits(columns_, block_))
      columns_ = round_up(ceil_div(columns_, 2), kMinColumns);
    while (block_ < std::min(g.groups, kMaxBlockChannels) && fits(columns_, block_ + kLineChannels))
      block_ += kLineChannels;
    ring_stride_ = places(columns_) * block_ * kLaneBytes;
    taps_at_ = scratch_.reserve(lanes() * static_cast<int64_t>(sizeof(std::byte*)));
    sums_at_ = scratch_.reserve(columns_ * block_ * kLaneBytes);
    ring_at_ = scratch_.reserve(g.height.span() * ring_stride_);
  }

  OpKernel step() && {
    OpKernel result{.kernel = "depthwise",
                    .worker_scratch = scratch_.size(),
                    .shared_scratch = packed_->ends.scratch_bytes()};
    result.run = std::move(*this);
    return result;
  }

  void operator()(const KernelContext& frame) const {
    const BiasAndEpilogue::Start start = packed_->ends.start(frame);
    const int64_t blocks = ceil_div(g_.groups, block_);
    const int64_t across = ceil_div(g_.width.output, columns_);
    const int64_t down = ceil_div(g_.height.output, rows_);
    frame.for_each(g_.batch * down * across * blocks, [&](int64_t task, std::byte* scratch) {
      const int64_t patch = task / blocks;
      convolve(frame, start,
               {patch / (down * across), patch / across % down * rows_, patch % across * columns_,
                task % blocks * block_},
               scratch);
    });
  }

 private:
  static constexpr int64_t kMinColumns = 7;  // The kernel's tile.

  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
    int64_t channel;
  };

  int64_t lanes() const { return g_.height.kernel * packed_->lanes_per_row; }

  // How many places of a spread row that many outputs read.
  int64_t places(int64_t columns) const {
    return ((columns - 1) * g_.width.stride + (packed_->lanes_per_row - 1) * lane_step_) / step_ +
           1;
  }

  void convolve(const KernelContext& frame, const BiasAndEpilogue::Start& start,
                const Corner& corner, std::byte* scratch) const {
    const ops::WindowAxis& down = g_.height;
    const int64_t channels = std::min(block_, g_.groups - corner.channel);
    const int64_t columns = std::min(columns_, g_.width.output - corner.column);
    const int64_t place_bytes = round_up(channels, kernels_.lanes) * kLaneBytes;
    const int64_t row_bytes = g_.width.input * g_.pixel_bytes();
    const std::byte* const image =
        frame.input(0) + corner.image * down.input * row_bytes + corner.channel;
    kernels::SpreadArgs spread{.dot = packed_->dot,
                               .pixel_stride = g_.pixel_bytes(),
                               .channels = channels,
                               .first = corner.column * g_.width.stride - g_.width.pad_begin,
                               .step = step_,
                               .places = places(columns),
                               .dilation = g_.width.dilation,
                               .zero_point = start.zero_point};
    auto* taps = reinterpret_cast<const std::byte**>(scratch + taps_at_);
    const kernels::DepthwiseArgs args{packed_->dot,
                                      taps,
                                      lanes(),
                                      g_.width.stride / step_ * place_bytes,
                                      columns,
                                      place_bytes / kLaneBytes,
                                      packed_->weights.get() + corner.channel * kLaneBytes,
                                      packed_->stride,
                                      start.sums + corner.channel * kLaneBytes,
                                      scratch + sums_at_};
    // Rows are counted from the top of the padding.
    const auto span = static_cast<uint32_t>(down.span());
    const auto ring_row = [&](int64_t y) {
      return scratch + ring_at_ + static_cast<uint32_t>(y) % span * ring_stride_;
    };
    const int64_t lane_bytes = lane_step_ / step_ * place_bytes;
    int64_t ready = 0;
    for (int64_t row = corner.row; row < std::min(corner.row + rows_, down.output); ++row) {
      const int64_t top = row * down.stride;
      for (ready = std::max(ready, top); ready < top + span; ++ready) {
        const int64_t y = ready - down.pad_begin;
        const bool inside = y >= 0 && y < down.input;
        spread.row = image + (inside ? y : 0) * row_bytes;
        spread.width = inside ? g_.width.input : 0;
        spread.spread = ring_row(ready);
        kernels_.spread(spread);
      }
      for (int64_t k = 0, lane = 0; k < down.kernel; ++k) {
        const std::byte* first = ring_row(top + k * down.dilation);
        for (int64_t x = 0; x < packed_->lanes_per_row; ++x) taps[lane++] = first + x * lane_bytes;
      }
      kernels_.depthwise(args);
      const int64_t pixel = (corner.image * down.output + row) * g_.width.output + corner.column;
      packed_->ends.finish(frame,
                           {args.sums, place_bytes, pixel, columns, corner.channel, channels});
    }
  }

  const kernels::Kernels& kernels_;
  LayerGeometry g_;
  std::shared_ptr<const PackedDepthwise> packed_;
  int64_t lane_step_;  // Pixels from one lane of taps to the next.
  int64_t step_;       // Pixels from one place of a spread row to the next.
  int64_t rows_;
  int64_t columns_;
  int64_t block_;
  int64_t ring_stride_;
  ScratchLayout scratch_;
  int64_t taps_at_;
  int64_t sums_at_;
  int64_t ring_at_;
};

}  // namespace

OpKernel prepare_depthwise_conv(const PrepareContext& binding, const LayerGeometry& geometry) {
  return DepthwiseLayer(binding, geometry).step();
}

}  // namespace octavo

// Integer depthwise convolution that reads its input in place, through an indirection buffer: for
// one row of outputs, a pointer to each input pixel under their windows, or to a pixel of padding.
// The buffer is [column][depth][row], so that the windows of adjacent outputs share their pointers.
// A task is a block of channels over a rectangle of outputs.

#include <cstring>

#include "kernels/gemm/headroom.h"
#include "runtime/cpu/conv/algorithms.h"
#include "runtime/cpu/conv/bias_and_epilogue.h"

namespace octavo {
namespace {

using kernels::kAccumulatorBytes;
using kernels::kDigitBase;
using kernels::kLaneBytes;

// The weights are laid out as IndirectDepthwiseArgs::weights says.
struct PackedDigits {
  BiasAndEpilogue epilogue;
  int64_t group;  // The channels that the microkernel takes at a time.
  int64_t pairs;
  int64_t channel_bytes;
  std::shared_ptr<std::byte> weights;
};

// Returns the low digit, which is in [-8, 7], and the high one.
std::array<int, 2> digits_of(int weight) {
  const int low = ((weight + kDigitBase / 2) & (kDigitBase - 1)) - kDigitBase / 2;
  return {low, (weight - low) / kDigitBase};
}

PackedDigits pack_digits(const PrepareContext& node, const ConvGeometry& g) {
  const LayerWeights weights(node, g);
  const int64_t lanes = node.cpu.kernels.lanes;
  const int64_t group = lanes * kLaneBytes;
  const int64_t pairs = ceil_div(g.taps(), 2);
  PackedDigits packed{{node, g, weights}, group, pairs, (pairs + 1) * kLaneBytes};
  packed.weights = node.cache.allocate(round_up(g.groups, group) * packed.channel_bytes);
  const int64_t column_taps = g.depth.kernel * g.height.kernel;
  for (int64_t first = 0; first < g.groups; first += group) {
    std::byte* const to = packed.weights.get() + first * packed.channel_bytes;
    for (int64_t c = 0; c < group; ++c) {
      const int64_t channel = std::min(first, g.groups - group) + c;
      for (const int d : {0, 1}) {
        std::byte* const slot = to + 2 * kernels::digit_slot(c, d, lanes);
        int start = INT16_MIN;  // The lowest sum that the digits can reach lands on INT16_MIN.
        for (int64_t x = 0, t = 0; x < g.width.kernel; ++x) {
          for (int64_t y = 0; y < column_taps; ++y, ++t) {
            const int digit =
                digits_of(weights.integer(channel * g.taps() + y * g.width.kernel + x))[d];
            slot[(1 + t / 2) * group * kLaneBytes + t % 2] = static_cast<std::byte>(digit);
            start -= UINT8_MAX * std::min(digit, 0);
          }
        }
        *reinterpret_cast<int16_t*>(slot) = static_cast<int16_t>(start);
        if (channel >= first)
          packed.epilogue.integer_bias()[channel] -= d == 0 ? start : start * kDigitBase;
      }
    }
  }
  return packed;
}

class IndirectDepthwiseKernel {
 public:
  IndirectDepthwiseKernel(const PrepareContext& node, const ConvGeometry& g)
      : kernels_(node.cpu.kernels),
        g_(g),
        packed_(node.cache.get("indirect depthwise", [&] { return pack_digits(node, g); })),
        column_taps_(g.depth.kernel * g.height.kernel) {
    // A block's weights take a quarter of the L1 cache, and so do the accumulators.
    const int64_t whole = g.groups / packed_->group;
    const int64_t fitting = node.cpu.l1_bytes / 4 / (packed_->group * packed_->channel_bytes);
    block_ = round_up(even_piece(whole, std::max<int64_t>(fitting, 1)), 2) * packed_->group;
    blocks_ = ceil_div(whole * packed_->group, block_);
    const int64_t max_channels = std::min(g.groups, block_ + packed_->group);
    stride_ = round_up(max_channels, kernels::kMaxLanes) * kAccumulatorBytes;
    constexpr int64_t kMaxTaskColumns = 512;
    columns_ = even_piece(g.width.output, kMaxTaskColumns);
    tile_pixels_ = round_up(even_piece(columns_, ceil_div(node.cpu.l1_bytes / 4, stride_)), 2);
    // Small maps are halved, to give threads tasks to share.
    constexpr int64_t kMaxTaskRows = 14;
    rows_ = even_piece(g.height.output,
                       std::clamp<int64_t>(ceil_div(g.height.output, 2), 1, kMaxTaskRows));
    // The last pair of an odd window reads one more pointer.
    pointers_at_ = scratch_.reserve((inputs_read(columns_) * column_taps_ + 1) *
                                    static_cast<int64_t>(sizeof(std::byte*)));
    padding_at_ = scratch_.reserve(max_channels);
    accumulators_at_ = scratch_.reserve(tile_pixels_ * stride_);
  }

  OpKernel properties() const {
    return {.kernel = "depthwise",
            .worker_scratch = scratch_.size(),
            .shared_scratch = packed_->epilogue.scratch_bytes()};
  }

  void operator()(const KernelContext& context) const {
    const BiasAndEpilogue::Start start = packed_->epilogue.start(context);
    const int64_t down = ceil_div(g_.height.output, rows_);
    const int64_t across = ceil_div(g_.width.output, columns_);
    const int64_t planes = g_.batch * g_.depth.output;
    context.for_each(planes * down * across * blocks_, [&](int64_t task, std::byte* scratch) {
      const int64_t index = task / blocks_;
      const int64_t row = index / across % down * rows_;
      const int64_t column = index % across * columns_;
      convolve(context, start,
               {index / (down * across), row, column, std::min(rows_, g_.height.output - row),
                std::min(columns_, g_.width.output - column)},
               task % blocks_, scratch);
    });
  }

 private:
  struct Rectangle {
    int64_t plane;  // Counts the output planes of the whole batch.
    int64_t row;
    int64_t column;
    int64_t rows;
    int64_t columns;
  };

  int64_t inputs_read(int64_t columns) const {
    return (columns - 1) * g_.width.stride + g_.width.kernel;
  }

  // Fills the indirection buffer for one row of the rectangle.
  void point_at_inputs(const std::byte* input, const Rectangle& area, int64_t row,
                       const std::byte* padding, const std::byte** pointers) const {
    const int64_t width = inputs_read(area.columns);
    const int64_t left = area.column * g_.width.stride - g_.width.pad_begin;
    const int64_t begin = std::clamp<int64_t>(-left, 0, width);
    const int64_t end = std::min(width, g_.width.input - left);
    const int64_t pixel_bytes = g_.pixel_bytes();
    const int64_t taps = column_taps_;
    const int64_t image = area.plane / g_.depth.output;
    const int64_t front = area.plane % g_.depth.output * g_.depth.stride - g_.depth.pad_begin;
    pointers[width * taps] = padding;
    for (int64_t k = 0; k < g_.depth.kernel; ++k) {
      const int64_t z = front + k * g_.depth.dilation;
      for (int64_t t = 0; t < g_.height.kernel; ++t, ++pointers) {
        const int64_t y = row * g_.height.stride - g_.height.pad_begin + t * g_.height.dilation;
        int64_t x = 0;
        if (z >= 0 && z < g_.depth.input && y >= 0 && y < g_.height.input) {
          const std::byte* pixel = input + ((image * g_.depth.input + z) * g_.height.input + y) *
                                               g_.width.input * pixel_bytes;
          for (; x < begin; ++x) pointers[x * taps] = padding;
          for (; x < end; ++x) pointers[x * taps] = pixel + (left + x) * pixel_bytes;
        }
        for (; x < width; ++x) pointers[x * taps] = padding;
      }
    }
  }

  void convolve(const KernelContext& context, const BiasAndEpilogue::Start& start,
                const Rectangle& area, int64_t block, std::byte* scratch) const {
    // The last block also takes the channels that make no whole group.
    const int64_t channel = block * block_;
    const int64_t channels = block + 1 < blocks_ ? block_ : g_.groups - channel;
    auto* const pointers = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
    std::memset(scratch + padding_at_, start.zero_point, channels);
    kernels::IndirectDepthwiseArgs args{
        .advance = g_.width.stride * column_taps_,
        .pairs = packed_->pairs,
        .channels = channels,
        .weights = packed_->weights.get() + channel * packed_->channel_bytes,
        .bias = start.bias + channel * kAccumulatorBytes,
        .accumulators = scratch + accumulators_at_,
        .accumulator_stride = stride_};
    const int64_t pixel =
        (area.plane * g_.height.output + area.row) * g_.width.output + area.column;
    kernels::EpilogueArgs epilogue = packed_->epilogue.args_for(
        context, {args.accumulators, stride_, pixel, 0, channel, channels});
    for (int64_t row = area.row; row < area.row + area.rows; ++row) {
      point_at_inputs(context.input(0) + channel, area, row, scratch + padding_at_, pointers);
      for (int64_t column = 0; column < area.columns; column += tile_pixels_) {
        args.taps = pointers + column * args.advance;
        args.pixels = epilogue.rows = std::min(tile_pixels_, area.columns - column);
        kernels_.indirect_depthwise(args);
        kernels_.epilogue(epilogue);
        skip_rows(epilogue, args.pixels);
      }
      skip_rows(epilogue, g_.width.output - area.columns);
    }
  }

  const kernels::Kernels& kernels_;
  ConvGeometry g_;
  std::shared_ptr<const PackedDigits> packed_;
  int64_t column_taps_;  // The taps in one column of the window.
  int64_t block_;        // These three are the size of a task.
  int64_t rows_;
  int64_t columns_;
  int64_t blocks_;
  int64_t tile_pixels_;  // The pixels whose accumulators wait for one call of the epilogue.
  int64_t stride_;       // From one pixel's accumulators to the next.
  ScratchLayout scratch_;
  int64_t pointers_at_;
  int64_t padding_at_;
  int64_t accumulators_at_;
};

// Compares the cycles for one vector of outputs, as measured on AMD's Zen 3. The other algorithm
// needs fewer instructions for each tap, but first has to interleave its inputs in memory.
bool is_faster_than_interleaving(const ConvGeometry& g, int64_t lanes) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const int64_t down = std::min<int64_t>(g.height.kernel, 2);
  const int64_t pairs =
      g.depth.kernel * ceil_div(g.height.kernel, down) * ceil_div(g.width.kernel, 2 / down);
  const double interleaved = real(g.depth.kernel * g.height.stride * g.width.stride) / real(down);
  return real(round_up(g.groups, lanes * kLaneBytes)) * (2 + 0.9 * real(ceil_div(g.taps(), 2))) <
         real(round_up(g.groups, lanes)) * (3 + 0.65 * real(pairs) + 3.4 * interleaved);
}

}  // namespace

std::optional<OpKernel> prepare_indirect_depthwise_conv(const PrepareContext& node,
                                                        const ConvGeometry& geometry) {
  const kernels::Kernels& kernels = node.cpu.kernels;
  // A digit of a weight is at most 16 in magnitude, or 8 if the weight is int8.
  constexpr int64_t kMaxTaps = kernels::kMaxAccumulatorNorm / kDigitBase;
  if (kernels.indirect_depthwise == nullptr || kernels.has_int8_dot ||
      geometry.width.dilation != 1 || geometry.groups < kernels.lanes * kLaneBytes ||
      geometry.taps() > 2 * kMaxTaps || !is_faster_than_interleaving(geometry, kernels.lanes)) {
    return std::nullopt;
  }
  const auto is_int8 = [&] { return LayerWeights(node, geometry).values.dtype() == DType::kInt8; };
  if (geometry.taps() > kMaxTaps && !*node.cache.get("is int8", is_int8)) return std::nullopt;
  return to_op_kernel(IndirectDepthwiseKernel(node, geometry));
}

}  // namespace octavo

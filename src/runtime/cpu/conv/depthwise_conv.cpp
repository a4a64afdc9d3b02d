// Integer depthwise convolution over one to three axes. A task is a block of channels over a
// rectangle of output pixels. Two or four input rows are padded and interleaved, so that a SIMD
// lane holds as many taps of one channel. The interleaved rows that one output row needs lie in a
// ring buffer, which stays in the L1 cache. A window of one row interleaves taps along that row
// instead.

#include <cstring>
#include <numeric>

#include "runtime/cpu/conv/algorithms.h"
#include "runtime/cpu/conv/bias_and_epilogue.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kDepthwiseTile;
using kernels::kLaneBytes;

// How the taps of one plane of the window are spread over SIMD lanes.
struct TapLayout {
  TapLayout(const ConvGeometry& g, Dot dot)
      : per_lane(dot == Dot::kInt8 ? 4 : 2),
        down(g.height.kernel > 1 ? per_lane : 1),
        across(per_lane / down),
        rows(ceil_div(g.height.kernel, down)),
        columns(ceil_div(g.width.kernel, across)),
        shifts(g.height.kernel % down != 0 && g.height.stride == 1 && g.height.dilation == 1 ? 2
                                                                                             : 1) {}

  int64_t per_lane;
  int64_t down;  // A lane holds `down` by `across` taps, and the window has `rows` by `columns`.
  int64_t across;
  int64_t rows;
  int64_t columns;
  // 2 if the lanes have a tap to spare. Two output rows then share the same interleaved rows, and
  // the second has weights that are shifted down by one tap.
  int64_t shifts;
};

// The weights are [shift][vector of channels][depth][row][column][channel][tap of the lane].
struct PackedDepthwise {
  BiasAndEpilogue epilogue;
  Dot dot;
  TapLayout layout;
  int64_t lanes;  // How many SIMD lanes hold one channel's taps.
  int64_t shift_bytes;
  std::shared_ptr<std::byte> weights;
};

PackedDepthwise pack_depthwise(const PrepareContext& node, const ConvGeometry& g) {
  const LayerWeights weights(node, g);
  const bool is_int8 = weights.values.dtype() == DType::kInt8;
  const Dot dot = is_int8 && node.cpu.kernels.has_int8_dot ? Dot::kInt8 : Dot::kInt16;
  const TapLayout layout(g, dot);
  const int64_t lanes = g.depth.kernel * layout.rows * layout.columns;
  const int64_t vector = node.cpu.kernels.lanes;
  PackedDepthwise packed{
      {node, g, weights}, dot, layout, lanes, round_up(g.groups, vector) * lanes * kLaneBytes};
  packed.weights = node.cache.allocate(layout.shifts * packed.shift_bytes);
  const int64_t size = kLaneBytes / layout.per_lane;
  for (int64_t i = 0; i < layout.shifts * g.taps(); ++i) {
    const int64_t tap = i % g.taps();
    const int64_t shift = i / g.taps();
    const int64_t x = tap % g.width.kernel;
    const int64_t y = tap / g.width.kernel % g.height.kernel + shift;
    const int64_t z = tap / (g.width.kernel * g.height.kernel);
    const int64_t lane = (z * layout.rows + y / layout.down) * layout.columns + x / layout.across;
    std::byte* to = packed.weights.get() + shift * packed.shift_bytes + lane * vector * kLaneBytes +
                    (y % layout.down + x % layout.across) * size;
    for (int64_t first = 0; first < g.groups; first += vector, to += lanes * vector * kLaneBytes) {
      for (int64_t c = 0; c < std::min(vector, g.groups - first); ++c) {
        const int16_t weight = weights.integer((first + c) * g.taps() + tap);
        to[c * kLaneBytes] = static_cast<std::byte>(weight);
        if (size == 2) to[c * kLaneBytes + 1] = static_cast<std::byte>(weight >> 8);
      }
    }
  }
  return packed;
}

// The ring buffer is [vector of channels][depth][slot][phase][position]. A slot holds an
// interleaved row. Its pixels are sorted into phases by their column modulo the stride, so that
// successive outputs read successive positions.
class DepthwiseKernel {
 public:
  DepthwiseKernel(const PrepareContext& node, const ConvGeometry& g)
      : kernels_(node.cpu.kernels),
        g_(g),
        packed_(node.cache.get("depthwise", [&] { return pack_depthwise(node, g); })),
        layout_(packed_->layout),
        row_interval_(layout_.down * g.height.dilation),
        column_interval_(layout_.across * g.width.dilation),
        slot_interval_(
            std::gcd(layout_.shifts * g.height.stride, layout_.rows > 1 ? row_interval_ : 0)),
        slots_((layout_.rows - 1) * row_interval_ / slot_interval_ + 1),
        phases_(std::min(g.width.stride, (layout_.columns - 1) * column_interval_ + 1)) {
    choose_blocks(node.cpu);
    const int64_t vector_bytes = kernels_.lanes * kLaneBytes;
    // The microkernel reads on to the end of its tile.
    phase_bytes_ = positions(round_up(columns_, kDepthwiseTile)) * vector_bytes;
    // An odd number of vectors keeps the planes out of each other's cache sets.
    plane_stride_ =
        (g.depth.kernel * slots_ * phases_ * phase_bytes_ / vector_bytes | 1) * vector_bytes;
    for (int64_t x = 0; x < layout_.columns * column_interval_; x += column_interval_)
      column_offsets_.push_back(x % g.width.stride * phase_bytes_ +
                                x / g.width.stride * vector_bytes);
    offsets_at_ = scratch_.reserve(packed_->lanes * static_cast<int64_t>(sizeof(int64_t)));
    tags_at_ = scratch_.reserve(slots_ * static_cast<int64_t>(sizeof(int64_t)));
    padding_at_ = scratch_.reserve(block_);
    accumulators_at_ = scratch_.reserve(round_up(columns_, kDepthwiseTile) * block_ * kLaneBytes);
    ring_at_ = scratch_.reserve(block_ / kernels_.lanes * plane_stride_);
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
    const int64_t planes = g_.batch * g_.depth.output;
    context.for_each(planes * down * across * blocks, [&](int64_t task, std::byte* scratch) {
      const int64_t rectangle = task / blocks;
      convolve(context, start,
               {rectangle / (down * across), rectangle / across % down * rows_,
                rectangle % across * columns_, task % blocks * block_},
               scratch);
    });
  }

 private:
  struct Corner {
    int64_t plane;  // Counts the output planes of the whole batch.
    int64_t row;
    int64_t column;
    int64_t channel;
  };

  // Returns how many positions of a phase are read by `columns` outputs.
  int64_t positions(int64_t columns) const {
    return columns + (layout_.columns - 1) * column_interval_ / g_.width.stride;
  }

  // Blocks of channels are whole cache lines of uint8. Rows are cut only if one such block of the
  // ring and the weights would not fit the L1 cache.
  void choose_blocks(const CpuInfo& cpu) {
    constexpr int64_t kLineChannels = 64;
    constexpr int64_t kMaxTaskRows = 28;
    constexpr int64_t kMinTaskRows = 8;
    const auto fitting_channels = [&] {
      const int64_t lanes = g_.depth.kernel * slots_ * phases_ * positions(columns_) +
                            layout_.shifts * packed_->lanes;
      return cpu.l1_bytes * 2 / 3 / (lanes * kLaneBytes);
    };
    const int64_t min_columns = std::max(2 * kDepthwiseTile, 2 * positions(0));
    columns_ = g_.width.output;
    while (columns_ > min_columns && fitting_channels() < std::min(g_.groups, kLineChannels))
      columns_ = round_up(ceil_div(columns_, 2), kDepthwiseTile);
    const int64_t lines = std::max<int64_t>(fitting_channels() / kLineChannels, 1);
    block_ = even_piece(ceil_div(g_.groups, kLineChannels), lines) * kLineChannels;
    // Small maps are halved, to give threads tasks to share.
    const int64_t rows = std::clamp(ceil_div(g_.height.output, 2), kMinTaskRows, kMaxTaskRows);
    rows_ = round_up(even_piece(g_.height.output, rows), layout_.shifts);
  }

  // Fills a slot of the ring with the input rows from `top` on, which counts from the padding's
  // top.
  void interleave(const KernelContext& context, const Corner& corner, int64_t top,
                  kernels::InterleaveTapsArgs& args, std::byte* slot) const {
    const int64_t row_bytes = g_.width.input * g_.pixel_bytes();
    const int64_t all_rows = g_.batch * g_.depth.input * g_.height.input;
    const int64_t front = corner.plane % g_.depth.output * g_.depth.stride - g_.depth.pad_begin;
    for (int64_t k = 0; k < g_.depth.kernel; ++k, slot += slots_ * phases_ * phase_bytes_) {
      const int64_t z = front + k * g_.depth.dilation;
      const int64_t plane = corner.plane / g_.depth.output * g_.depth.input + z;
      args.may_overread = true;
      for (int64_t t = 0; t < layout_.per_lane; ++t) {
        const int64_t y =
            top - g_.height.pad_begin + (layout_.down > 1 ? t * g_.height.dilation : 0);
        const bool inside = z >= 0 && z < g_.depth.input && y >= 0 && y < g_.height.input;
        const int64_t row = inside ? plane * g_.height.input + y : 0;
        args.rows[t] = context.input(0) + row * row_bytes + corner.channel;
        args.widths[t] = inside ? g_.width.input : 0;
        if (inside && (all_rows - row - 1) * row_bytes < kernels::kMaxLanes * kLaneBytes)
          args.may_overread = false;
      }
      for (int64_t phase = 0; phase < phases_; ++phase) {
        args.first = corner.column * g_.width.stride - g_.width.pad_begin + phase;
        args.output = slot + phase * phase_bytes_;
        kernels_.interleave_taps(args);
      }
    }
  }

  void convolve(const KernelContext& context, const BiasAndEpilogue::Start& start,
                const Corner& corner, std::byte* scratch) const {
    const int64_t channels = std::min(block_, g_.groups - corner.channel);
    const int64_t columns = std::min(columns_, g_.width.output - corner.column);
    std::memset(scratch + padding_at_, start.zero_point, block_);
    kernels::InterleaveTapsArgs taps{.dot = packed_->dot,
                                     .pixel_stride = g_.pixel_bytes(),
                                     .channels = channels,
                                     .stride = g_.width.stride,
                                     .shift = layout_.across > 1 ? g_.width.dilation : 0,
                                     .positions = positions(columns),
                                     .padding = scratch + padding_at_,
                                     .plane_stride = plane_stride_};
    auto* const offsets = reinterpret_cast<int64_t*>(scratch + offsets_at_);
    auto* const tags = reinterpret_cast<int64_t*>(scratch + tags_at_);  // Each slot's `top`.
    std::fill_n(tags, slots_, -1);
    const int64_t slot_bytes = phases_ * phase_bytes_;
    const int64_t pixel =
        (corner.plane * g_.height.output + corner.row) * g_.width.output + corner.column;
    kernels::EpilogueArgs epilogue =
        packed_->epilogue.args_for(context, {scratch + accumulators_at_, block_ * kLaneBytes, pixel,
                                             columns, corner.channel, channels});
    kernels::DepthwiseArgs args{.dot = packed_->dot,
                                .inputs = scratch + ring_at_,
                                .plane_stride = plane_stride_,
                                .offsets = offsets,
                                .tap_count = packed_->lanes,
                                .bias = start.bias + corner.channel * kernels::kAccumulatorBytes,
                                .pixels = columns,
                                .channels = channels,
                                .accumulators = epilogue.accumulators,
                                .accumulator_stride = epilogue.accumulator_stride};
    for (int64_t r = 0; r < std::min(rows_, g_.height.output - corner.row); ++r) {
      const int64_t shift = r & (layout_.shifts - 1);
      for (int64_t k = 0; shift == 0 && k < layout_.rows; ++k) {
        const int64_t top = r * g_.height.stride + k * row_interval_;
        const int64_t slot = top / slot_interval_ % slots_;
        if (std::exchange(tags[slot], top) != top) {
          interleave(context, corner, corner.row * g_.height.stride + top, taps,
                     scratch + ring_at_ + slot * slot_bytes);
        }
        for (int64_t z = 0; z < g_.depth.kernel; ++z) {
          int64_t* to = offsets + (z * layout_.rows + k) * layout_.columns;
          for (const int64_t offset : column_offsets_)
            *to++ = (z * slots_ + slot) * slot_bytes + offset;
        }
      }
      args.weights = packed_->weights.get() + shift * packed_->shift_bytes +
                     corner.channel * packed_->lanes * kLaneBytes;
      kernels_.depthwise(args);
      kernels_.epilogue(epilogue);
      skip_rows(epilogue, g_.width.output);
    }
  }

  const kernels::Kernels& kernels_;
  ConvGeometry g_;
  std::shared_ptr<const PackedDepthwise> packed_;
  TapLayout layout_;
  int64_t row_interval_;  // These two count the pixels from one lane of the window to the next.
  int64_t column_interval_;
  int64_t slot_interval_;  // The input rows from one slot to the next.
  int64_t slots_;
  int64_t phases_;
  int64_t rows_;  // These three are the size of a task.
  int64_t columns_;
  int64_t block_;
  int64_t phase_bytes_;
  int64_t plane_stride_;
  Ints column_offsets_;  // Where each column of lanes starts in a slot.
  ScratchLayout scratch_;
  int64_t offsets_at_;
  int64_t tags_at_;
  int64_t padding_at_;
  int64_t accumulators_at_;
  int64_t ring_at_;
};

}  // namespace

OpKernel prepare_depthwise_conv(const PrepareContext& node, const ConvGeometry& geometry) {
  return to_op_kernel(DepthwiseKernel(node, geometry));
}

}  // namespace octavo

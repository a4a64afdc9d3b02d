// Dense layers and convolutions as matrix products, without unfolding the input: with channels
// last, a pixel's receptive field is a few runs of memory at fixed offsets from its first tap.
//
// A task is one band of output channels against one stripe of output pixels. Where there is
// padding, or bytes must become words, the worker first stages the stripe's inputs in its scratch
// memory.

#include <algorithm>
#include <cstring>

#include "runtime/cpu/conv/gemm_weights.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kLaneBytes;
using kernels::kSparseRows;
using kernels::Run;

// A stripe's inputs and outputs stay in the second-level cache, beside a chunk of weights and the
// next one on its way in. A block's sums stay in the first.
constexpr int64_t kStripePixels = 256;
constexpr int64_t kStripeBytes = int64_t{640} * 1024;
constexpr int64_t kChunkLanes = 768;
constexpr int64_t kBlockPixels = 48;

constexpr int64_t kMinTasks = 8;
constexpr int64_t kMinPixels = 49;

// The inputs that `outputs` successive outputs read along an axis.
int64_t reach(const ops::WindowAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + axis.span();
}

bool padded(const ops::WindowAxis& axis) {
  return axis.pad_begin > 0 || reach(axis, axis.output) > axis.input;
}

using Bytes = std::span<const std::byte>;

// So many parts of `parts`, from the `first` on.
Bytes share_of(Bytes whole, int64_t first, int64_t count, int64_t parts) {
  if (whole.empty()) return whole;
  const int64_t each = std::ssize(whole) / parts;
  return whole.subspan(first * each, count * each);
}

class GemmLayer {
 public:
  GemmLayer(const PrepareContext& binding, const LayerGeometry& g)
      : kernels_(binding.kernels),
        g_(g),
        packed_(binding.cache.get("gemm", [&] { return pack_gemm_weights(binding, g); })),
        pixel_bytes_(g.groups * g.inputs * packed_->element_bytes()),
        output_pixel_bytes_(binding.output_shape().back() *
                            static_cast<int64_t>(size_of(binding.outputs[0].type.dtype))),
        bands_(kernels_, packed_->layout) {
    // A stripe is whole rows, or part of one.
    const int64_t most = stripe_pixels();
    columns_ = even_piece(g.width.output, most);
    rows_ = columns_ < g.width.output ? 1 : even_piece(g.height.output, most / columns_);
    // A run that ends within a lane reads past it, which the caller's memory may not allow.
    const int64_t run_bytes = packed_->taps_per_run * g.inputs * packed_->element_bytes();
    staged_ = padded(g.depth) || padded(g.height) || padded(g.width) ||
              run_bytes % kLaneBytes != 0 || packed_->dot == Dot::kWords;
    row_stride_ = (staged_ ? reach(g.width, columns_) : g.width.input) * pixel_bytes_;
    plane_stride_ = (staged_ ? reach(g.height, rows_) : g.height.input) * row_stride_;
    list_runs();
    const int64_t pixels = rows_ * columns_;
    pointers_at_ = scratch_.reserve(pixels * static_cast<int64_t>(sizeof(std::byte*)));
    sums_at_ = scratch_.reserve((chunks_.size() > 1 ? pixels + kTileRows : most_block_pixels()) *
                                bands_.most_row_bytes());
    columns_at_ = scratch_.reserve(ceil_div(pixels, kSparseRows) * columns_bytes());
    stage_at_ = scratch_.reserve(staged_ ? g.depth.kernel * plane_stride_ + kLaneBytes : 0);
  }

  OpKernel step() && {
    OpKernel result{.kernel = packed_->kernel_name(),
                    .worker_scratch = scratch_.size(),
                    .shared_scratch = packed_->ends.scratch_bytes()};
    result.run = std::move(*this);
    return result;
  }

  void operator()(const KernelContext& frame) const {
    const BiasAndEpilogue::Start start = packed_->ends.start(frame);
    const int64_t stripes = g_.batch * g_.depth.output * ceil_div(g_.height.output, rows_) *
                            ceil_div(g_.width.output, columns_);
    const int64_t bands = bands_.count();
    frame.for_each_in_groups(
        stripes, g_.groups * bands,
        [&](int64_t index, int64_t member, bool fresh, std::byte* scratch) {
          const Stripe stripe = stripe_at(index);
          const int64_t group = member / bands;
          if (fresh && staged_)
            stage(frame.input(0), stripe, start.zero_point, scratch + stage_at_);
          if (fresh || g_.groups > 1) point_at_rows(frame.input(0), stripe, group, scratch);
          const bool cold = index == 0 || !resident();
          multiply(frame, start.sums, stripe, group, bands_[member % bands], cold, scratch);
        });
  }

 private:
  struct Stripe {
    int64_t image;
    int64_t plane;
    int64_t row;
    int64_t column;
    int64_t rows;
    int64_t columns;
  };

  // Its lanes are those of the panels.
  struct Chunk {
    int64_t first_run = 0;
    int64_t runs = 0;
    int64_t first_lane = 0;
    int64_t lanes = 0;
  };

  bool resident() const { return g_.groups * packed_->layout.bytes() <= kNearBytes; }

  int64_t most_block_pixels() const { return packed_->excess.empty() ? kBlockPixels : kSparseRows; }

  // The second pass takes whole vectors of pixels, so its blocks are kept full.
  int64_t block_pixels(int64_t pixels) const {
    return packed_->excess.empty() ? round_up(even_piece(pixels, kBlockPixels), kTileRows)
                                   : kSparseRows;
  }

  // Small maps are cut too, so that threads have tasks to share and keep their own rows from layer
  // to layer. Weights that stream from afar are better shared out by bands.
  int64_t stripe_pixels() const {
    const int64_t least_stripes =
        std::max<int64_t>(ceil_div(kMinTasks, g_.groups * bands_.count()), resident() ? 2 : 1);
    const int64_t pixels = g_.pixels();
    const int64_t shared = ceil_div(pixels, least_stripes);
    return std::clamp(std::min(kStripeBytes / pixel_bytes_, shared), kMinPixels, kStripePixels);
  }

  int64_t run_offset(int64_t run) const {
    const int64_t tap = run * packed_->taps_per_run;
    const int64_t plane_step = staged_ ? plane_stride_ : g_.depth.dilation * plane_stride_;
    return tap / (g_.width.kernel * g_.height.kernel) * plane_step +
           tap / g_.width.kernel % g_.height.kernel * g_.height.dilation * row_stride_ +
           tap % g_.width.kernel * g_.width.dilation * pixel_bytes_;
  }

  void list_runs() {
    const int64_t length = packed_->run_lanes;
    const int64_t count = g_.taps() / packed_->taps_per_run;
    const int64_t span = packed_->span;
    const int64_t chunk_lanes = even_piece(count * length, kChunkLanes);
    int64_t room = 0;
    int64_t lanes = 0;
    for (int64_t run = 0; run < count; ++run) {
      for (int64_t done = 0; done < length; done += runs_.back().lanes) {
        if (room <= 0) {
          chunks_.push_back({std::ssize(runs_), 0, lanes});
          room = chunk_lanes;
        }
        runs_.push_back(
            {run_offset(run) + done * kLaneBytes, std::min(length - done, round_up(room, span))});
        room -= runs_.back().lanes;
        lanes += kernels::lanes_with_offsets(runs_.back().lanes, span);
        chunks_.back().lanes = lanes - chunks_.back().first_lane;
        ++chunks_.back().runs;
      }
    }
  }

  Stripe stripe_at(int64_t index) const {
    const int64_t across = ceil_div(g_.width.output, columns_);
    const int64_t down = ceil_div(g_.height.output, rows_);
    const int64_t plane = index / (across * down);
    const int64_t row = index / across % down * rows_;
    const int64_t column = index % across * columns_;
    return {plane / g_.depth.output,
            plane % g_.depth.output,
            row,
            column,
            std::min(rows_, g_.height.output - row),
            std::min(columns_, g_.width.output - column)};
  }

  const std::byte* pixel(const std::byte* input, int64_t image, int64_t z, int64_t y,
                         int64_t x) const {
    return input + (((image * g_.depth.input + z) * g_.height.input + y) * g_.width.input + x) *
                       g_.pixel_bytes();
  }

  void pad(std::byte* to, int64_t pixels, int32_t zero_point) const {
    if (packed_->dot == Dot::kWords) {
      std::fill_n(reinterpret_cast<int16_t*>(to), pixels * pixel_bytes_ / 2, zero_point);
    } else if (pixels > 0) {
      std::memset(to, zero_point, pixels * pixel_bytes_);
    }
  }

  void stage(const std::byte* input, const Stripe& stripe, int32_t zero_point,
             std::byte* to) const {
    const int64_t width = reach(g_.width, stripe.columns);
    const int64_t left = stripe.column * g_.width.stride - g_.width.pad_begin;
    const int64_t before = std::clamp<int64_t>(-left, 0, width);
    const int64_t inside = std::clamp<int64_t>(g_.width.input - left - before, 0, width - before);
    const int64_t row_step = g_.height.kernel == 1 ? g_.height.stride : 1;
    for (int64_t tap = 0; tap < g_.depth.kernel; ++tap) {
      const int64_t z =
          stripe.plane * g_.depth.stride - g_.depth.pad_begin + tap * g_.depth.dilation;
      for (int64_t r = 0; r < reach(g_.height, stripe.rows); r += row_step) {
        const int64_t y = stripe.row * g_.height.stride - g_.height.pad_begin + r;
        std::byte* row = to + tap * plane_stride_ + r * row_stride_;
        if (z < 0 || z >= g_.depth.input || y < 0 || y >= g_.height.input || inside == 0) {
          pad(row, width, zero_point);
          continue;
        }
        const std::byte* from = pixel(input, stripe.image, z, y, left + before);
        pad(row, before, zero_point);
        if (packed_->dot == Dot::kWords) {
          kernels_.widen(from, row + before * pixel_bytes_, inside * g_.pixel_bytes());
        } else {
          std::memcpy(row + before * pixel_bytes_, from, inside * pixel_bytes_);
        }
        pad(row + (before + inside) * pixel_bytes_, width - before - inside, zero_point);
      }
    }
  }

  void point_at_rows(const std::byte* input, const Stripe& stripe, int64_t group,
                     std::byte* scratch) const {
    const std::byte* first =
        staged_ ? scratch + stage_at_
                : pixel(input, stripe.image, stripe.plane * g_.depth.stride,
                        stripe.row * g_.height.stride, stripe.column * g_.width.stride);
    first += group * g_.inputs * packed_->element_bytes();
    const int64_t down = g_.height.stride * row_stride_;
    const int64_t across = g_.width.stride * pixel_bytes_;
    auto* pointer = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
    for (int64_t r = 0; r < stripe.rows; ++r) {
      for (int64_t c = 0; c < stripe.columns; ++c) *pointer++ = first + r * down + c * across;
    }
    if (!packed_->excess.empty()) transpose_rows(stripe.rows * stripe.columns, scratch);
  }

  // Of one block of a stripe's inputs, transposed for the weights that have no headroom.
  int64_t columns_bytes() const {
    if (packed_->excess.empty()) return 0;
    return g_.taps() / packed_->taps_per_run * packed_->run_lanes * kLaneBytes * kSparseRows;
  }

  void transpose_rows(int64_t pixels, std::byte* scratch) const {
    const auto* rows = reinterpret_cast<const std::byte* const*>(scratch + pointers_at_);
    const int64_t block = block_pixels(pixels);
    for (int64_t done = 0; done < pixels; done += block) {
      kernels_.to_columns({rows + done, std::min(block, pixels - done), runs_.data(),
                           std::ssize(runs_),
                           scratch + columns_at_ + done / block * columns_bytes()});
    }
  }

  // Starts a panel's sums with the products of those weights.
  void add_excess(const kernels::Excess& excess, const std::byte* columns,
                  kernels::GemmArgs& args) const {
    if (excess.terms.empty()) return;
    kernels_.sparse({columns, args.row_count, excess.terms.data(), excess.starts.data(),
                     args.columns, args.initial, args.sums, args.sums_stride});
    args.initial = args.sums;
    args.initial_stride = args.sums_stride;
  }

  void request_excess(int64_t index) const {
    if (index >= std::ssize(packed_->excess)) return;
    const Bytes terms = std::as_bytes(std::span(packed_->excess[index].terms));
    for (size_t at = 0; at < terms.size(); at += kAlignment) __builtin_prefetch(&terms[at], 0, 2);
    __builtin_prefetch(packed_->excess[index].starts.data());
  }

  // A panel's next chunk, or the first of its counterpart in the next band.
  Bytes weights_after(int64_t group, const Band& band, int64_t panel, const Chunk& chunk) const {
    const kernels::PanelLayout& layout = packed_->layout;
    const int64_t lane_bytes = layout.padded_columns(panel) * kLaneBytes;
    const int64_t next =
        group * layout.bytes() +
        (&chunk == &chunks_.back()
             ? layout.offset(panel + band.end_panel - band.first_panel)
             : layout.offset(panel) + (chunk.first_lane + chunk.lanes) * lane_bytes);
    const int64_t bytes = std::min(chunk.lanes * lane_bytes, g_.groups * layout.bytes() - next);
    return bytes > 0 ? Bytes(packed_->panels.get() + next, bytes) : Bytes();
  }

  // The stripe that starts at `pixel`, in the input or else the output: the larger of the two, if
  // it lies beyond the cache.
  Bytes data_after(const KernelContext& frame, int64_t pixel) const {
    const int64_t pixels = g_.pixels();
    const bool reads =
        g_.height.input == 1 && g_.width.input == pixels && g_.pixel_bytes() > output_pixel_bytes_;
    const int64_t each = reads ? g_.pixel_bytes() : output_pixel_bytes_;
    if (pixels * each <= kNearBytes || g_.groups > 1) return {};
    return Bytes((reads ? frame.input(0) : frame.output()) + pixel * each,
                 std::min(rows_ * columns_, pixels - pixel) * each);
  }

  void multiply(const KernelContext& frame, const std::byte* initial, const Stripe& stripe,
                int64_t group, const Band& band, bool cold, std::byte* scratch) const {
    const kernels::PanelLayout& layout = packed_->layout;
    const int64_t channel = group * g_.outputs + band.first_column;
    const int64_t pixels = stripe.rows * stripe.columns;
    const int64_t first_pixel =
        ((stripe.image * g_.depth.output + stripe.plane) * g_.height.output + stripe.row) *
            g_.width.output +
        stripe.column;
    const int64_t block = block_pixels(pixels);
    const std::byte* const weights = packed_->panels.get() + group * layout.bytes();
    const auto* rows = reinterpret_cast<const std::byte* const*>(scratch + pointers_at_);

    const auto shortcut = band.columns % kernels_.lanes == 0
                              ? packed_->ends.shortcut(frame, first_pixel, channel)
                              : std::nullopt;
    const Bytes ahead = share_of(data_after(frame, first_pixel + pixels), band.first_column,
                                 band.columns, g_.outputs);

    kernels::GemmArgs args{.dot = packed_->dot, .span = packed_->span};
    for (const Chunk& chunk : chunks_) {
      const bool first = &chunk == &chunks_.front();
      const bool last = &chunk == &chunks_.back();
      args.runs = &runs_[chunk.first_run];
      args.run_count = chunk.runs;
      for (int64_t done = 0; done < pixels; done += block) {
        std::byte* const sums = scratch + sums_at_ + (first && last ? 0 : done * band.row_bytes);
        args.rows = rows + done;
        args.row_count = std::min(block, pixels - done);
        for (int64_t panel = band.first_panel; panel < band.end_panel; ++panel) {
          const int64_t at = (layout.first_column(panel) - band.first_column) * kLaneBytes;
          args.columns = layout.padded_columns(panel);
          args.panel =
              weights + layout.offset(panel) + chunk.first_lane * args.columns * kLaneBytes;
          args.sums = sums + at;
          args.sums_stride = band.row_bytes;
          args.initial = first ? initial + channel * kLaneBytes + at : args.sums;
          args.initial_stride = first ? 0 : band.row_bytes;
          const Bytes upcoming = cold ? weights_after(group, band, panel, chunk)
                                      : share_of(ahead, panel - band.first_panel, 1,
                                                 band.end_panel - band.first_panel);
          const Bytes own = share_of(upcoming, done, args.row_count, pixels);
          args.upcoming = own.data();
          args.upcoming_bytes = std::ssize(own);
          if (last && shortcut) {
            args.sums = shortcut->first + done * shortcut->stride + at;
            args.sums_stride = shortcut->stride;
            args.bounds = shortcut->bounds;
          }
          if (first && !packed_->excess.empty()) {
            const int64_t index = group * layout.panels() + panel;
            add_excess(packed_->excess[index],
                       scratch + columns_at_ + done / block * columns_bytes(), args);
            if (cold && done == 0) request_excess(index + 1);
          }
          kernels_.gemm(args);
        }
        if (!last || shortcut) continue;
        packed_->ends.finish(frame, {sums, band.row_bytes, first_pixel + done, args.row_count,
                                     channel, band.columns});
      }
    }
  }

  const kernels::Kernels& kernels_;
  LayerGeometry g_;
  std::shared_ptr<const GemmWeights> packed_;
  int64_t pixel_bytes_;  // Of the input as the runs see it, staged or not.
  int64_t output_pixel_bytes_;
  Bands bands_;
  int64_t rows_;
  int64_t columns_;
  bool staged_;
  int64_t row_stride_;
  int64_t plane_stride_;
  std::vector<Run> runs_;
  std::vector<Chunk> chunks_;
  ScratchLayout scratch_;
  int64_t pointers_at_;
  int64_t sums_at_;
  int64_t columns_at_;
  int64_t stage_at_;
};

}  // namespace

OpKernel prepare_gemm_conv(const PrepareContext& binding, const LayerGeometry& geometry) {
  return GemmLayer(binding, geometry).step();
}

}  // namespace octavo

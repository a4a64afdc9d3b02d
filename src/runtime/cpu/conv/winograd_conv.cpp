// 3x3 convolution by Winograd's F(m x m, 3 x 3): one matrix product for each of the (m + 2)^2
// positions of a transformed tile, with a quarter of the multiplications when m is 4. On integers
// it works in 16-bit words, and gives exactly the sums of the direct form.
//
// A task is one band of output channels for one block of tiles, whose inputs the worker transforms
// once for all the bands that it takes.

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/winograd_filters.h"
#include "runtime/cpu/conv/panel_writer.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kLaneBytes;

// Transformed weights up to this size stay in the second-level cache, if blocks are small. Larger
// ones stream past each block, which should then be large.
constexpr int64_t kResidentBytes = int64_t{640} * 1024;
constexpr int64_t kSmallBlockTiles = 12;
constexpr int64_t kLargeBlockTiles = 54;

struct PackedWinograd {
  BiasAndEpilogue ends;
  int64_t lanes;                // Of one position.
  kernels::PanelLayout layout;  // Its depth runs over positions, then those lanes.
  std::shared_ptr<std::byte> panels;
};

PackedWinograd pack(const PrepareContext& binding, const LayerGeometry& g, int64_t m) {
  LayerWeights weights = weights_of(binding, g);
  if (g.integer) weights.values = as_words(weights.values);
  PanelWriter writer(binding.kernels, weights, g, 1);
  const int64_t lanes = writer.run_lanes();
  PackedWinograd packed{
      {binding, g, weights}, lanes, {binding.kernels, (m + 2) * (m + 2) * lanes, g.outputs}};
  packed.panels = binding.cache.allocate(packed.layout.bytes());
  Tensor filters(weights.values.dtype(),
                 {9, g.integer ? 2 * lanes : lanes, binding.kernels.panel_columns});
  for (int64_t panel = 0; panel < packed.layout.panels(); ++panel) {
    writer.write(0, panel, filters.bytes());
    const int64_t count = lanes * packed.layout.padded_columns(panel);
    std::byte* to = packed.panels.get() + packed.layout.offset(panel);
    if (g.integer) {
      kernels::transform_filters(filters.values<int16_t>().data(), 2 * count,
                                 reinterpret_cast<int16_t*>(to));
    } else {
      kernels::transform_filters(m, filters.values<float>().data(), count,
                                 reinterpret_cast<float*>(to));
    }
  }
  return packed;
}

// Whether the weights are bytes, and no input can take a sum beyond what Winograd gives exactly.
bool sums_fit(const PrepareContext& binding, const LayerGeometry& g) {
  const LayerWeights weights = weights_of(binding, g);
  return weights.values.dtype() == DType::kInt8 &&
         255 * heaviest_side(weights) < kernels::kWinogradSumLimit;
}

class WinogradLayer {
 public:
  WinogradLayer(const PrepareContext& binding, const LayerGeometry& g, int64_t m)
      : kernels_(binding.kernels),
        g_(g),
        m_(m),
        dot_(g.integer ? Dot::kWords : Dot::kFloat),
        packed_(binding.cache.get(m == 4 ? "winograd 4" : "winograd 2",
                                  [&] { return pack(binding, g, m); })),
        bands_(kernels_, packed_->layout),
        across_(ceil_div(g.width.output, m)),
        down_(ceil_div(g.height.output, m)),
        tiles_(g.batch * down_ * across_),
        tile_bytes_(round_up(packed_->lanes, kernels_.lanes) * kLaneBytes),
        block_(even_piece(tiles_, streams() ? kLargeBlockTiles : kSmallBlockTiles)) {
    if (block_ < tiles_) block_ = round_up(block_, kTileRows);
    // An odd number of cache lines keeps the positions out of each other's cache sets.
    const auto odd_lines = [](int64_t bytes) { return (ceil_div(bytes, 64) | 1) * 64; };
    inputs_stride_ = odd_lines(block_ * tile_bytes_);
    products_stride_ = odd_lines(block_ * bands_.most_row_bytes());
    pointers_at_ = scratch_.reserve(block_ * static_cast<int64_t>(sizeof(std::byte*)));
    padding_at_ = scratch_.reserve(g.pixel_bytes());
    sums_at_ = scratch_.reserve(kRunTiles * m * m * bands_.most_row_bytes());
    inputs_at_ = scratch_.reserve(positions() * inputs_stride_);
    products_at_ = scratch_.reserve(positions() * products_stride_);
  }

  OpKernel step() && {
    OpKernel result{.kernel = m_ == 4 ? "winograd-4x4" : "winograd-2x2",
                    .worker_scratch = scratch_.size(),
                    .shared_scratch = packed_->ends.scratch_bytes()};
    result.run = std::move(*this);
    return result;
  }

  void operator()(const KernelContext& frame) const {
    const BiasAndEpilogue::Start start = packed_->ends.start(frame);
    const auto run = [&](int64_t block, int64_t index, bool fresh, std::byte* scratch) {
      const int64_t first = block * block_;
      const int64_t count = std::min(block_, tiles_ - first);
      if (fresh) {
        std::memset(scratch + padding_at_, start.zero_point, g_.pixel_bytes());
        for (int64_t i = 0; i < count; ++i) transform_input(frame.input(0), first + i, i, scratch);
      }
      const Band band = bands_[index];
      for (int64_t panel = band.first_panel; panel < band.end_panel; ++panel)
        multiply(count, band, panel, block == 0 || streams(), scratch);
      for (int64_t i = 0; i < count;) {
        const int64_t tiles = std::min({kRunTiles, count - i, across_ - (first + i) % across_});
        transform_outputs(frame, start.sums, first + i, i, tiles, band, scratch);
        i += tiles;
      }
    };
    frame.for_each_in_groups(ceil_div(tiles_, block_), bands_.count(), run);
  }

 private:
  static constexpr int64_t kRunTiles = 4;  // Neighbours that are finished together.

  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
  };

  int64_t positions() const { return (m_ + 2) * (m_ + 2); }
  bool streams() const { return packed_->layout.bytes() > kResidentBytes; }

  Corner corner(int64_t tile) const {
    return {tile / (across_ * down_), tile / across_ % down_ * m_, tile % across_ * m_};
  }

  void transform_input(const std::byte* input, int64_t tile, int64_t place,
                       std::byte* scratch) const {
    const auto [image, row, column] = corner(tile);
    const int64_t top = row - g_.height.pad_begin;
    const int64_t left = column - g_.width.pad_begin;
    const int64_t size = g_.pixel_bytes();
    std::array<const std::byte*, 36> pixels;
    auto* pixel = pixels.data();
    for (int64_t y = top; y < top + m_ + 2; ++y) {
      const int64_t width = y >= 0 && y < g_.height.input ? g_.width.input : 0;
      const int64_t start = (image * g_.height.input + y) * g_.width.input;
      for (int64_t x = left; x < left + m_ + 2; ++x)
        *pixel++ = x >= 0 && x < width ? input + (start + x) * size : scratch + padding_at_;
    }
    kernels_.winograd_input({dot_, m_, g_.inputs, pixels.data(),
                             scratch + inputs_at_ + place * tile_bytes_, inputs_stride_});
  }

  void multiply(int64_t tiles, const Band& band, int64_t panel, bool cold,
                std::byte* scratch) const {
    static constexpr std::array<std::byte, 4 * kernels::kMaxLanes * kLaneBytes> kZeros{};
    const kernels::PanelLayout& layout = packed_->layout;
    auto* rows = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
    for (int64_t i = 0; i < tiles; ++i) rows[i] = scratch + inputs_at_ + i * tile_bytes_;
    kernels::Run run{0, packed_->lanes};
    kernels::GemmArgs args{
        dot_,
        rows,
        tiles,
        &run,
        1,
        packed_->panels.get() + layout.offset(panel),
        layout.padded_columns(panel),
        kZeros.data(),
        0,
        scratch + products_at_ + (layout.first_column(panel) - band.first_column) * kLaneBytes,
        band.row_bytes};
    const int64_t bytes = run.lanes * args.columns * kLaneBytes;
    const std::byte* const end = packed_->panels.get() + layout.bytes();
    for (int64_t position = 0; position < positions(); ++position) {
      args.upcoming = args.panel + bytes;
      args.upcoming_bytes = cold ? std::min(bytes, end - args.upcoming) : 0;
      kernels_.gemm(args);
      args.panel += bytes;
      args.sums += products_stride_;
      run.offset += inputs_stride_;
    }
  }

  // Of `count` tiles that lie side by side.
  void transform_outputs(const KernelContext& frame, const std::byte* initial, int64_t tile,
                         int64_t place, int64_t count, const Band& band, std::byte* scratch) const {
    const auto [image, row, column] = corner(tile);
    const int64_t row_stride = count * m_ * band.row_bytes;
    for (int64_t i = 0; i < count; ++i) {
      kernels_.winograd_output({dot_, m_, band.row_bytes / kLaneBytes,
                                scratch + products_at_ + (place + i) * band.row_bytes,
                                products_stride_, initial + band.first_column * kLaneBytes,
                                scratch + sums_at_ + i * m_ * band.row_bytes, row_stride,
                                band.row_bytes});
    }
    for (int64_t r = 0; r < std::min(m_, g_.height.output - row); ++r) {
      packed_->ends.finish(
          frame, {scratch + sums_at_ + r * row_stride, band.row_bytes,
                  (image * g_.height.output + row + r) * g_.width.output + column,
                  std::min(count * m_, g_.width.output - column), band.first_column, band.columns});
    }
  }

  const kernels::Kernels& kernels_;
  LayerGeometry g_;
  int64_t m_;
  Dot dot_;
  std::shared_ptr<const PackedWinograd> packed_;
  Bands bands_;
  int64_t across_;
  int64_t down_;
  int64_t tiles_;
  int64_t tile_bytes_;  // Of one transformed position of one tile.
  int64_t block_;
  int64_t inputs_stride_;  // From one position to the next.
  int64_t products_stride_;
  ScratchLayout scratch_;
  int64_t pointers_at_;
  int64_t padding_at_;
  int64_t sums_at_;
  int64_t inputs_at_;
  int64_t products_at_;
};

}  // namespace

// The batch has no say, so that a sample's results do not depend on it.
int64_t winograd_tile_for(const PrepareContext& binding, const LayerGeometry& g) {
  const auto plain = [](const ops::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const bool flat =
      g.depth.kernel == 1 && g.depth.input == 1 && g.depth.output == 1 && g.depth.pad_begin == 0;
  if (g.groups > 1 || !flat || !plain(g.height) || !plain(g.width)) return 0;
  // With few channels the transforms cost more than they save. With few tiles, so does reading
  // weights that have grown fourfold, or by 16/9.
  if (g.inputs < 16 || g.outputs < 16) return 0;
  const auto tiles = [&](int64_t m) {
    return ceil_div(g.height.output, m) * ceil_div(g.width.output, m);
  };
  if (!g.integer) return tiles(4) >= 16 ? 4 : tiles(2) >= 16 ? 2 : 0;
  // Integer weights grow eightfold, and a product of words does half the work of one of bytes. The
  // portable kernels stay direct, as a check on the others.
  const bool gains = binding.kernels.has_byte_dot
                         ? tiles(4) >= 49 && g.inputs >= 64
                         : tiles(4) >= 16 && g.inputs >= 16 && binding.kernels.gains_from_headroom;
  return gains && *binding.cache.get("sums fit", [&] { return sums_fit(binding, g); }) ? 4 : 0;
}

OpKernel prepare_winograd_conv(const PrepareContext& binding, const LayerGeometry& geometry,
                               int64_t m) {
  return WinogradLayer(binding, geometry, m).step();
}

}  // namespace octavo

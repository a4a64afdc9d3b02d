// 3x3 convolution by Winograd's F(m x m, 3 x 3) (Lavin and Gray 2016): one GEMM for each of the
// (m + 2)^2 positions of a transformed tile, with a quarter of the multiplications when m is 4. On
// integers it works in int16, and gives exactly the accumulators of the direct form.
//
// A task is one block of output channels for one block of tiles. A worker transforms the tiles'
// inputs once for all the column blocks that it takes.

#include <cstring>

#include "kernels/winograd_filters.h"
#include "runtime/cpu/conv/algorithms.h"
#include "runtime/cpu/conv/bias_and_epilogue.h"
#include "runtime/cpu/conv/column_blocks.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kAccumulatorBytes;

// Transformed weights can stay in the L2 cache if blocks of tiles are small. If they are too large
// for that, they stream past each block, which should then be large.
constexpr int64_t kSmallBlockTiles = 12;
constexpr int64_t kLargeBlockTiles = 54;

// The kernel packs the nine taps, which are then transformed in their packed layout. So a panel
// has one K segment for each position.
struct PackedWinograd {
  BiasAndEpilogue epilogue;
  std::unique_ptr<kernels::GemmKernel> gemm;
  int64_t position_bytes;  // The size of one position in one column of a panel.
  int64_t bytes;
  std::shared_ptr<std::byte> panels;
};

PackedWinograd pack_winograd(const PrepareContext& node, const ConvGeometry& g, int64_t m) {
  const LayerWeights weights(node, g);
  const auto input_type = g.integer ? kernels::Element::kInt16 : kernels::Element::kFloat;
  PackedWinograd packed{{node, g, weights},
                        kernels::select_gemm({input_type, element_of(weights.values.dtype()),
                                              g.outputs, g.inputs, g.taps()},
                                             node.cpu)};
  const kernels::GemmKernel& gemm = *packed.gemm;
  packed.position_bytes = gemm.column_bytes(gemm.segment_groups());
  const int64_t column_bytes = (m + 2) * (m + 2) * packed.position_bytes;
  packed.bytes = gemm.padded_columns() * column_bytes;
  packed.panels = node.cache.allocate(packed.bytes);
  Tensor filters(g.integer ? DType::kInt16 : DType::kFloat32,
                 {g.taps(), gemm.segment_groups(), gemm.nr, gemm.kr});
  for (int64_t panel = 0; panel < gemm.panels(); ++panel) {
    gemm.pack_panel(weights.matrix().from_column(panel * gemm.nr), gemm.columns(panel),
                    filters.bytes());
    const int64_t count = gemm.segment_groups() * gemm.kr * gemm.padded_columns(panel);
    std::byte* to = packed.panels.get() + panel * gemm.nr * column_bytes;
    if (g.integer) {
      kernels::transform_filters(filters.values<int16_t>().data(), count,
                                 reinterpret_cast<int16_t*>(to));
    } else {
      kernels::transform_filters(m, filters.values<float>().data(), count,
                                 reinterpret_cast<float*>(to));
    }
  }
  return packed;
}

// Whether the weights are int8, and no input can take an accumulator beyond Winograd's exact range.
bool is_winograd_exact(const LayerWeights& weights) {
  return weights.values.dtype() == DType::kInt8 &&
         255 * weights.max_one_sided_norm() < kernels::kWinogradSumLimit;
}

class WinogradKernel {
 public:
  WinogradKernel(const PrepareContext& node, const ConvGeometry& g, int64_t m)
      : kernels_(node.cpu.kernels),
        g_(g),
        m_(m),
        dot_(g.integer ? Dot::kInt16 : Dot::kFloat),
        packed_(node.cache.get(m == 4 ? "winograd 4" : "winograd 2",
                               [&] { return pack_winograd(node, g, m); })),
        gemm_(*packed_->gemm),
        streams_(packed_->bytes > node.cpu.l2_bytes * 5 / 8),
        column_blocks_(gemm_),
        across_(ceil_div(g.width.output, m)),
        down_(ceil_div(g.height.output, m)),
        tiles_(g.batch * down_ * across_),
        tile_bytes_(round_up(gemm_.segment_input_bytes(), kernels_.lanes * kernels::kLaneBytes)),
        block_(even_piece(tiles_, streams_ ? kLargeBlockTiles : kSmallBlockTiles)) {
    if (block_ < tiles_) block_ = round_up(block_, gemm_.mr);
    // An odd number of cache lines keeps the positions out of each other's cache sets.
    const auto odd_lines = [](int64_t bytes) { return (ceil_div(bytes, 64) | 1) * 64; };
    inputs_stride_ = odd_lines(block_ * tile_bytes_);
    products_stride_ = odd_lines(block_ * column_blocks_.max_row_bytes());
    pointers_at_ = scratch_.reserve(block_ * static_cast<int64_t>(sizeof(std::byte*)));
    padding_at_ = scratch_.reserve(g.pixel_bytes());
    accumulators_at_ = scratch_.reserve(kEpilogueTiles * m * m * column_blocks_.max_row_bytes());
    inputs_at_ = scratch_.reserve(positions() * inputs_stride_);
    products_at_ = scratch_.reserve(positions() * products_stride_);
  }

  OpKernel properties() const {
    return {.kernel = m_ == 4 ? "winograd-4x4" : "winograd-2x2",
            .worker_scratch = scratch_.size(),
            .shared_scratch = packed_->epilogue.scratch_bytes()};
  }

  void operator()(const KernelContext& context) const {
    const BiasAndEpilogue::Start start = packed_->epilogue.start(context);
    const auto run = [&](int64_t block, int64_t index, bool is_new, std::byte* scratch) {
      const int64_t first = block * block_;
      const int64_t count = std::min(block_, tiles_ - first);
      if (is_new) {
        std::memset(scratch + padding_at_, start.zero_point, g_.pixel_bytes());
        for (int64_t i = 0; i < count; ++i)
          transform_input(context.input(0), first + i, i, scratch);
      }
      const ColumnBlock columns = column_blocks_[index];
      for (int64_t panel = columns.first_panel; panel < columns.end_panel; ++panel)
        multiply(count, columns, panel, block == 0 || streams_, scratch);
      for (int64_t i = 0; i < count;) {
        const int64_t tiles =
            std::min({kEpilogueTiles, count - i, across_ - (first + i) % across_});
        transform_outputs(context, start.bias, first + i, i, tiles, columns, scratch);
        i += tiles;
      }
    };
    context.for_each_in_groups(ceil_div(tiles_, block_), column_blocks_.count(), run);
  }

 private:
  static constexpr int64_t kEpilogueTiles = 4;  // Adjacent tiles share one call of the epilogue.

  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
  };

  int64_t positions() const { return (m_ + 2) * (m_ + 2); }

  Corner corner(int64_t tile) const {
    return {tile / (across_ * down_), tile / across_ % down_ * m_, tile % across_ * m_};
  }

  void transform_input(const std::byte* input, int64_t tile, int64_t slot,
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
                             scratch + inputs_at_ + slot * tile_bytes_, inputs_stride_});
  }

  void multiply(int64_t tiles, const ColumnBlock& columns, int64_t panel, bool cold,
                std::byte* scratch) const {
    auto* rows = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
    for (int64_t i = 0; i < tiles; ++i) rows[i] = scratch + inputs_at_ + i * tile_bytes_;
    kernels::KSegment segment{0, gemm_.segment_groups()};
    const int64_t column = panel * gemm_.nr;
    kernels::GemmBlock args{rows, tiles, &segment, 1};
    args.panel = packed_->panels.get() + column * positions() * packed_->position_bytes;
    args.columns = gemm_.padded_columns(panel);
    args.bias = kernels::kZeroBias.data();
    args.accumulators =
        scratch + products_at_ + (column - columns.first_column) * kAccumulatorBytes;
    args.accumulator_stride = columns.row_bytes;
    const int64_t bytes = args.columns * packed_->position_bytes;
    const std::byte* const end = packed_->panels.get() + packed_->bytes;
    for (int64_t position = 0; position < positions(); ++position) {
      args.prefetch = args.panel + bytes;
      args.prefetch_bytes = cold ? std::min(bytes, end - args.prefetch) : 0;
      gemm_.run(args);
      args.panel += bytes;
      args.accumulators += products_stride_;
      segment.offset += inputs_stride_;
    }
  }

  // Transforms `count` tiles that lie side by side, and applies the epilogue.
  void transform_outputs(const KernelContext& context, const std::byte* bias, int64_t tile,
                         int64_t slot, int64_t count, const ColumnBlock& columns,
                         std::byte* scratch) const {
    const auto [image, row, column] = corner(tile);
    const int64_t row_stride = count * m_ * columns.row_bytes;
    for (int64_t i = 0; i < count; ++i) {
      kernels_.winograd_output({dot_, m_, columns.row_bytes / kAccumulatorBytes,
                                scratch + products_at_ + (slot + i) * columns.row_bytes,
                                products_stride_, bias + columns.first_column * kAccumulatorBytes,
                                scratch + accumulators_at_ + i * m_ * columns.row_bytes, row_stride,
                                columns.row_bytes});
    }
    for (int64_t r = 0; r < std::min(m_, g_.height.output - row); ++r) {
      packed_->epilogue.apply(
          context,
          {scratch + accumulators_at_ + r * row_stride, columns.row_bytes,
           (image * g_.height.output + row + r) * g_.width.output + column,
           std::min(count * m_, g_.width.output - column), columns.first_column, columns.columns});
    }
  }

  const kernels::Kernels& kernels_;
  ConvGeometry g_;
  int64_t m_;
  Dot dot_;
  std::shared_ptr<const PackedWinograd> packed_;
  const kernels::GemmKernel& gemm_;
  bool streams_;  // Whether the weights are too large to stay in the L2 cache.
  ColumnBlocks column_blocks_;
  int64_t across_;
  int64_t down_;
  int64_t tiles_;
  int64_t tile_bytes_;  // The size of one transformed position of one tile.
  int64_t block_;
  int64_t inputs_stride_;  // These two strides go from one position to the next.
  int64_t products_stride_;
  ScratchLayout scratch_;
  int64_t pointers_at_;
  int64_t padding_at_;
  int64_t accumulators_at_;
  int64_t inputs_at_;
  int64_t products_at_;
};

}  // namespace

std::optional<OpKernel> prepare_winograd_conv(const PrepareContext& node,
                                              const ConvGeometry& geometry) {
  const int64_t m = geometry.winograd_tile(node.cpu.kernels.has_int8_dot);
  if (m == 0 || (geometry.integer && !uses_integer_winograd(node.cpu.isa()))) return std::nullopt;
  const auto is_exact = [&] { return is_winograd_exact({node, geometry}); };
  if (geometry.integer && !*node.cache.get("winograd is exact", is_exact)) return std::nullopt;
  return to_op_kernel(WinogradKernel(node, geometry, m));
}

}  // namespace octavo

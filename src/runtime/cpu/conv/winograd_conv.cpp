// 3x3 convolution by Winograd's F(m x m, 3 x 3) (Lavin and Gray 2016): one GEMM for each of the
// (m + 2)^2 positions of a transformed tile, with a quarter of the multiplications when m is 4. On
// integers it works in int16, and gives exactly the accumulators of the direct form.
//
// A task is one block of output channels for one block of tiles. A worker transforms the tiles'
// inputs once for all the column blocks that it takes. A window's depth, if it has one, is part of
// K.
//
// Transformed integer filters take eight times the memory, so large ones are not stored. Each task
// transforms them anew, one row of positions at a time.

#include <cstring>

#include "runtime/cpu/conv/algorithms.h"
#include "runtime/cpu/conv/bias_and_epilogue.h"
#include "runtime/cpu/conv/column_blocks.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kAccumulatorBytes;

constexpr int64_t kMaxTransformedBytes = int64_t{2} << 20;

// The kernel packs the taps of the window, and those are transformed in their packed layout. A
// panel is [depth][tap or position][K group][column].
struct PackedWinograd {
  BiasAndEpilogue epilogue;
  std::unique_ptr<kernels::GemmKernel> gemm;
  bool is_transformed;
  int64_t matrix_bytes;  // The size of one tap or position in one column of a panel.
  int64_t column_bytes;
  std::shared_ptr<std::byte> panels;
};

Dot dot_of(const ConvGeometry& g) { return g.integer ? Dot::kInt16 : Dot::kFloat; }

PackedWinograd pack_winograd(const PrepareContext& node, const ConvGeometry& g, int64_t m) {
  const LayerWeights weights(node, g);
  const auto input_type = g.integer ? kernels::Element::kInt16 : kernels::Element::kFloat;
  PackedWinograd packed{{node, g, weights},
                        kernels::select_gemm({input_type, element_of(weights.values.dtype()),
                                              g.outputs, g.inputs, g.taps()},
                                             node.cpu)};
  const kernels::GemmKernel& gemm = *packed.gemm;
  const int64_t size = m + 2;
  const int64_t position_bytes = gemm.column_bytes(gemm.segment_groups());
  const int64_t tap_bytes = g.integer ? position_bytes / 2 : position_bytes;
  const int64_t transformed_bytes = g.depth.kernel * size * size * position_bytes;
  packed.is_transformed =
      !g.integer || gemm.padded_columns() * transformed_bytes <= kMaxTransformedBytes;
  packed.matrix_bytes = packed.is_transformed ? position_bytes : tap_bytes;
  packed.column_bytes = packed.is_transformed ? transformed_bytes : g.taps() * tap_bytes;
  packed.panels = node.cache.allocate(gemm.padded_columns() * packed.column_bytes);
  Tensor filters(DType::kUInt8, {g.taps() * position_bytes * gemm.nr});
  for (int64_t panel = 0; panel < gemm.panels(); ++panel) {
    const int64_t width = gemm.padded_columns(panel);
    std::byte* const taps = filters.bytes();
    std::byte* to = packed.panels.get() + panel * gemm.nr * packed.column_bytes;
    gemm.pack_panel(weights.matrix().from_column(panel * gemm.nr), gemm.columns(panel), taps);
    // The kernel has widened the int8 weights, and their low bytes come first.
    for (int64_t i = 0; g.integer && i < g.taps() * tap_bytes * width; ++i) taps[i] = taps[2 * i];
    if (!packed.is_transformed) std::memcpy(to, taps, width * packed.column_bytes);
    for (int64_t i = 0; packed.is_transformed && i < g.depth.kernel * size; ++i) {
      node.cpu.kernels.winograd_filters(
          {dot_of(g), m, i % size, taps + i / size * 9 * tap_bytes * width, tap_bytes * width,
           to + i * size * position_bytes * width, position_bytes * width, position_bytes * width});
    }
  }
  return packed;
}

// Whether the weights are int8, and no input can take an accumulator beyond Winograd's exact range.
bool is_winograd_exact(const LayerWeights& weights) {
  return weights.values.dtype() == DType::kInt8 &&
         255 * weights.max_one_sided_norm() < kernels::kWinogradSumLimit;
}

// Weights without headroom make the direct GEMM slower, so Winograd pays on smaller maps too.
int64_t tile_for(const PrepareContext& node, const ConvGeometry& g) {
  constexpr double kFastestCost = 0.55;  // The GemmKernel::cost() of gemm-span8.
  const bool has_int8_dot = node.cpu.kernels.has_int8_dot;
  const int64_t m = g.winograd_tile(has_int8_dot);
  if (m > 0 || !g.integer || has_int8_dot || g.winograd_tile(false, 1 / kFastestCost) == 0)
    return m;
  const auto cost = [&] {
    const LayerWeights weights(node, g);
    return select_gemm(weights.gemm_problem(g), node.cpu)->cost();
  };
  return g.winograd_tile(false, *node.cache.get("gemm cost", cost) / kFastestCost);
}

class WinogradKernel {
 public:
  WinogradKernel(const PrepareContext& node, const ConvGeometry& g, int64_t m)
      : kernels_(node.cpu.kernels),
        g_(g),
        m_(m),
        dot_(dot_of(g)),
        packed_(node.cache.get(m == 4 ? "winograd 4" : "winograd 2",
                               [&] { return pack_winograd(node, g, m); })),
        gemm_(*packed_->gemm),
        stays_in_l2_(packed_->is_transformed &&
                     node.cpu.stays_in_l2(gemm_.padded_columns() * packed_->column_bytes)),
        column_blocks_(gemm_),
        across_(ceil_div(g.width.output, m)),
        down_(ceil_div(g.height.output, m)),
        tiles_(g.batch * g.depth.output * down_ * across_),
        tap_bytes_(round_up(gemm_.segment_input_bytes(), kernels_.lanes * kernels::kLaneBytes)),
        tile_bytes_(g.depth.kernel * tap_bytes_) {
    // Small blocks of tiles stay in the caches. Large ones share the cost of fetching filters.
    block_ = even_piece(tiles_, stays_in_l2_ ? 24 : 54);
    if (block_ < tiles_) block_ = round_up(block_, gemm_.mr);
    // An odd number of cache lines keeps the positions out of each other's cache sets.
    const auto odd_lines = [](int64_t bytes) { return (ceil_div(bytes, 64) | 1) * 64; };
    inputs_stride_ = odd_lines(block_ * tile_bytes_);
    products_stride_ = odd_lines(block_ * column_blocks_.max_row_bytes());
    filters_stride_ = odd_lines(gemm_.segment_groups() * gemm_.nr * gemm_.k_group_bytes);
    filters_at_ = scratch_.reserve(packed_->is_transformed ? 0 : (m + 2) * filters_stride_);
    pointers_at_ = scratch_.reserve(block_ * static_cast<int64_t>(sizeof(std::byte*)));
    padding_at_ = scratch_.reserve(g.pixel_bytes());
    accumulators_at_ = scratch_.reserve(kAccumulatorsBytes);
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
        auto* rows = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
        for (int64_t i = 0; i < count; ++i) {
          rows[i] = scratch + inputs_at_ + i * tile_bytes_;
          transform_input(context.input(0), first + i, i, scratch);
        }
      }
      const ColumnBlock columns = column_blocks_[index];
      for (int64_t panel = columns.first_panel; panel < columns.end_panel; ++panel)
        multiply(count, columns, panel, block == 0 || !stays_in_l2_, scratch);
      const int64_t fitting = kAccumulatorsBytes / (m_ * m_ * columns.row_bytes);
      for (int64_t i = 0; i < count;) {
        const int64_t tiles = std::min({fitting, count - i, across_ - (first + i) % across_});
        transform_outputs(context, start.bias, first + i, i, tiles, columns, scratch);
        i += tiles;
      }
    };
    context.for_each_in_groups(ceil_div(tiles_, block_), column_blocks_.count(), run);
  }

 private:
  // Adjacent tiles share the calls of the epilogue, as long as their accumulators take 16 KiB.
  static constexpr int64_t kAccumulatorsBytes = 16 << 10;

  struct Corner {
    int64_t plane;  // Counts the output planes of the whole batch.
    int64_t row;
    int64_t column;
  };

  int64_t positions() const { return (m_ + 2) * (m_ + 2); }

  Corner corner(int64_t tile) const {
    return {tile / (across_ * down_), tile / across_ % down_ * m_, tile % across_ * m_};
  }

  void transform_input(const std::byte* input, int64_t tile, int64_t slot,
                       std::byte* scratch) const {
    const auto [plane, row, column] = corner(tile);
    const int64_t top = row - g_.height.pad_begin;
    const int64_t left = column - g_.width.pad_begin;
    const int64_t size = g_.pixel_bytes();
    const int64_t image = plane / g_.depth.output;
    const int64_t front = plane % g_.depth.output * g_.depth.stride - g_.depth.pad_begin;
    for (int64_t k = 0; k < g_.depth.kernel; ++k) {
      const int64_t z = front + k * g_.depth.dilation;
      const int64_t height = z >= 0 && z < g_.depth.input ? g_.height.input : 0;
      std::array<const std::byte*, 36> pixels;
      auto* pixel = pixels.data();
      for (int64_t y = top; y < top + m_ + 2; ++y) {
        const int64_t width = y >= 0 && y < height ? g_.width.input : 0;
        const int64_t start = ((image * g_.depth.input + z) * g_.height.input + y) * g_.width.input;
        if (left >= 0 && left + m_ + 2 <= width) {
          // Whatever m is, a fixed count is fastest. The next row overwrites any that are spare.
          for (int64_t i = 0; i < 6; ++i)
            pixel[i] = input + (start + left + std::min(i, m_ + 1)) * size;
          pixel += m_ + 2;
          continue;
        }
        for (int64_t x = left; x < left + m_ + 2; ++x)
          *pixel++ = x >= 0 && x < width ? input + (start + x) * size : scratch + padding_at_;
      }
      kernels_.winograd_input({dot_, m_, g_.inputs, pixels.data(),
                               scratch + inputs_at_ + slot * tile_bytes_ + k * tap_bytes_,
                               inputs_stride_});
    }
  }

  // Multiplies the tiles by one panel, at every position. `cold` asks to prefetch stored filters.
  void multiply(int64_t tiles, const ColumnBlock& columns, int64_t panel, bool cold,
                std::byte* scratch) const {
    const int64_t column = panel * gemm_.nr;
    const int64_t width = gemm_.padded_columns(panel);
    const int64_t matrix_bytes = width * packed_->matrix_bytes;
    const std::byte* weights = packed_->panels.get() + column * packed_->column_bytes;
    const std::byte* const end =
        packed_->panels.get() + gemm_.padded_columns() * packed_->column_bytes;
    std::byte* const products =
        scratch + products_at_ + (column - columns.first_column) * kAccumulatorBytes;
    kernels::KSegment segment{0, gemm_.segment_groups()};
    kernels::GemmBlock args{reinterpret_cast<const std::byte**>(scratch + pointers_at_), tiles,
                            &segment, 1};
    args.columns = width;
    args.accumulator_stride = columns.row_bytes;
    // Multiplies one position by `filters`, for one tap of the depth.
    const auto multiply_position = [&](int64_t position, int64_t tap, const std::byte* filters) {
      segment.offset = position * inputs_stride_ + tap * tap_bytes_;
      args.panel = filters;
      args.accumulators = products + position * products_stride_;
      args.bias = tap == 0 ? kernels::kZeroBias.data() : args.accumulators;
      args.bias_stride = tap == 0 ? 0 : columns.row_bytes;
      gemm_.run(args);
    };
    for (int64_t tap = 0; tap < g_.depth.kernel; ++tap) {
      if (packed_->is_transformed) {
        for (int64_t position = 0; position < positions(); ++position, weights += matrix_bytes) {
          args.prefetch = weights + matrix_bytes;
          args.prefetch_bytes = cold ? std::min(matrix_bytes, end - args.prefetch) : 0;
          multiply_position(position, tap, weights);
        }
        continue;
      }
      // The nine taps that follow these are prefetched meanwhile.
      const int64_t size = m_ + 2;
      const int64_t share = ceil_div(9 * matrix_bytes, positions());
      args.prefetch = weights + 9 * matrix_bytes;
      for (int64_t row = 0; row < size; ++row) {
        kernels_.winograd_filters({dot_, m_, row, weights, matrix_bytes, scratch + filters_at_,
                                   filters_stride_,
                                   segment.k_groups * width * gemm_.k_group_bytes});
        for (int64_t i = 0; i < size; ++i, args.prefetch += args.prefetch_bytes) {
          args.prefetch_bytes = std::min(share, end - args.prefetch);
          multiply_position(row * size + i, tap, scratch + filters_at_ + i * filters_stride_);
        }
      }
      weights += 9 * matrix_bytes;
    }
  }

  // Transforms `count` tiles that lie side by side, and applies the epilogue.
  void transform_outputs(const KernelContext& context, const std::byte* bias, int64_t tile,
                         int64_t slot, int64_t count, const ColumnBlock& columns,
                         std::byte* scratch) const {
    const auto [plane, row, column] = corner(tile);
    const int64_t row_stride = count * m_ * columns.row_bytes;
    for (int64_t i = 0; i < count; ++i) {
      kernels_.winograd_output({dot_, m_, columns.row_bytes / kAccumulatorBytes,
                                scratch + products_at_ + (slot + i) * columns.row_bytes,
                                products_stride_, bias + columns.first_column * kAccumulatorBytes,
                                scratch + accumulators_at_ + i * m_ * columns.row_bytes, row_stride,
                                columns.row_bytes});
    }
    kernels::EpilogueArgs epilogue = packed_->epilogue.args_for(
        context,
        {scratch + accumulators_at_, columns.row_bytes,
         (plane * g_.height.output + row) * g_.width.output + column,
         std::min(count * m_, g_.width.output - column), columns.first_column, columns.columns});
    for (int64_t r = 0; r < std::min(m_, g_.height.output - row); ++r) {
      kernels_.epilogue(epilogue);
      epilogue.accumulators += row_stride;
      skip_rows(epilogue, g_.width.output);
    }
  }

  const kernels::Kernels& kernels_;
  ConvGeometry g_;
  int64_t m_;
  Dot dot_;
  std::shared_ptr<const PackedWinograd> packed_;
  const kernels::GemmKernel& gemm_;
  bool stays_in_l2_;  // Whether the filters are transformed, and stay in the L2 cache.
  ColumnBlocks column_blocks_;
  int64_t across_;
  int64_t down_;
  int64_t tiles_;
  int64_t tap_bytes_;   // The size of one transformed position of a tile, for one tap of the depth.
  int64_t tile_bytes_;  // The same for all those taps.
  int64_t block_;
  int64_t inputs_stride_;  // These three strides go from one position to the next.
  int64_t products_stride_;
  int64_t filters_stride_;
  ScratchLayout scratch_;
  int64_t filters_at_;
  int64_t pointers_at_;
  int64_t padding_at_;
  int64_t accumulators_at_;
  int64_t inputs_at_;
  int64_t products_at_;
};

}  // namespace

std::optional<OpKernel> prepare_winograd_conv(const PrepareContext& node,
                                              const ConvGeometry& geometry) {
  if (geometry.integer && !uses_integer_winograd(node.cpu.isa())) return std::nullopt;
  const int64_t m = tile_for(node, geometry);
  if (m == 0) return std::nullopt;
  const auto is_exact = [&] { return is_winograd_exact({node, geometry}); };
  if (geometry.integer && !*node.cache.get("winograd is exact", is_exact)) return std::nullopt;
  return to_op_kernel(WinogradKernel(node, geometry, m));
}

}  // namespace octavo

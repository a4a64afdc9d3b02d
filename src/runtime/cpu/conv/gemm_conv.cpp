// Dense layers and convolutions as a GEMM whose rows are output pixels and whose columns are output
// channels. This file does the cache blocking (Goto and van de Geijn 2008) for any GemmKernel.
//
// A task is `mc` pixels by `nc` channels. It goes through K in blocks of `kc`, and through its
// pixels in row blocks. The task's inputs and outputs stay in the L2 cache, beside one K block of
// weights and the next one that is being prefetched. A row block's accumulators stay in L1. Where
// the groups of a grouped convolution are narrow, a task takes several of them.

#include "runtime/cpu/conv/algorithms.h"
#include "runtime/cpu/conv/bias_and_epilogue.h"
#include "runtime/cpu/conv/column_blocks.h"
#include "runtime/cpu/conv/indirection.h"

namespace octavo {
namespace {

using kernels::kAccumulatorBytes;
using Bytes = std::span<const std::byte>;

struct PackedGemm {
  BiasAndEpilogue epilogue;
  std::unique_ptr<kernels::GemmKernel> gemm;
  std::shared_ptr<std::byte> weights;
};

// All kernels give the same integers, so the first shape may choose the kernel for later shapes.
PackedGemm pack_gemm(const PrepareContext& node, const ConvGeometry& g) {
  const LayerWeights weights(node, g);
  PackedGemm packed{{node, g, weights}, select_gemm(weights.gemm_problem(g), node.cpu)};
  packed.weights = node.cache.allocate(packed.gemm->packed_bytes());
  packed.gemm->pack_constants(packed.weights.get(), packed.epilogue.integer_bias());
  return packed;
}

class GemmConvKernel {
 public:
  GemmConvKernel(const PrepareContext& node, const ConvGeometry& g)
      : cpu_(node.cpu),
        g_(g),
        packed_(node.cache.get("gemm", [&] { return pack_gemm(node, g); })),
        gemm_(*packed_->gemm),
        output_pixel_bytes_(node.output_shape().back() * element_bytes(node.outputs[0].type.dtype)),
        column_blocks_(gemm_),
        task_groups_(task_groups()),
        row_bytes_(row_bytes(column_blocks_[0], task_groups_)),
        max_block_rows_(cpu_.l1_bytes * 3 / 8 / row_bytes_),
        columns_(even_piece(g.width.output, mc())),
        rows_(columns_ < g.width.output ? 1 : even_piece(g.height.output, mc() / columns_)),
        indirection_(cpu_.kernels, g, gemm_, rows_, columns_) {
    cut_k_blocks();
    const int64_t pixels = rows_ * columns_;
    const int64_t block = row_block(max_block_rows_, max_block_rows_);
    pointers_at_ = scratch_.reserve(pixels * static_cast<int64_t>(sizeof(std::byte*)));
    accumulators_at_ =
        scratch_.reserve(((k_blocks_.size() > 1 ? pixels : block) + gemm_.mr) * row_bytes_);
    packed_rows_at_ = scratch_.reserve(ceil_div(pixels, block) * gemm_.packed_rows_bytes);
    jobs_at_ = scratch_.reserve(task_groups_ * column_blocks_[0].end_panel *
                                static_cast<int64_t>(sizeof(PanelJob)));
    staging_at_ = scratch_.reserve(indirection_.staging_bytes());
  }

  OpKernel properties() const {
    return {.kernel = gemm_.name,
            .worker_scratch = scratch_.size(),
            .shared_scratch = packed_->epilogue.scratch_bytes()};
  }

  void operator()(const KernelContext& context) const {
    const BiasAndEpilogue::Start start = packed_->epilogue.start(context);
    const int64_t pixel_blocks = g_.batch * g_.depth.output * ceil_div(g_.height.output, rows_) *
                                 ceil_div(g_.width.output, columns_);
    const int64_t across = column_blocks_.count();
    const auto run = [&](int64_t index, int64_t member, bool is_new, std::byte* scratch) {
      const PixelBlock block = pixel_block(index);
      const int64_t group = member / across * task_groups_;
      if (is_new)
        indirection_.stage(context.input(0), block, start.zero_point, scratch + staging_at_);
      if (is_new || g_.groups > 1) prepare_rows(context.input(0), block, group, scratch);
      const Task task{block.first_pixel,
                      block.rows * block.columns,
                      group,
                      std::min(task_groups_, g_.groups - group),
                      column_blocks_[member % across],
                      index == 0 || !weights_stay_in_l2()};
      multiply(context, start.bias, task, scratch);
    };
    context.for_each_in_groups(pixel_blocks, ceil_div(g_.groups, task_groups_) * across, run);
  }

 private:
  struct Task {
    int64_t first_pixel;
    int64_t pixels;
    int64_t group;
    int64_t groups;
    ColumnBlock block;
    bool is_cold;  // Whether its weights are likely to be outside the cache.
  };

  struct KBlock {
    int64_t first_segment = 0;
    int64_t segments = 0;
    int64_t offset = 0;  // This and `bytes` are for one column of a packed panel.
    int64_t bytes = 0;
  };

  bool weights_stay_in_l2() const { return cpu_.stays_in_l2(gemm_.packed_bytes()); }

  // Groups lie side by side in the accumulators, where each overwrites the padding of the last. So
  // they need a single K block.
  int64_t task_groups() const {
    const bool shares =
        gemm_.packed_row_count == 0 && gemm_.segments() * gemm_.segment_groups() <= max_kc();
    return shares ? std::clamp<int64_t>(column_blocks_.nc() / g_.outputs, 1, g_.groups) : 1;
  }

  // Returns the size of one row of a task's accumulators.
  int64_t row_bytes(const ColumnBlock& block, int64_t groups) const {
    return block.row_bytes +
           round_up((groups - 1) * g_.outputs, gemm_.column_multiple) * kAccumulatorBytes;
  }

  // With so few rows, each weight is read once, and all the weights are best read in one stream.
  bool streams_weights() const { return g_.pixels() <= 3; }

  int64_t max_kc() const {
    if (streams_weights()) return gemm_.segments() * gemm_.segment_groups() + 1;
    return cpu_.l2_bytes * 3 / 16 / (column_blocks_.nc() * gemm_.k_group_bytes);
  }

  // Small maps are cut too, so that threads have tasks to share and keep their own rows from layer
  // to layer. If the weights stream from memory, it is better to share out the column blocks.
  int64_t mc() const {
    constexpr int64_t kMinTasks = 8;
    constexpr int64_t kMinPixels = 49;
    constexpr int64_t kMaxPixels = 256;
    const int64_t min_blocks = std::max<int64_t>(
        ceil_div(kMinTasks, ceil_div(g_.groups, task_groups_) * column_blocks_.count()),
        weights_stay_in_l2() ? 2 : 1);
    const int64_t fitting =
        cpu_.l2_bytes * 5 / 8 / (g_.groups * g_.inputs * bytes_of(gemm_.input_type));
    return std::clamp(std::min(fitting, ceil_div(g_.pixels(), min_blocks)), kMinPixels,
                      std::max(kMaxPixels, 3 * max_block_rows_));
  }

  int64_t row_block(int64_t pixels, int64_t max_rows) const {
    if (gemm_.packed_row_count > 0) return gemm_.packed_row_count;
    return round_up(even_piece(pixels, max_rows), gemm_.mr);
  }

  // Cuts K into blocks of about `kc` K groups. A segment that straddles two blocks is split.
  void cut_k_blocks() {
    const int64_t length = gemm_.segment_groups();
    const int64_t kc = even_piece(gemm_.segments() * length, max_kc());
    int64_t room = 0;
    int64_t offset = 0;
    for (int64_t tap = 0; tap < g_.taps(); tap += gemm_.segment_taps) {
      for (int64_t done = 0; done < length; done += segments_.back().k_groups) {
        if (room <= 0) {
          k_blocks_.push_back({std::ssize(segments_), 0, offset});
          room = kc;
        }
        const int64_t k_groups = std::min(length - done, round_up(room, gemm_.cut_groups));
        segments_.push_back(
            {indirection_.tap_offset(tap) + done * gemm_.kr * bytes_of(gemm_.input_type),
             k_groups});
        room -= k_groups;
        offset += gemm_.column_bytes(k_groups);
        k_blocks_.back().bytes = offset - k_blocks_.back().offset;
        ++k_blocks_.back().segments;
      }
    }
    // The segments of a task's further groups follow those of its first.
    const int64_t count = std::ssize(segments_);
    for (int64_t i = 0; i < (task_groups_ - 1) * count; ++i)
      segments_.push_back(
          {segments_[i].offset + g_.inputs * bytes_of(gemm_.input_type), segments_[i].k_groups});
  }

  PixelBlock pixel_block(int64_t index) const {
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
            std::min(columns_, g_.width.output - column),
            (plane * g_.height.output + row) * g_.width.output + column};
  }

  void prepare_rows(const std::byte* input, const PixelBlock& block, int64_t group,
                    std::byte* scratch) const {
    auto* rows = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
    indirection_.point_at_rows(input, scratch + staging_at_, block, group, rows);
    const int64_t count = gemm_.packed_row_count;
    const int64_t pixels = block.rows * block.columns;
    for (int64_t row = 0; count > 0 && row < pixels; row += count) {
      gemm_.pack_rows(
          {rows + row, std::min(count, pixels - row), segments_.data(), std::ssize(segments_)},
          scratch + packed_rows_at_ + row / count * gemm_.packed_rows_bytes);
    }
  }

  // Returns the weights to prefetch: the next K block of the task's panels, which lies between
  // their present ones, or else the first K block of the panels that follow the task's. A stream of
  // weights is prefetched a fixed distance ahead.
  Bytes next_weights(const Task& task, int64_t group, int64_t panel, const KBlock& k) const {
    const int64_t width = gemm_.padded_columns(panel);
    constexpr int64_t kStreamLookahead = 1024;
    const int64_t next =
        streams_weights()         ? gemm_.panel_offset(panel, group) + kStreamLookahead
        : &k != &k_blocks_.back() ? gemm_.panel_offset(panel, group) + (k.offset + k.bytes) * width
        : task.groups > 1
            ? gemm_.panel_offset(panel, group + task.groups)
            : gemm_.panel_offset(panel + task.block.end_panel - task.block.first_panel, group);
    const int64_t bytes = std::min(k.bytes * width, gemm_.packed_bytes() - next);
    return bytes > 0 ? Bytes(packed_->weights.get() + next, bytes) : Bytes();
  }

  // Returns the next pixel block to prefetch, in the input or in the output, whichever is larger.
  // It is empty if that tensor stays in the cache.
  Bytes next_activations(const KernelContext& context, const Task& task) const {
    const int64_t pixels = g_.pixels();
    const bool reads =
        g_.height.input == 1 && g_.width.input == pixels && g_.pixel_bytes() > output_pixel_bytes_;
    const int64_t each = reads ? g_.pixel_bytes() : output_pixel_bytes_;
    if (cpu_.stays_in_l2(pixels * each) || g_.groups > 1) return {};
    const int64_t next = task.first_pixel + task.pixels;
    return {(reads ? context.input(0) : context.output()) + next * each,
            static_cast<size_t>(std::min(rows_ * columns_, pixels - next) * each)};
  }

  // What the kernel needs for one panel and one K block, in every row block.
  struct PanelJob {
    kernels::GemmBlock block;
    const std::byte* prefetch;
    int64_t prefetch_row_bytes;  // How much is prefetched for each row.
  };

  int64_t plan_panels(const KernelContext& context, const Task& task, const KBlock& k,
                      PanelJob* jobs) const {
    const Bytes activations = task.is_cold ? Bytes() : next_activations(context, task);
    const int64_t column_share = activations.empty() ? 0 : std::ssize(activations) / g_.outputs;
    PanelJob* job = jobs;
    for (int64_t i = 0; i < task.groups; ++i) {
      for (int64_t panel = task.block.first_panel; panel < task.block.end_panel; ++panel, ++job) {
        const int64_t width = gemm_.padded_columns(panel);
        const Bytes next = task.is_cold ? next_weights(task, task.group + i, panel, k)
                                        : activations.subspan(panel * gemm_.nr * column_share,
                                                              gemm_.columns(panel) * column_share);
        *job = {{.segments = &segments_[k.first_segment + i * k.segments],
                 .segment_count = k.segments,
                 .panel = packed_->weights.get() + gemm_.panel_offset(panel, task.group + i) +
                          k.offset * width,
                 .columns = width,
                 .panel_index = (task.group + i) * gemm_.panels() + panel,
                 .is_first_k_block = &k == &k_blocks_.front(),
                 .k_offset = k.offset,
                 .first_column = i * g_.outputs + (panel - task.block.first_panel) * gemm_.nr},
                next.data(),
                next.empty() ? 0 : std::ssize(next) / task.pixels};
      }
    }
    const bool joins = gemm_.joins_panels && g_.pixels() == 1 && task.groups == 1 &&
                       job - jobs > 1 && task.block.columns == kernels::kJoinedColumns;
    if (!joins) return job - jobs;
    jobs->block.panel_stride = gemm_.panel_offset(1);
    return 1;
  }

  void multiply(const KernelContext& context, const std::byte* bias, const Task& task,
                std::byte* scratch) const {
    const int64_t channel = task.group * g_.outputs + task.block.first_column;
    const int64_t columns = task.groups * task.block.columns;
    const int64_t stride = row_bytes(task.block, task.groups);
    kernels::EpilogueArgs epilogue = packed_->epilogue.args_for(
        context, {nullptr, stride, task.first_pixel, 0, channel, columns});
    // The kernel also writes a panel's padding, for which the output has no room.
    const bool is_padded = stride != columns * kAccumulatorBytes;
    const auto direct = is_padded
                            ? std::nullopt
                            : packed_->epilogue.direct_output(context, task.first_pixel, channel);
    const bool requantizes =
        gemm_.requantizes && g_.pixels() > 1 && !is_padded && is_requantization(epilogue);
    // Without accumulators in memory, only the inputs of a row block must fit the L1 cache.
    const int64_t input_rows =
        cpu_.l1_bytes / 2 / (task.groups * g_.inputs * bytes_of(gemm_.input_type) + 1);
    const int64_t block =
        row_block(task.pixels, std::max(max_block_rows_, requantizes ? input_rows : 0));
    auto* const jobs = reinterpret_cast<PanelJob*>(scratch + jobs_at_);
    for (const KBlock& k : k_blocks_) {
      const bool first = &k == &k_blocks_.front();
      const bool last = &k == &k_blocks_.back();
      const bool writes_output = last && direct;
      const std::span panels(jobs, plan_panels(context, task, k, jobs));
      const std::byte* packed_rows = scratch + packed_rows_at_;
      for (int64_t row = 0; row < task.pixels;
           row += block, packed_rows += gemm_.packed_rows_bytes) {
        std::byte* const partial = scratch + accumulators_at_ + (first && last ? 0 : row * stride);
        const int64_t rows = std::min(block, task.pixels - row);
        const std::byte* const from = first ? bias + channel * kAccumulatorBytes : partial;
        std::byte* const to = writes_output ? direct->first + row * direct->stride : partial;
        for (PanelJob& job : panels) {
          kernels::GemmBlock& args = job.block;
          args.rows = reinterpret_cast<const std::byte* const*>(scratch + pointers_at_) + row;
          args.row_count = rows;
          args.bias = from + args.first_column * kAccumulatorBytes;
          args.bias_stride = first ? 0 : stride;
          args.accumulators = to + args.first_column * kAccumulatorBytes;
          args.accumulator_stride = writes_output ? direct->stride : stride;
          if (writes_output) args.bounds = direct->bounds;
          args.prefetch = job.prefetch + row * job.prefetch_row_bytes;
          args.prefetch_bytes = rows * job.prefetch_row_bytes;
          args.packed_rows = packed_rows;
          args.is_cold = task.is_cold && row == 0;
          args.epilogue = last && requantizes ? &epilogue : nullptr;
          gemm_.run(args);
        }
        if (!last || direct) continue;
        epilogue.accumulators = partial;
        epilogue.rows = rows;
        if (!requantizes) cpu_.kernels.epilogue(epilogue);
        skip_rows(epilogue, rows);
      }
    }
  }

  CpuInfo cpu_;
  ConvGeometry g_;
  std::shared_ptr<const PackedGemm> packed_;
  const kernels::GemmKernel& gemm_;
  int64_t output_pixel_bytes_;
  ColumnBlocks column_blocks_;
  int64_t task_groups_;
  int64_t row_bytes_;  // The largest row of accumulators.
  int64_t max_block_rows_;
  int64_t columns_;  // These two are the size of a pixel block.
  int64_t rows_;
  Indirection indirection_;
  std::vector<kernels::KSegment> segments_;
  std::vector<KBlock> k_blocks_;
  ScratchLayout scratch_;
  int64_t pointers_at_;
  int64_t accumulators_at_;
  int64_t packed_rows_at_;
  int64_t jobs_at_;
  int64_t staging_at_;
};

}  // namespace

OpKernel prepare_gemm_conv(const PrepareContext& node, const ConvGeometry& geometry) {
  return to_op_kernel(GemmConvKernel(node, geometry));
}

}  // namespace octavo

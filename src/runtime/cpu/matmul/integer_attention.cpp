// Attention on int16 operands with exact int32 sums, which gives the same result on every CPU.
//
// A worker quantizes the queries, keys and values of one head, with a scale for each channel that
// it finds in each run. The keys are centred first, which adds a constant to each row of scores and
// so leaves the softmax as it is (Zhang et al. 2025, "SageAttention"). In each channel, the scales
// of the queries and of the keys have the same product, and give both the same number of levels.
// That product is the greatest with which no score can reach 2^30, so a score errs by about 2^-16
// of the bound on its magnitude, whatever outlier channels there are. The values have 12 bits, and
// the softmax's weights up to 15.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/cpu/matmul/attention.h"
#include "runtime/cpu/quantized_rows.h"

namespace octavo {
namespace {

using engine::Attention;
using kernels::Element;

constexpr int64_t kInt16Bytes = 2;
constexpr int64_t kBlockRows = 24;
constexpr int32_t kMaxValue = 2047;

// Rows of floats that follow each other, with the range of each column.
struct Channels {
  const float* values;
  int64_t rows;
  int64_t count;
  float* lows;
  float* highs;

  float magnitude(int64_t c) const { return std::max(-lows[c], highs[c]); }
};

class IntegerAttentionKernel {
 public:
  IntegerAttentionKernel(const PrepareContext& node, const AttentionHeads& heads)
      : kernels_(node.cpu.kernels),
        op_(*node.op.as<Attention>()),
        heads_(heads),
        depth_(heads[Attention::kK].rows),
        width_(heads[Attention::kV].columns),
        keys_(gemm_for(heads.keys(), round_up(depth_, 2), node.cpu)),
        values_(gemm_for(width_, heads.keys(), node.cpu)),
        query_stride_(keys_->segment_input_bytes()),
        scores_stride_(round_up(heads.keys(), 2 * kernels::kMaxLanes) * kFloatBytes) {
    const int64_t channels = round_up(std::max(depth_, width_), 2);
    const int64_t elements = std::max(heads.queries(), heads.keys()) * channels;
    for (int64_t& at : floats_at_) at = scratch_.reserve(elements * kFloatBytes);
    for (int64_t& at : ranges_at_) at = scratch_.reserve(2 * channels * kFloatBytes);
    unpacked_at_ = scratch_.reserve(elements * kInt16Bytes);
    queries_at_ = scratch_.reserve(heads.queries() * query_stride_);
    keys_at_ = scratch_.reserve(keys_->packed_bytes());
    values_at_ = scratch_.reserve(values_->packed_bytes());
    exponent_at_ = scratch_.reserve(sizeof(int));
    scores_at_ = scratch_.reserve(kBlockRows * scores_stride_);
    accumulators_at_ = scratch_.reserve(kBlockRows * values_->padded_columns() * kFloatBytes);
  }

  OpKernel properties() const {
    return {
        .kernel = "attention-words", .flops = heads_.flops(), .worker_scratch = scratch_.size()};
  }

  void operator()(const KernelContext& context) const {
    context.for_each_in_groups(heads_.count(), ceil_div(heads_.queries(), kBlockRows),
                               [&](int64_t head, int64_t block, bool is_new, std::byte* scratch) {
                                 if (is_new) {
                                   quantize_queries_and_keys(context, head, scratch);
                                   quantize_values(context, head, scratch);
                                 }
                                 run_block(context, head, block * kBlockRows, scratch);
                               });
  }

 private:
  static std::shared_ptr<const kernels::GemmKernel> gemm_for(int64_t columns, int64_t channels,
                                                             const CpuInfo& cpu) {
    return kernels::select_gemm({.input_type = Element::kInt16,
                                 .weight_type = Element::kInt16,
                                 .columns = columns,
                                 .channels = channels,
                                 .max_kr = 2},
                                cpu);
  }

  // Copies one head of an input, with a row for each token, into one of two buffers.
  Channels gather(const KernelContext& context, size_t input, int64_t head, size_t buffer,
                  std::byte* scratch) const {
    const Matrices& from = heads_[input];
    const bool is_key = input == Attention::kK;
    const int64_t rows = is_key ? from.columns : from.rows;
    const int64_t count = is_key ? from.rows : from.columns;
    const int64_t down = is_key ? from.column_stride : from.row_stride;
    const int64_t across = is_key ? from.row_stride : from.column_stride;
    const std::byte* first = context.input(input) + heads_.offset(input, head);
    std::byte* to = scratch + floats_at_[buffer];
    if (across == kFloatBytes || count == 1) {
      kernels_.copy_rows({first, down, to, count * kFloatBytes, rows, count * kFloatBytes});
    } else {
      kernels_.transpose({kFloatBytes, first, across, to, count * kFloatBytes, count, rows});
    }
    auto* lows = reinterpret_cast<float*>(scratch + ranges_at_[buffer]);
    const Channels result{reinterpret_cast<float*>(to), rows, count, lows, lows + count};
    std::copy_n(result.values, count, result.lows);
    std::copy_n(result.values, count, result.highs);
    kernels_.column_extremes(result.values, rows, count, result.lows, result.highs);
    return result;
  }

  void quantize(const Channels& x, const float* scales, const float* biases, std::byte* to,
                int64_t stride, float limit = INT16_MAX) const {
    kernels::AffineArgs args = writing_int16(to, stride);
    args.rows = x.rows;
    args.columns = x.count;
    args.x = {Element::kFloat, reinterpret_cast<const std::byte*>(x.values), x.count * kFloatBytes};
    args.scales = scales;
    args.biases = biases;
    args.bounds = {-limit, limit};
    kernels_.affine(args);
  }

  // The octaves in one unit of a product of a query and a key, before quantizing.
  double octaves() const { return std::fabs(double{op_.scale}) * std::numbers::log2e; }

  // Replaces the ranges: q.highs and k.highs with scales, and k.lows with biases. Returns the
  // binary logarithm of the units in an octave of the scores.
  int choose_scales(const Channels& q, const Channels& k) const {
    double bound = 0;
    for (int64_t c = 0; c < depth_; ++c) {
      // A mask's fill would not move with the scores. The margin covers the rounding of the bias.
      const float centre = is_masked() ? 0 : k.lows[c] / 2 + k.highs[c] / 2;
      k.highs[c] = std::max(k.highs[c] - centre, centre - k.lows[c]) + std::fabs(centre) * 0x1p-20F;
      k.lows[c] = centre;
      q.highs[c] = q.magnitude(c);
      bound += double{q.highs[c]} * k.highs[c];
    }
    const double room = 0.99 * 0x1p30 / (bound * octaves());
    const int exponent = room > 0x1p-100 ? std::ilogb(std::min(room, 0x1p40)) : -100;
    const double product = std::ldexp(octaves(), exponent);
    for (int64_t c = 0; c < depth_; ++c) {
      const double levels = std::sqrt(product * q.highs[c] * k.highs[c]);
      const bool counts = levels >= 0.25;
      q.highs[c] = counts ? std::copysign(static_cast<float>(levels / q.highs[c]), op_.scale) : 0;
      k.highs[c] = counts ? static_cast<float>(levels / k.highs[c]) : 0;
      k.lows[c] *= -k.highs[c];
    }
    return exponent;
  }

  void quantize_queries_and_keys(const KernelContext& context, int64_t head,
                                 std::byte* scratch) const {
    const Channels q = gather(context, Attention::kQ, head, 0, scratch);
    const Channels k = gather(context, Attention::kK, head, 1, scratch);
    *reinterpret_cast<int*>(scratch + exponent_at_) = choose_scales(q, k);
    quantize(q, q.highs, nullptr, scratch + queries_at_, query_stride_);
    std::byte* unpacked = scratch + unpacked_at_;
    if (depth_ % 2 != 0) std::fill_n(unpacked, k.rows * query_stride_, std::byte{});
    quantize(k, k.highs, k.lows, unpacked, query_stride_);
    keys_->pack({unpacked, kInt16Bytes, query_stride_}, scratch + keys_at_);
  }

  // Leaves each channel's unit, in units of the output's scale, at the start of the first ranges.
  void quantize_values(const KernelContext& context, int64_t head, std::byte* scratch) const {
    const Channels v = gather(context, Attention::kV, head, 0, scratch);
    for (int64_t c = 0; c < width_; ++c) {
      const float unit = std::max(v.magnitude(c) / kMaxValue, 0x1p-100F);
      v.lows[c] = unit / op_.output.scale;
      v.highs[c] = 1 / unit;
    }
    quantize(v, v.highs, nullptr, scratch + unpacked_at_, width_ * kInt16Bytes, kMaxValue);
    values_->pack({scratch + unpacked_at_, width_ * kInt16Bytes, kInt16Bytes},
                  scratch + values_at_);
  }

  bool is_masked() const { return !heads_[Attention::kMask].is_omitted; }

  void run_block(const KernelContext& context, int64_t head, int64_t row,
                 std::byte* scratch) const {
    const int64_t rows = std::min(kBlockRows, heads_.queries() - row);
    std::byte* scores = scratch + scores_at_;
    multiply_all_panels(*keys_, scratch + queries_at_ + row * query_stride_, query_stride_, rows,
                        scratch + keys_at_, scores, scores_stride_);

    const auto optional = [&](size_t input) {
      return heads_[input].is_omitted ? nullptr
                                      : context.input(input) + heads_.offset(input, head, row);
    };
    const int exponent = *reinterpret_cast<const int*>(scratch + exponent_at_);
    const bool is_plain = !is_masked() && heads_[Attention::kBias].is_omitted;
    std::array<kernels::RowFactors, kBlockRows> factors;
    kernels_.integer_softmax({.rows = rows,
                              .count = heads_.keys(),
                              .scores = {Element::kInt32, scores, scores_stride_},
                              .shift = is_plain ? exponent - kernels::kOctaveBits : -1,
                              .scale = std::ldexp(std::numbers::ln2_v<float>, -exponent),
                              .bias = optional(Attention::kBias),
                              .bias_stride = heads_[Attention::kBias].row_stride,
                              .mask = optional(Attention::kMask),
                              .mask_stride = heads_[Attention::kMask].row_stride,
                              .fill = op_.fill,
                              .weights = scores,
                              .weights_stride = scores_stride_,
                              .max_total = INT32_MAX / kMaxValue,
                              .factors = factors.data(),
                              .empty_scale = op_.zero_for_nan ? 0 : NAN});

    const int64_t stride = values_->padded_columns() * kFloatBytes;
    multiply_all_panels(*values_, scores, scores_stride_, rows, scratch + values_at_,
                        scratch + accumulators_at_, stride);
    kernels::AffineArgs args = writing(op_.output);
    args.rows = rows;
    args.columns = width_;
    args.x = {Element::kInt32, scratch + accumulators_at_, stride};
    args.y.first = context.output() + heads_.offset(AttentionHeads::kOutput, head, row);
    args.y.stride = heads_[AttentionHeads::kOutput].row_stride;
    args.row_factors = factors.data();
    args.scales = reinterpret_cast<const float*>(scratch + ranges_at_[0]);
    kernels_.affine(args);
  }

  const kernels::Kernels& kernels_;
  Attention op_;
  AttentionHeads heads_;
  int64_t depth_;                                    // The channels of a query or a key.
  int64_t width_;                                    // The channels of a value.
  std::shared_ptr<const kernels::GemmKernel> keys_;  // These two multiply by the keys and values.
  std::shared_ptr<const kernels::GemmKernel> values_;
  int64_t query_stride_;
  int64_t scores_stride_;
  ScratchLayout scratch_;
  std::array<int64_t, 2> floats_at_;
  std::array<int64_t, 2> ranges_at_;
  int64_t unpacked_at_;
  int64_t queries_at_;
  int64_t keys_at_;
  int64_t values_at_;
  int64_t exponent_at_;
  int64_t scores_at_;
  int64_t accumulators_at_;
};

}  // namespace

std::optional<OpKernel> prepare_integer_attention(const PrepareContext& node,
                                                  const AttentionHeads& heads) {
  // With fewer tokens, quantizing a head takes longer than the int16 products save.
  constexpr int64_t kMinTokens = 32;
  constexpr int64_t kMaxDepth = 4096;  // Keeps the rounding of a score's terms under 1% of 2^30.
  const auto is_whole = [&](size_t input) {
    return heads[input].is_omitted || heads[input].columns == heads.keys();
  };
  const int64_t depth = heads[Attention::kK].rows;
  if (std::min(heads.queries(), heads.keys()) < kMinTokens ||
      heads.keys() > kernels::kMaxIntegerSoftmax || depth == 0 || depth > kMaxDepth ||
      heads[Attention::kQ].rows != heads.queries() || !is_whole(Attention::kK) ||
      !is_whole(Attention::kBias) || !is_whole(Attention::kMask))
    return std::nullopt;
  return to_op_kernel(IntegerAttentionKernel(node, heads));
}

}  // namespace octavo

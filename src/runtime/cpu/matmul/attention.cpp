// Fused attention. A worker packs the keys and values of one head, and multiplies blocks of queries
// by them, so the scores never leave its cache and no head is ever transposed in memory.

#include "runtime/cpu/matmul/attention.h"

#include <algorithm>
#include <cmath>

#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/quantized_rows.h"

namespace octavo {
namespace {

using engine::Attention;
using kernels::kMaxStridedRows;

Matrices optional_operand(const PrepareContext& node, size_t input) {
  if (node.has(input)) return {node.shape(input), node.dtype(input)};
  Matrices scalar({}, DType::kFloat32);
  scalar.is_omitted = true;
  return scalar;
}

Matrices operand(const PrepareContext& node, size_t input, const Ints& perm) {
  const Attention::Part& part = node.op.as<Attention>()->parts[input];
  Shape shape = node.shape(input);
  Ints strides = strides_of(shape);
  if (part.axis >= 0) {
    shape.resize(part.axis);
    strides.resize(part.axis);
    std::ranges::copy(part.shape, std::back_inserter(shape));
    std::ranges::copy(strides_of(part.shape), std::back_inserter(strides));
  }
  return {shape, strides, part.offset, DType::kFloat32, perm};
}

std::shared_ptr<const kernels::GemmKernel> gemm_for(const Matrices& right, const CpuInfo& cpu) {
  return kernels::select_gemm(
      {kernels::Element::kFloat, kernels::Element::kFloat, right.columns, right.rows}, cpu);
}

class AttentionKernel {
 public:
  AttentionKernel(const PrepareContext& node, const Attention& op, const AttentionHeads& heads)
      : kernels_(node.cpu.kernels),
        scale_(op.scale),
        fill_(op.fill),
        zero_for_nan_(op.zero_for_nan),
        output_(op.output),
        heads_(heads),
        keys_(gemm_for(heads[Attention::kK], node.cpu)),
        values_(gemm_for(heads[Attention::kV], node.cpu)),
        length_(heads.keys()),
        scores_stride_(round_up(length_, keys_->column_multiple) * kFloatBytes) {
    keys_at_ = scratch_.reserve(keys_->packed_bytes());
    values_at_ = scratch_.reserve(values_->packed_bytes());
    scores_at_ = scratch_.reserve(kMaxStridedRows * scores_stride_);
    accumulators_at_ = scratch_.reserve(kMaxStridedRows * values_->padded_columns() * kFloatBytes);
    bias_at_ = scratch_.reserve(length_ * kFloatBytes);
    mask_at_ = scratch_.reserve(length_);
  }

  OpKernel properties() const {
    return {.kernel = "attention", .flops = heads_.flops(), .worker_scratch = scratch_.size()};
  }

  void operator()(const KernelContext& context) const {
    const int64_t blocks = ceil_div(heads_.queries(), kMaxStridedRows);
    const int64_t block_rows = ceil_div(heads_.queries(), blocks);
    context.for_each_in_groups(
        heads_.count(), blocks, [&](int64_t head, int64_t block, bool is_new, std::byte* scratch) {
          if (is_new) {
            pack(context, Attention::kK, head, *keys_, scratch + keys_at_);
            pack(context, Attention::kV, head, *values_, scratch + values_at_);
          }
          const int64_t row = block * block_rows;
          const int64_t rows = std::min(block_rows, heads_.queries() - row);
          if (rows <= 0) return;
          multiply_keys(context, head, row, rows, scratch);
          softmax(context, head, row, rows, scratch);
          multiply_values(context.output() + heads_.offset(AttentionHeads::kOutput, head, row),
                          rows, scratch);
        });
  }

 private:
  void pack(const KernelContext& context, size_t input, int64_t head,
            const kernels::GemmKernel& gemm, std::byte* to) const {
    const Matrices& from = heads_[input];
    gemm.pack(
        {context.input(input) + heads_.offset(input, head, 0), from.row_stride, from.column_stride},
        to);
  }

  void multiply_keys(const KernelContext& context, int64_t head, int64_t row, int64_t rows,
                     std::byte* scratch) const {
    if (heads_[Attention::kK].rows == 0) {
      std::fill_n(scratch + scores_at_, rows * scores_stride_, std::byte{});
      return;
    }
    multiply_all_panels(*keys_,
                        context.input(Attention::kQ) + heads_.offset(Attention::kQ, head, row),
                        heads_[Attention::kQ].row_stride, rows, scratch + keys_at_,
                        scratch + scores_at_, scores_stride_);
  }

  // Returns one row of the bias or the mask. A single column is first broadcast into `spare`.
  template <class T>
  const T* row_of(const KernelContext& context, size_t input, int64_t at, std::byte* spare) const {
    if (context.input(input) == nullptr) return nullptr;
    const auto* row = reinterpret_cast<const T*>(context.input(input) + at);
    if (heads_[input].columns == length_) return row;
    std::fill_n(reinterpret_cast<T*>(spare), length_, *row);
    return reinterpret_cast<const T*>(spare);
  }

  void softmax(const KernelContext& context, int64_t head, int64_t row, int64_t rows,
               std::byte* scratch) const {
    int64_t bias = heads_.offset(Attention::kBias, head, row);
    int64_t mask = heads_.offset(Attention::kMask, head, row);
    for (int64_t r = 0; r < rows; ++r) {
      auto* scores = reinterpret_cast<float*>(scratch + scores_at_ + r * scores_stride_);
      if (heads_[Attention::kK].columns == 1) std::fill_n(scores, length_, float{*scores});
      kernels_.softmax({scores, scores, length_, scale_,
                        row_of<float>(context, Attention::kBias, bias, scratch + bias_at_),
                        row_of<uint8_t>(context, Attention::kMask, mask, scratch + mask_at_),
                        fill_});
      if (zero_for_nan_ && std::isnan(*scores)) std::fill_n(scores, length_, 0.0F);
      bias += heads_[Attention::kBias].row_stride;
      mask += heads_[Attention::kMask].row_stride;
    }
  }

  void multiply_values(std::byte* to, int64_t rows, std::byte* scratch) const {
    const int64_t stride = values_->padded_columns() * kFloatBytes;
    multiply_all_panels(*values_, scratch + scores_at_, scores_stride_, rows, scratch + values_at_,
                        scratch + accumulators_at_, stride);
    const kernels::RowFactors factors{0, 1 / output_.scale};
    kernels::AffineArgs args = writing(output_);
    args.rows = rows;
    args.columns = heads_[Attention::kV].columns;
    args.x = {kernels::Element::kFloat, scratch + accumulators_at_, stride};
    args.y.first = to;
    args.y.stride = heads_[AttentionHeads::kOutput].row_stride;
    args.row_factors = &factors;
    args.rows_alike = true;
    kernels_.affine(args);
  }

  const kernels::Kernels& kernels_;
  float scale_;
  float fill_;
  bool zero_for_nan_;
  Quantizer output_;
  AttentionHeads heads_;
  std::shared_ptr<const kernels::GemmKernel> keys_;  // These two multiply by the keys and values.
  std::shared_ptr<const kernels::GemmKernel> values_;
  int64_t length_;
  int64_t scores_stride_;
  ScratchLayout scratch_;
  int64_t keys_at_;
  int64_t values_at_;
  int64_t scores_at_;
  int64_t accumulators_at_;
  int64_t bias_at_;
  int64_t mask_at_;
};

}  // namespace

AttentionHeads::AttentionHeads(const PrepareContext& node, const Attention& op)
    : operands_{
          operand(node, Attention::kQ, op.q_perm),
          operand(node, Attention::kK, op.k_perm),
          operand(node, Attention::kV, op.v_perm),
          optional_operand(node, Attention::kBias),
          optional_operand(node, Attention::kMask),
          Matrices(node.output_shape(), op.output.dtype(), inverse_permutation(op.output_perm))} {
  const Shape& output = operands_[kOutput].shape;
  heads_.shape.assign(output.begin(), output.end() - 2);
  heads_.strides.reserve(operands_.size());
  for (const Matrices& matrices : operands_)
    heads_.strides.push_back(matrices.batch_strides(heads_.shape));
}

int64_t AttentionHeads::flops() const {
  return 2 * count() * queries() * keys() *
         (operands_[Attention::kK].rows + operands_[kOutput].columns);
}

void multiply_all_panels(const kernels::GemmKernel& gemm, const std::byte* rows, int64_t row_stride,
                         int64_t count, const std::byte* packed, std::byte* accumulators,
                         int64_t accumulator_stride) {
  for (int64_t panel = 0; panel < gemm.panels(); ++panel) {
    run_strided(
        gemm,
        {rows, row_stride, count, packed + gemm.panel_offset(panel), gemm.padded_columns(panel),
         accumulators + panel * gemm.nr * kernels::kAccumulatorBytes, accumulator_stride});
  }
}

std::optional<OpKernel> prepare_attention(const PrepareContext& node) {
  const Attention& op = *node.op.as<Attention>();
  const AttentionHeads heads(node, op);
  if (heads.keys() == 0) return fill_with_zeros(node, op.output);
  if (op.may_round) {
    if (std::optional<OpKernel> kernel = prepare_integer_attention(node, heads)) return kernel;
  }
  return to_op_kernel(AttentionKernel(node, op, heads));
}

}  // namespace octavo

// Fused attention. A worker packs the keys and values of one head, and multiplies blocks of queries
// by them, so the scores never leave its cache and no head is ever transposed in memory.

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/gemm/gemm_kernel.h"
#include "runtime/cpu/matmul/matrices.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/strided_walk.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::Attention;
using kernels::kMaxStridedRows;

// An input that is left out broadcasts like a scalar.
Matrices operand(const PrepareContext& node, size_t input, const Ints& perm = {}) {
  return node.has(input) ? Matrices(node.shape(input), node.dtype(input), perm)
                         : Matrices({}, DType::kFloat32);
}

std::shared_ptr<const kernels::GemmKernel> gemm_for(const Matrices& right, const CpuInfo& cpu) {
  return kernels::select_gemm(
      {kernels::Element::kFloat, kernels::Element::kFloat, right.columns, right.rows}, cpu);
}

class AttentionKernel {
 public:
  AttentionKernel(const PrepareContext& node, const Attention& op)
      : kernels_(node.cpu.kernels),
        scale_(op.scale),
        fill_(op.fill),
        zero_for_nan_(op.zero_for_nan),
        operands_{
            operand(node, Attention::kQ, op.q_perm),
            operand(node, Attention::kK, op.k_perm),
            operand(node, Attention::kV, op.v_perm),
            operand(node, Attention::kBias),
            operand(node, Attention::kMask),
            Matrices(node.output_shape(), DType::kFloat32, inverse_permutation(op.output_perm))},
        keys_(gemm_for(operands_[Attention::kK], node.cpu)),
        values_(gemm_for(operands_[Attention::kV], node.cpu)),
        length_(operands_[Attention::kV].rows),
        scores_stride_(round_up(length_, keys_->column_multiple) * kFloatBytes) {
    heads_.shape.assign(output().shape.begin(), output().shape.end() - 2);
    heads_.strides.reserve(operands_.size());
    for (const Matrices& matrices : operands_)
      heads_.strides.push_back(matrices.batch_strides(heads_.shape));
    keys_at_ = scratch_.reserve(keys_->packed_bytes());
    values_at_ = scratch_.reserve(values_->packed_bytes());
    scores_at_ = scratch_.reserve(kMaxStridedRows * scores_stride_);
    accumulators_at_ = scratch_.reserve(kMaxStridedRows * values_->nr * kFloatBytes);
    bias_at_ = scratch_.reserve(length_ * kFloatBytes);
    mask_at_ = scratch_.reserve(length_);
  }

  OpKernel properties() const {
    return {.kernel = "attention",
            .flops = 2 * element_count(heads_.shape) * output().rows * length_ *
                     (operands_[Attention::kK].rows + output().columns),
            .worker_scratch = scratch_.size()};
  }

  void operator()(const KernelContext& context) const {
    const int64_t blocks = ceil_div(output().rows, kMaxStridedRows);
    const int64_t block_rows = ceil_div(output().rows, blocks);
    context.for_each_in_groups(
        element_count(heads_.shape), blocks,
        [&](int64_t head, int64_t block, bool is_new, std::byte* scratch) {
          if (is_new) {
            pack(context, Attention::kK, head, *keys_, scratch + keys_at_);
            pack(context, Attention::kV, head, *values_, scratch + values_at_);
          }
          const int64_t row = block * block_rows;
          const int64_t rows = std::min(block_rows, output().rows - row);
          if (rows <= 0) return;
          multiply_keys(context, head, row, rows, scratch);
          softmax(context, head, row, rows, scratch);
          multiply_values(context.output() + offset(kOutput, head, row), rows, scratch);
        });
  }

 private:
  static constexpr size_t kOutput = Attention::kInputCount;

  const Matrices& output() const { return operands_[kOutput]; }

  int64_t offset(size_t which, int64_t head, int64_t row) const {
    return heads_.offset(which, head, heads_.shape.size()) + row * operands_[which].row_stride;
  }

  void pack(const KernelContext& context, size_t input, int64_t head,
            const kernels::GemmKernel& gemm, std::byte* to) const {
    const Matrices& from = operands_[input];
    gemm.pack({context.input(input) + offset(input, head, 0), from.row_stride, from.column_stride},
              to);
  }

  void multiply_keys(const KernelContext& context, int64_t head, int64_t row, int64_t rows,
                     std::byte* scratch) const {
    const bool empty = operands_[Attention::kK].rows == 0;
    if (empty) std::fill_n(scratch + scores_at_, rows * scores_stride_, std::byte{});
    for (int64_t panel = 0; !empty && panel < keys_->panels(); ++panel) {
      run_strided(*keys_,
                  {context.input(Attention::kQ) + offset(Attention::kQ, head, row),
                   operands_[Attention::kQ].row_stride, rows,
                   scratch + keys_at_ + keys_->panel_offset(panel), keys_->padded_columns(panel),
                   scratch + scores_at_ + panel * keys_->nr * kFloatBytes, scores_stride_});
    }
  }

  // Returns one row of the bias or the mask. A single column is first broadcast into `spare`.
  template <class T>
  const T* row_of(const KernelContext& context, size_t input, int64_t at, std::byte* spare) const {
    if (context.input(input) == nullptr) return nullptr;
    const auto* row = reinterpret_cast<const T*>(context.input(input) + at);
    if (operands_[input].columns == length_) return row;
    std::fill_n(reinterpret_cast<T*>(spare), length_, *row);
    return reinterpret_cast<const T*>(spare);
  }

  void softmax(const KernelContext& context, int64_t head, int64_t row, int64_t rows,
               std::byte* scratch) const {
    int64_t bias = offset(Attention::kBias, head, row);
    int64_t mask = offset(Attention::kMask, head, row);
    for (int64_t r = 0; r < rows; ++r) {
      auto* scores = reinterpret_cast<float*>(scratch + scores_at_ + r * scores_stride_);
      if (operands_[Attention::kK].columns == 1) std::fill_n(scores, length_, float{*scores});
      kernels_.softmax({scores, scores, length_, scale_,
                        row_of<float>(context, Attention::kBias, bias, scratch + bias_at_),
                        row_of<uint8_t>(context, Attention::kMask, mask, scratch + mask_at_),
                        fill_});
      if (zero_for_nan_ && std::isnan(*scores)) std::fill_n(scores, length_, 0.0F);
      bias += operands_[Attention::kBias].row_stride;
      mask += operands_[Attention::kMask].row_stride;
    }
  }

  void multiply_values(std::byte* to, int64_t rows, std::byte* scratch) const {
    for (int64_t panel = 0; panel < values_->panels(); ++panel) {
      const int64_t stride = values_->padded_columns(panel) * kFloatBytes;
      run_strided(*values_, {scratch + scores_at_, scores_stride_, rows,
                             scratch + values_at_ + values_->panel_offset(panel),
                             values_->padded_columns(panel), scratch + accumulators_at_, stride});
      for (int64_t r = 0; r < rows; ++r) {
        std::copy_n(scratch + accumulators_at_ + r * stride, values_->columns(panel) * kFloatBytes,
                    to + r * output().row_stride + panel * values_->nr * kFloatBytes);
      }
    }
  }

  const kernels::Kernels& kernels_;
  float scale_;
  float fill_;
  bool zero_for_nan_;
  std::array<Matrices, kOutput + 1> operands_;       // The inputs, and then the output.
  std::shared_ptr<const kernels::GemmKernel> keys_;  // These two multiply by the keys and values.
  std::shared_ptr<const kernels::GemmKernel> values_;
  int64_t length_;
  int64_t scores_stride_;
  StridedWalk heads_;
  ScratchLayout scratch_;
  int64_t keys_at_;
  int64_t values_at_;
  int64_t scores_at_;
  int64_t accumulators_at_;
  int64_t bias_at_;
  int64_t mask_at_;
};

}  // namespace

std::optional<OpKernel> prepare_attention(const PrepareContext& node) {
  const Attention& op = *node.op.as<Attention>();
  if (element_count(node.shape(Attention::kV)) > 0) return to_op_kernel(AttentionKernel(node, op));
  // There is nothing to attend to.
  const int64_t count = element_count(node.output_shape());
  return OpKernel{
      [=](const KernelContext& context) { std::fill_n(context.output<float>(), count, 0.0F); },
      "fill"};
}

}  // namespace octavo

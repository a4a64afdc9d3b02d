// Attention in one step. A worker packs the keys and values of one head and takes blocks of queries
// past them, so the scores never leave its cache and no head is ever transposed in memory.

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/cpu/matmul/matrices.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::Attention;
using kernels::kLaneBytes;

// An input that is left out broadcasts like a scalar.
Matrices operand(const PrepareContext& binding, size_t input, const Ints& perm = {}) {
  return binding.has(input) ? Matrices(binding.shape(input), binding.dtype(input), perm)
                            : Matrices({}, DType::kFloat32);
}

class AttentionStep {
 public:
  AttentionStep(const PrepareContext& binding, const Attention& op)
      : kernels_(binding.kernels),
        scale_(op.scale),
        fill_(op.fill),
        zero_for_nan_(op.zero_for_nan),
        operands_{
            operand(binding, Attention::kQ, op.q_perm),
            operand(binding, Attention::kK, op.k_perm),
            operand(binding, Attention::kV, op.v_perm),
            operand(binding, Attention::kBias),
            operand(binding, Attention::kMask),
            Matrices(binding.output_shape(), DType::kFloat32, inverse_permutation(op.output_perm))},
        keys_(kernels_, operands_[Attention::kK].rows, operands_[Attention::kK].columns),
        values_(kernels_, operands_[Attention::kV].rows, operands_[Attention::kV].columns),
        length_(values_.depth()),
        scores_stride_(round_up(length_, kernels_.lanes) * kLaneBytes) {
    heads_.shape.assign(output().shape.begin(), output().shape.end() - 2);
    heads_.strides.reserve(operands_.size());
    for (const Matrices& matrices : operands_)
      heads_.strides.push_back(matrices.batch_strides(heads_.shape));
    keys_at_ = scratch_.reserve(keys_.bytes());
    values_at_ = scratch_.reserve(values_.bytes());
    scores_at_ = scratch_.reserve(kMatrixBlockRows * scores_stride_);
    sums_at_ = scratch_.reserve(kMatrixBlockRows * kernels_.panel_columns * kLaneBytes);
    bias_at_ = scratch_.reserve(length_ * kLaneBytes);
    mask_at_ = scratch_.reserve(length_);
  }

  OpKernel step() && {
    OpKernel result{.kernel = "attention",
                    .flops = 2 * element_count(heads_.shape) * output().rows * length_ *
                             (keys_.depth() + output().columns),
                    .worker_scratch = scratch_.size()};
    result.run = std::move(*this);
    return result;
  }

  void operator()(const KernelContext& frame) const {
    const int64_t blocks = ceil_div(output().rows, kMatrixBlockRows);
    const int64_t block_rows = ceil_div(output().rows, blocks);
    frame.for_each_in_groups(element_count(heads_.shape), blocks,
                             [&](int64_t head, int64_t block, bool fresh, std::byte* scratch) {
                               if (fresh) {
                                 pack(frame, Attention::kK, head, keys_, scratch + keys_at_);
                                 pack(frame, Attention::kV, head, values_, scratch + values_at_);
                               }
                               const int64_t row = block * block_rows;
                               const int64_t rows = std::min(block_rows, output().rows - row);
                               if (rows <= 0) return;
                               score(frame, head, row, rows, scratch);
                               weigh(frame, head, row, rows, scratch);
                               mix(frame.output() + offset(kOutput, head, row), rows, scratch);
                             });
  }

 private:
  static constexpr size_t kOutput = Attention::kInputCount;

  const Matrices& output() const { return operands_[kOutput]; }

  int64_t offset(size_t which, int64_t head, int64_t row) const {
    return heads_.offset(which, head, heads_.shape.size()) + row * operands_[which].row_stride;
  }

  void pack(const KernelContext& frame, size_t input, int64_t head,
            const kernels::PanelLayout& layout, std::byte* to) const {
    const Matrices& from = operands_[input];
    kernels::pack_panels(
        kernels_, layout,
        {frame.input(input) + offset(input, head, 0), from.row_stride, from.column_stride}, to);
  }

  void score(const KernelContext& frame, int64_t head, int64_t row, int64_t rows,
             std::byte* scratch) const {
    if (keys_.depth() == 0) std::fill_n(scratch + scores_at_, rows * scores_stride_, std::byte{});
    for (int64_t panel = 0; keys_.depth() > 0 && panel < keys_.panels(); ++panel) {
      multiply_block(
          kernels_, keys_, panel,
          {kernels::Dot::kFloat, frame.input(Attention::kQ) + offset(Attention::kQ, head, row),
           operands_[Attention::kQ].row_stride, rows, scratch + keys_at_,
           scratch + scores_at_ + keys_.first_column(panel) * kLaneBytes, scores_stride_});
    }
  }

  // One row of the bias or the mask, stretched into `spare` if it is a single column.
  template <class T>
  const T* row_of(const KernelContext& frame, size_t input, int64_t at, std::byte* spare) const {
    if (frame.input(input) == nullptr) return nullptr;
    const auto* row = reinterpret_cast<const T*>(frame.input(input) + at);
    if (operands_[input].columns == length_) return row;
    std::fill_n(reinterpret_cast<T*>(spare), length_, *row);
    return reinterpret_cast<const T*>(spare);
  }

  void weigh(const KernelContext& frame, int64_t head, int64_t row, int64_t rows,
             std::byte* scratch) const {
    int64_t bias = offset(Attention::kBias, head, row);
    int64_t mask = offset(Attention::kMask, head, row);
    for (int64_t r = 0; r < rows; ++r) {
      auto* scores = reinterpret_cast<float*>(scratch + scores_at_ + r * scores_stride_);
      if (operands_[Attention::kK].columns == 1) std::fill_n(scores, length_, float{*scores});
      kernels_.softmax({scores, scores, length_, scale_,
                        row_of<float>(frame, Attention::kBias, bias, scratch + bias_at_),
                        row_of<uint8_t>(frame, Attention::kMask, mask, scratch + mask_at_), fill_});
      if (zero_for_nan_ && std::isnan(*scores)) std::fill_n(scores, length_, 0.0F);
      bias += operands_[Attention::kBias].row_stride;
      mask += operands_[Attention::kMask].row_stride;
    }
  }

  void mix(std::byte* to, int64_t rows, std::byte* scratch) const {
    for (int64_t panel = 0; panel < values_.panels(); ++panel) {
      const int64_t stride = values_.padded_columns(panel) * kLaneBytes;
      multiply_block(kernels_, values_, panel,
                     {kernels::Dot::kFloat, scratch + scores_at_, scores_stride_, rows,
                      scratch + values_at_, scratch + sums_at_, stride});
      for (int64_t r = 0; r < rows; ++r) {
        std::copy_n(scratch + sums_at_ + r * stride, values_.columns(panel) * kLaneBytes,
                    to + r * output().row_stride + values_.first_column(panel) * kLaneBytes);
      }
    }
  }

  const kernels::Kernels& kernels_;
  float scale_;
  float fill_;
  bool zero_for_nan_;
  std::array<Matrices, kOutput + 1> operands_;  // The inputs, and then the output.
  kernels::PanelLayout keys_;
  kernels::PanelLayout values_;
  int64_t length_;
  int64_t scores_stride_;
  StridedWalk heads_;
  ScratchLayout scratch_;
  int64_t keys_at_;
  int64_t values_at_;
  int64_t scores_at_;
  int64_t sums_at_;
  int64_t bias_at_;
  int64_t mask_at_;
};

}  // namespace

std::optional<OpKernel> prepare_attention(const PrepareContext& binding) {
  const Attention& op = *binding.op.as<Attention>();
  if (element_count(binding.shape(Attention::kV)) > 0) return AttentionStep(binding, op).step();
  // There is nothing to attend to.
  const int64_t count = element_count(binding.output_shape());
  return OpKernel{
      [=](const KernelContext& frame) { std::fill_n(frame.output<float>(), count, 0.0F); }, "fill"};
}

}  // namespace octavo

// The product of two activations, in float or in 8 bits. A worker packs a few panels of the right
// matrix and multiplies blocks of the left matrix's rows by them. Bytes are widened to int16, less
// their zero points, so the sums need no correction.

#include <algorithm>

#include "kernels/gemm/gemm_kernel.h"
#include "runtime/cpu/epilogue_kernel.h"
#include "runtime/cpu/matmul/matrices.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/quantized_rows.h"
#include "runtime/cpu/strided_walk.h"

namespace octavo {
namespace {

using kernels::Element;
using kernels::kMaxStridedRows;

class MatMulKernel {
 public:
  MatMulKernel(const PrepareContext& node, const engine::IntegerMatMul& op, const Shape& a,
               const Shape& b)
      : op_(op),
        integer_(node.dtype(0) == DType::kUInt8),
        a_(a, node.dtype(0)),
        b_(b, node.dtype(1)),
        element_(integer_ ? Element::kInt16 : Element::kFloat),
        kernels_(node.cpu.kernels),
        gemm_(kernels::select_gemm({element_, element_, b_.columns, a_.columns}, node.cpu)),
        epilogue_(node.cpu.kernels, op.output, b_.columns,
                  Floats(integer_ ? b_.columns : 0, op.left.scale * op.right.scale)) {
    batch_.shape = *to_numbers(broadcast(to_dims({a_.shape.begin(), a_.shape.end() - 2}),
                                         to_dims({b_.shape.begin(), b_.shape.end() - 2})));
    batch_.strides = {a_.batch_strides(batch_.shape), b_.batch_strides(batch_.shape)};
    constexpr int64_t kPackedBytes = int64_t{64} * 1024;
    chunk_ = even_piece(gemm_->panels(), ceil_div(kPackedBytes, gemm_->panel_offset(1)));
    panels_at_ = scratch_.reserve(gemm_->panel_offset(chunk_));
    accumulators_at_ = scratch_.reserve(kMaxStridedRows * gemm_->nr * kernels::kAccumulatorBytes);
    rows_at_ = scratch_.reserve(integer_ ? kMaxStridedRows * gemm_->segment_input_bytes() : 0);
    widened_at_ = scratch_.reserve(integer_ ? b_.rows * gemm_->nr * bytes_of(element_) : 0);
  }

  OpKernel properties() const {
    return {.kernel = "matmul",
            .flops = 2 * element_count(batch_.shape) * a_.rows * a_.columns * b_.columns,
            .worker_scratch = scratch_.size()};
  }

  void operator()(const KernelContext& context) const {
    const int64_t chunks = ceil_div(gemm_->panels(), chunk_);
    const size_t axes = batch_.shape.size();
    context.for_each_in_groups(
        element_count(batch_.shape) * chunks, ceil_div(a_.rows, kMaxStridedRows),
        [&](int64_t group, int64_t block, bool is_new, std::byte* scratch) {
          const int64_t matrix = group / chunks;
          const int64_t row = block * kMaxStridedRows;
          const int64_t rows = std::min(kMaxStridedRows, a_.rows - row);
          const kernels::InputRows left =
              read(context.input(0) + batch_.offset(0, matrix, axes) + row * a_.row_stride, a_,
                   op_.left, rows, a_.columns, scratch + rows_at_, gemm_->segment_input_bytes());
          const int64_t first = group % chunks * chunk_;
          for (int64_t panel = first; panel < std::min(first + chunk_, gemm_->panels()); ++panel) {
            std::byte* packed = scratch + panels_at_ + gemm_->panel_offset(panel - first);
            if (is_new)
              pack(context.input(1) + batch_.offset(1, matrix, axes), panel, packed, scratch);
            const int64_t padded = gemm_->padded_columns(panel);
            const int64_t stride = padded * kernels::kAccumulatorBytes;
            std::byte* accumulators = scratch + accumulators_at_;
            run_strided(*gemm_,
                        {left.first, left.stride, rows, packed, padded, accumulators, stride});
            epilogue_.apply({accumulators, stride, matrix * a_.rows + row, rows, panel * gemm_->nr,
                             gemm_->columns(panel)},
                            context.output());
          }
        });
  }

 private:
  // Returns part of a matrix in the GEMM kernel's type: floats in place, and int16 in `buffer`.
  kernels::InputRows read(const std::byte* first, const Matrices& from, const Quantizer& quantizer,
                          int64_t rows, int64_t columns, std::byte* buffer, int64_t stride) const {
    if (!integer_) return {element_, first, from.row_stride};
    const kernels::RowFactors factors{static_cast<float>(quantizer.zero_point), 1};
    kernels::AffineArgs args = writing_int16(buffer, stride);
    args.rows = rows;
    args.columns = columns;
    args.x = {Element::kUInt8, first, from.row_stride};
    args.row_factors = &factors;
    args.rows_alike = true;
    kernels_.affine(args);
    return {element_, buffer, stride};
  }

  void pack(const std::byte* matrix, int64_t panel, std::byte* to, std::byte* scratch) const {
    const int64_t columns = gemm_->columns(panel);
    const kernels::InputRows right =
        read(matrix + panel * gemm_->nr * b_.column_stride, b_, op_.right, b_.rows, columns,
             scratch + widened_at_, columns * bytes_of(element_));
    gemm_->pack_panel({right.first, right.stride, bytes_of(element_)}, columns, to);
  }

  engine::IntegerMatMul op_;
  bool integer_;
  Matrices a_;
  Matrices b_;
  Element element_;
  const kernels::Kernels& kernels_;
  std::shared_ptr<const kernels::GemmKernel> gemm_;
  EpilogueKernel epilogue_;
  StridedWalk batch_;
  int64_t chunk_;  // The panels that a worker packs at a time.
  ScratchLayout scratch_;
  int64_t panels_at_;
  int64_t accumulators_at_;
  int64_t rows_at_;
  int64_t widened_at_;
};

}  // namespace

std::optional<OpKernel> prepare_matmul(const PrepareContext& node) {
  const Shape a = node.shape(0);
  Shape b = node.shape(1);
  if (node.dtype(0) != DType::kFloat32 || a.back() == 0) return std::nullopt;
  if (b.size() == 1) b.push_back(1);
  return to_op_kernel(MatMulKernel(node, {}, a, b));
}

std::optional<OpKernel> prepare_integer_matmul(const PrepareContext& node) {
  const auto& op = *node.op.as<engine::IntegerMatMul>();
  if (node.shape(0).back() == 0) return fill_with_zeros(node, op.output);
  return to_op_kernel(MatMulKernel(node, op, node.shape(0), node.shape(1)));
}

}  // namespace octavo

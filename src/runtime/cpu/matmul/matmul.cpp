// The product of two activations, in float or in 8 bits. A worker packs one panel of the right
// matrix and multiplies blocks of the left matrix's rows by it.

#include <algorithm>
#include <numeric>

#include "kernels/gemm/gemm_kernel.h"
#include "runtime/cpu/epilogue_kernel.h"
#include "runtime/cpu/matmul/matrices.h"
#include "runtime/cpu/op_kernels.h"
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
        gemm_(kernels::select_gemm(
            {element_of(node.dtype(0)), integer_ ? Element::kInt8 : Element::kFloat, b_.columns,
             a_.columns},
            node.cpu)),
        epilogue_(node.cpu.kernels, op.output, b_.columns,
                  Floats(integer_ ? b_.columns : 0, op.left.scale * op.right.scale)) {
    batch_.shape = *to_numbers(broadcast(to_dims({a_.shape.begin(), a_.shape.end() - 2}),
                                         to_dims({b_.shape.begin(), b_.shape.end() - 2})));
    batch_.strides = {a_.batch_strides(batch_.shape), b_.batch_strides(batch_.shape)};
    const int64_t row_bytes = gemm_->nr * kernels::kAccumulatorBytes;
    panel_at_ = scratch_.reserve(gemm_->panel_offset(1));
    accumulators_at_ = scratch_.reserve(kMaxStridedRows * row_bytes);
    column_sums_at_ = scratch_.reserve(row_bytes);
    rows_at_ = scratch_.reserve(integer_ ? kMaxStridedRows * gemm_->segment_input_bytes() : 0);
    shifted_at_ = scratch_.reserve(integer_ ? b_.rows * gemm_->nr : 0);
  }

  OpKernel properties() const {
    return {.kernel = "matmul",
            .flops = 2 * element_count(batch_.shape) * a_.rows * a_.columns * b_.columns,
            .worker_scratch = scratch_.size()};
  }

  void operator()(const KernelContext& context) const {
    const int64_t panels = gemm_->panels();
    const size_t axes = batch_.shape.size();
    context.for_each_in_groups(
        element_count(batch_.shape) * panels, ceil_div(a_.rows, kMaxStridedRows),
        [&](int64_t group, int64_t block, bool is_new, std::byte* scratch) {
          const int64_t matrix = group / panels;
          const int64_t column = group % panels * gemm_->nr;
          const int64_t columns = gemm_->columns(group % panels);
          const int64_t padded = gemm_->padded_columns(group % panels);
          const int64_t row = block * kMaxStridedRows;
          const kernels::WeightMatrix right{
              context.input(1) + batch_.offset(1, matrix, axes) + column * b_.column_stride,
              b_.row_stride, b_.column_stride};
          if (is_new)
            gemm_->pack_panel(integer_ ? shift_to_int8(right.first, columns, scratch) : right,
                              columns, scratch + panel_at_);
          const kernels::StridedBlock product{
              context.input(0) + batch_.offset(0, matrix, axes) + row * a_.row_stride,
              a_.row_stride,
              std::min(kMaxStridedRows, a_.rows - row),
              scratch + panel_at_,
              padded,
              scratch + accumulators_at_,
              padded * kernels::kAccumulatorBytes};
          integer_ ? multiply_integers(product, columns, scratch) : run_strided(*gemm_, product);
          epilogue_.apply({product.accumulators, product.accumulator_stride, matrix * a_.rows + row,
                           product.rows, column, columns},
                          context.output());
        });
  }

 private:
  // GEMM kernels take int8 weights, so this copies some columns as b - 128. It also sums each one.
  kernels::WeightMatrix shift_to_int8(const std::byte* right, int64_t columns,
                                      std::byte* scratch) const {
    auto* __restrict to = reinterpret_cast<int8_t*>(scratch + shifted_at_);
    auto* __restrict sums = reinterpret_cast<uint32_t*>(scratch + column_sums_at_);
    std::fill_n(sums, columns, 0);
    for (int64_t k = 0; k < b_.rows; ++k, right += b_.row_stride, to += columns) {
      for (int64_t c = 0; c < columns; ++c) {
        to[c] = static_cast<int8_t>(static_cast<int>(right[c]) - 128);
        sums[c] += static_cast<uint32_t>(int32_t{to[c]});
      }
    }
    return {scratch + shifted_at_, columns, 1};
  }

  // With b' = b - 128 and z = zb - 128, the sum of (a - za)(b - zb) is
  // sum(a b') - za sum(b') - z sum(a - za). All of it wraps at 32 bits.
  void multiply_integers(kernels::StridedBlock product, int64_t columns, std::byte* scratch) const {
    // The rows are copied, because the kernel reads on to the end of the last K group.
    const int64_t stride = gemm_->segment_input_bytes();
    for (int64_t r = 0; r < product.rows; ++r)
      std::copy_n(product.first_row + r * product.row_stride, a_.columns,
                  scratch + rows_at_ + r * stride);
    product.first_row = scratch + rows_at_;
    product.row_stride = stride;
    run_strided(*gemm_, product);
    const auto za = static_cast<uint32_t>(op_.left.zero_point);
    const auto z = static_cast<uint32_t>(op_.right.zero_point - 128);
    const auto* column_sums = reinterpret_cast<const uint32_t*>(scratch + column_sums_at_);
    for (int64_t r = 0; r < product.rows; ++r) {
      const auto* row = reinterpret_cast<const uint8_t*>(product.first_row + r * stride);
      const uint32_t row_term =
          z * (std::accumulate(row, row + a_.columns, 0U) - za * static_cast<uint32_t>(a_.columns));
      auto* accumulators =
          reinterpret_cast<uint32_t*>(product.accumulators + r * product.accumulator_stride);
      for (int64_t c = 0; c < columns; ++c) accumulators[c] -= za * column_sums[c] + row_term;
    }
  }

  engine::IntegerMatMul op_;
  bool integer_;
  Matrices a_;
  Matrices b_;
  std::shared_ptr<const kernels::GemmKernel> gemm_;
  EpilogueKernel epilogue_;
  StridedWalk batch_;
  ScratchLayout scratch_;
  int64_t panel_at_;
  int64_t accumulators_at_;
  int64_t column_sums_at_;
  int64_t rows_at_;
  int64_t shifted_at_;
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
  if (node.shape(0).back() > 0)
    return to_op_kernel(MatMulKernel(node, op, node.shape(0), node.shape(1)));
  // With K = 0, every result is zero.
  const int64_t bytes = element_count(node.output_shape()) * element_bytes(op.output.dtype());
  const auto zero = static_cast<std::byte>(op.output.zero_point);
  return OpKernel{[=](const KernelContext& context) { std::fill_n(context.output(), bytes, zero); },
                  "fill"};
}

}  // namespace octavo

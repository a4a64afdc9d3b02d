// The product of two activations, in float or in 8 bits. A worker packs one panel of the right
// matrix and takes blocks of the left one's rows past it.

#include <algorithm>
#include <numeric>

#include "runtime/cpu/conv/epilogue.h"
#include "runtime/cpu/matmul/matrices.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

using kernels::kLaneBytes;

class MatMulStep {
 public:
  MatMulStep(const PrepareContext& binding, const engine::IntegerMatMul& op, const Shape& a,
             const Shape& b)
      : kernels_(binding.kernels),
        op_(op),
        integer_(binding.dtype(0) == DType::kUInt8),
        a_(a, binding.dtype(0)),
        b_(b, binding.dtype(1)),
        depth_(integer_ ? ceil_div(a_.columns, kLaneBytes) : a_.columns),
        epilogue_(kernels_, op.output, b_.columns,
                  Floats(integer_ ? b_.columns : 0, op.left.scale * op.right.scale)) {
    batch_.shape = *to_numbers(broadcast(to_dims({a_.shape.begin(), a_.shape.end() - 2}),
                                         to_dims({b_.shape.begin(), b_.shape.end() - 2})));
    batch_.strides = {a_.batch_strides(batch_.shape), b_.batch_strides(batch_.shape)};
    const int64_t row_bytes = kernels_.panel_columns * kLaneBytes;
    panel_at_ = scratch_.reserve(depth_ * row_bytes);
    sums_at_ = scratch_.reserve(kMatrixBlockRows * row_bytes);
    column_sums_at_ = scratch_.reserve(row_bytes);
    rows_at_ = scratch_.reserve(integer_ ? kMatrixBlockRows * depth_ * kLaneBytes : 0);
  }

  OpKernel step() && {
    OpKernel result{.kernel = "matmul",
                    .flops = 2 * element_count(batch_.shape) * a_.rows * a_.columns * b_.columns,
                    .worker_scratch = scratch_.size()};
    result.run = std::move(*this);
    return result;
  }

  void operator()(const KernelContext& frame) const {
    const int64_t panels = ceil_div(b_.columns, kernels_.panel_columns);
    const size_t axes = batch_.shape.size();
    frame.for_each_in_groups(
        element_count(batch_.shape) * panels, ceil_div(a_.rows, kMatrixBlockRows),
        [&](int64_t group, int64_t block, bool fresh, std::byte* scratch) {
          const int64_t matrix = group / panels;
          const int64_t column = group % panels * kernels_.panel_columns;
          const int64_t row = block * kMatrixBlockRows;
          const kernels::PanelLayout layout(kernels_, depth_,
                                            std::min(kernels_.panel_columns, b_.columns - column));
          const std::byte* right =
              frame.input(1) + batch_.offset(1, matrix, axes) + column * b_.column_stride;
          const BlockProduct product{
              kernels::Dot::kFloat,
              frame.input(0) + batch_.offset(0, matrix, axes) + row * a_.row_stride,
              a_.row_stride,
              std::min(kMatrixBlockRows, a_.rows - row),
              scratch + panel_at_,
              scratch + sums_at_,
              layout.padded_columns() * kLaneBytes};
          if (integer_) {
            if (fresh) pack_bytes(layout, reinterpret_cast<const uint8_t*>(right), scratch);
            multiply_bytes(layout, product, scratch);
          } else {
            if (fresh)
              kernels::pack_panels(kernels_, layout, {right, b_.row_stride, kLaneBytes},
                                   scratch + panel_at_);
            multiply_block(kernels_, layout, 0, product);
          }
          epilogue_.finish({product.sums, product.sums_stride, matrix * a_.rows + row, product.rows,
                            column, layout.columns(0)},
                           frame.output());
        });
  }

 private:
  // The kernel takes s8 weights, so the panel holds b - 128.
  void pack_bytes(const kernels::PanelLayout& layout, const uint8_t* right,
                  std::byte* scratch) const {
    auto* panel = reinterpret_cast<int8_t*>(scratch + panel_at_);
    auto* sums = reinterpret_cast<uint32_t*>(scratch + column_sums_at_);
    const int64_t width = layout.padded_columns();
    const int64_t columns = layout.columns(0);
    std::fill_n(panel, layout.bytes(), 0);
    std::fill_n(sums, width, 0);
    for (int64_t k = 0; k < b_.rows; ++k) {
      int8_t* lanes = panel + k / 4 * width * 4 + k % 4;
      for (int64_t c = 0; c < columns; ++c) {
        lanes[4 * c] = static_cast<int8_t>(right[k * b_.row_stride + c] - 128);
        sums[c] += static_cast<uint32_t>(int32_t{lanes[4 * c]});
      }
    }
  }

  // With b' = b - 128 and z = zb - 128, the sum of (a - za)(b - zb) is
  // sum(a b') - za sum(b') - z sum(a - za). All of it wraps at 32 bits.
  void multiply_bytes(const kernels::PanelLayout& layout, BlockProduct product,
                      std::byte* scratch) const {
    const int64_t stride = depth_ * kLaneBytes;
    for (int64_t r = 0; r < product.rows; ++r) {
      std::copy_n(product.left + r * product.left_stride, a_.columns,
                  scratch + rows_at_ + r * stride);
    }
    product.dot = kernels::Dot::kBytes;
    product.left = scratch + rows_at_;
    product.left_stride = stride;
    multiply_block(kernels_, layout, 0, product);
    const auto za = static_cast<uint32_t>(op_.left.zero_point);
    const auto z = static_cast<uint32_t>(op_.right.zero_point - 128);
    const auto* column_sums = reinterpret_cast<const uint32_t*>(scratch + column_sums_at_);
    for (int64_t r = 0; r < product.rows; ++r) {
      const auto* row = reinterpret_cast<const uint8_t*>(product.left + r * stride);
      const uint32_t row_term =
          z * (std::accumulate(row, row + a_.columns, 0U) - za * static_cast<uint32_t>(a_.columns));
      auto* sums = reinterpret_cast<uint32_t*>(product.sums + r * product.sums_stride);
      for (int64_t c = 0; c < layout.columns(0); ++c) sums[c] -= za * column_sums[c] + row_term;
    }
  }

  const kernels::Kernels& kernels_;
  engine::IntegerMatMul op_;
  bool integer_;
  Matrices a_;
  Matrices b_;
  int64_t depth_;  // In lanes.
  EpilogueKernel epilogue_;
  StridedWalk batch_;
  ScratchLayout scratch_;
  int64_t panel_at_;
  int64_t sums_at_;
  int64_t column_sums_at_;
  int64_t rows_at_;
};

}  // namespace

std::optional<OpKernel> prepare_matmul(const PrepareContext& binding) {
  const Shape a = binding.shape(0);
  Shape b = binding.shape(1);
  if (binding.dtype(0) != DType::kFloat32 || a.back() == 0) return std::nullopt;
  if (b.size() == 1) b.push_back(1);
  return MatMulStep(binding, {}, a, b).step();
}

std::optional<OpKernel> prepare_integer_matmul(const PrepareContext& binding) {
  const auto& op = *binding.op.as<engine::IntegerMatMul>();
  if (binding.shape(0).back() > 0)
    return MatMulStep(binding, op, binding.shape(0), binding.shape(1)).step();
  // Empty sums are zero.
  const int64_t bytes =
      element_count(binding.output_shape()) * static_cast<int64_t>(size_of(op.output.dtype()));
  const auto zero = static_cast<std::byte>(op.output.zero_point);
  return OpKernel{[=](const KernelContext& frame) { std::fill_n(frame.output(), bytes, zero); },
                  "fill"};
}

}  // namespace octavo

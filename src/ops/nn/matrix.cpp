#include "ops/nn/matrix.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided_copy.h"
#include "ops/elementwise/elementwise.h"
#include "ops/operands.h"

namespace octavo::ops {
namespace {

template <class T>
std::vector<T> batch_of(const std::vector<T>& matrices) {
  return {matrices.begin(), matrices.end() - 2};
}

std::optional<Dims> product_dims(const TensorType& a_type, const TensorType& b_type) {
  if (!a_type.has_rank() || !b_type.has_rank()) return std::nullopt;
  if (a_type.rank() == 0 || b_type.rank() == 0) fail("a scalar cannot be multiplied as a matrix");
  Dims a = *a_type.dims;
  Dims b = *b_type.dims;
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.emplace_back(1);
  if (conflict(a.back(), b[b.size() - 2])) {
    fail("{} cannot be multiplied by {}: the inner dimensions differ", to_string(*a_type.dims),
         to_string(*b_type.dims));
  }
  Dims result = broadcast(batch_of(a), batch_of(b));
  if (a_type.rank() > 1) result.push_back(a[a.size() - 2]);
  if (b_type.rank() > 1) result.push_back(b.back());
  return result;
}

// Integers wrap.
void add_product(int64_t& sum, int64_t a, int64_t b) {
  sum = wrapping_add(sum, wrapping_mul(a, b));
}
void add_product(double& sum, double a, double b) { sum += a * b; }

template <class T>
void multiply_matrices(const T* a, const T* b, T* y, int64_t rows, int64_t depth, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t k = 0; k < depth; ++k) {
      const T factor = a[i * depth + k];
      for (int64_t j = 0; j < columns; ++j) {
        add_product(y[i * columns + j], factor, b[k * columns + j]);
      }
    }
  }
}

template <class T>
std::vector<T> multiply(const std::vector<T>& a, Shape a_shape, const std::vector<T>& b,
                        Shape b_shape) {
  if (a_shape.size() == 1) a_shape.insert(a_shape.begin(), 1);
  if (b_shape.size() == 1) b_shape.push_back(1);
  const int64_t rows = a_shape[a_shape.size() - 2];
  const int64_t depth = a_shape.back();
  const int64_t columns = b_shape.back();
  const Shape batch =
      *to_numbers(broadcast(to_dims(batch_of(a_shape)), to_dims(batch_of(b_shape))));
  const Ints a_strides = broadcast_strides(batch_of(a_shape), batch);
  const Ints b_strides = broadcast_strides(batch_of(b_shape), batch);
  std::vector<T> y(element_count(Shape{element_count(batch), rows, columns}));
  if (y.empty() || depth == 0) return y;
  Ints index(batch.size());
  const auto matrix_in = [&](const Ints& strides) {
    return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
  };
  T* out = y.data();
  do {
    multiply_matrices(&a[matrix_in(a_strides) * rows * depth],
                      &b[matrix_in(b_strides) * depth * columns], out, rows, depth, columns);
    out += rows * columns;
  } while (next_index(index, batch));
  return y;
}

Tensor expanded(const Tensor& tensor, const Shape& shape) {
  return gather_strided(tensor, shape, broadcast_strides(tensor.shape(), shape));
}

// A vector of zero points belongs to the rows of the left operand, or the columns of the right one.
bool by_rows(size_t operand, int64_t zero_point_rank, int64_t operand_rank) {
  return operand == 0 && zero_point_rank == 1 && operand_rank > 1;
}

Ints centered(const RunContext& c, size_t operand) {
  const Tensor& matrix = c.input(operand);
  Ints values = to_ints(matrix);
  if (!c.has(operand + 2)) return values;
  Tensor points = c.input(operand + 2);
  if (by_rows(operand, points.rank(), matrix.rank())) points = points.reshaped({points.size(), 1});
  const Ints zeros = to_ints(expanded(points, matrix.shape()));
  for (size_t i = 0; i < values.size(); ++i) values[i] -= zeros[i];
  return values;
}

// By Gaussian elimination, which overwrites the matrix.
double determinant(double* matrix, int64_t size) {
  double result = 1;
  for (int64_t column = 0; column < size; ++column) {
    double* top = matrix + column * size;
    double* pivot = top;
    for (int64_t row = column + 1; row < size; ++row) {
      if (std::fabs(matrix[row * size + column]) > std::fabs(pivot[column])) {
        pivot = matrix + row * size;
      }
    }
    if (pivot[column] == 0) return 0;
    if (pivot != top) {
      std::swap_ranges(top, top + size, pivot);
      result = -result;
    }
    result *= top[column];
    for (int64_t row = column + 1; row < size; ++row) {
      const double factor = matrix[row * size + column] / top[column];
      for (int64_t j = column; j < size; ++j) matrix[row * size + j] -= factor * top[j];
    }
  }
  return result;
}

}  // namespace

void MatMul::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  expect_same_dtype(c, 1, 0);
  c.set(0, {c.type(0).dtype, product_dims(c.type(0), c.type(1))});
}

void MatMul::run(RunContext& c) const {
  const Tensor& a = c.input(0);
  const Tensor& b = c.input(1);
  if (is_float(a.dtype())) {
    c.set_doubles(0, multiply(to_doubles(a), a.shape(), to_doubles(b), b.shape()));
  } else {
    c.set_ints(0, multiply(to_ints(a), a.shape(), to_ints(b), b.shape()));
  }
}

void Gemm::infer(InferContext& c) const {
  c.expect_inputs(2, 3);
  expect_same_dtype(c, 1, 0);
  expect_same_dtype(c, 2, 0);
  const Dims a = dims_of_rank(c, 0, "the first matrix", 2);
  const Dims b = dims_of_rank(c, 1, "the second matrix", 2);
  merge(a[transA ? 0 : 1], b[transB ? 1 : 0], "the inner dimensions of the matrices");
  const Dims y = {a[transA ? 1 : 0], b[transB ? 0 : 1]};
  if (c.has(2)) expect_broadcasts_to(c.type(2).dims, "the bias", y);
  c.set(0, {c.type(0).dtype, y});
}

void Gemm::run(RunContext& c) const {
  const Tensor a = transA ? transposed(c.input(0), {1, 0}) : c.input(0);
  const Tensor b = transB ? transposed(c.input(1), {1, 0}) : c.input(1);
  std::vector<double> y = multiply(to_doubles(a), a.shape(), to_doubles(b), b.shape());
  for (double& value : y) value *= alpha;
  if (c.has(2) && beta != 0) {
    const std::vector<double> bias = to_doubles(expanded(c.input(2), c.output_shape(0)));
    for (size_t i = 0; i < y.size(); ++i) y[i] += beta * bias[i];
  }
  c.set_doubles(0, y);
}

void MatMulInteger::infer(InferContext& c) const {
  c.expect_inputs(2, 4);
  expect_bytes(c);
  for (const size_t operand : {0, 1}) {
    const TensorType& matrix = c.type(operand);
    if (!c.has(operand + 2) || !c.type(operand + 2).has_rank() || !matrix.has_rank()) continue;
    Dims points = *c.type(operand + 2).dims;
    if (by_rows(operand, std::ssize(points), matrix.rank())) points.emplace_back(1);
    expect_broadcasts_to(points, "the zero point", *matrix.dims);
  }
  c.set(0, {DType::kInt32, product_dims(c.type(0), c.type(1))});
}

void MatMulInteger::run(RunContext& c) const {
  c.set_ints(0, multiply(centered(c, 0), c.input(0).shape(), centered(c, 1), c.input(1).shape()));
}

void Det::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  TensorType type = float_input(c, 0);
  if (type.has_rank()) {
    if (type.rank() < 2 || conflict(type.dim(-1), type.dim(-2))) {
      fail("the input is {}, but must be square matrices", to_string(type));
    }
    type.dims = batch_of(*type.dims);
  }
  c.set(0, type);
}

void Det::run(RunContext& c) const {
  std::vector<double> x = to_doubles(c.input(0));
  const int64_t size = c.input(0).shape().back();
  std::vector<double> y(element_count(c.output_shape(0)));
  for (size_t i = 0; i < y.size(); ++i) y[i] = determinant(x.data() + i * size * size, size);
  c.set_doubles(0, y);
}

}  // namespace octavo::ops

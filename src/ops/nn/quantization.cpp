#include "ops/nn/quantization.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

bool is_single(const TensorType& type) {
  return type.has_rank() && (type.rank() == 0 || (type.rank() == 1 && type.dim(0) == 1));
}

// Checks one of the scale and the zero point against the data.
void check_parameter(const InferContext& c, size_t input, int64_t axis, int64_t block_size) {
  if (!c.has(input) || is_single(c.type(input))) return;
  const TensorType& x = c.type(0);
  const TensorType& parameter = c.type(input);
  if (block_size == 0) {
    expect_rank(c, input, 1, 1);
    if (!parameter.dim(0).known()) return;
    merge(x.dim(axis), parameter.dim(0), "the quantized axis and the number of its parameters");
    return;
  }
  if (!x.has_rank()) return;
  expect_rank(c, input, x.rank(), x.rank());
  Dims blocks = *x.dims;
  Dim& along = blocks[normalize_axis(axis, x.rank())];
  along =
      along.known() ? Dim(along.value() == 0 ? 0 : (along.value() - 1) / block_size + 1) : Dim();
  for (int64_t a = 0; a < x.rank(); ++a) {
    merge(blocks[a], parameter.dim(a), "the number of blocks and of their parameters");
  }
}

void check_parameters(const InferContext& c, int64_t axis, int64_t block_size) {
  c.expect_inputs(2, 3);
  if (block_size < 0) fail("block_size is {}, but must not be negative", block_size);
  check_parameter(c, 1, axis, block_size);
  check_parameter(c, 2, axis, block_size);
}

// A scale or zero point, in a shape that broadcasts to that of the data.
Tensor spread(const Tensor& parameter, const Shape& data, int64_t axis, int64_t block_size) {
  if (parameter.size() == 1) return parameter.reshaped({});
  const int64_t along = normalize_axis(axis, std::ssize(data));
  if (block_size == 0) {
    Shape shape(data.size(), 1);
    shape[along] = data[along];
    return parameter.reshaped(shape);
  }
  Ints blocks = iota(data[along]);
  for (int64_t& block : blocks) block /= block_size;
  return take(parameter, along, blocks);
}

// Calls `visit` with the index, the scale and the zero point of each element of input 0.
template <class Visit>
void for_each_element(const RunContext& c, int64_t axis, int64_t block_size, const Visit& visit) {
  const Shape& shape = c.input(0).shape();
  const Tensor scale = spread(c.input(1), shape, axis, block_size);
  const Tensor zero = c.has(2) ? spread(c.input(2), shape, axis, block_size) : Tensor::scalar(0);
  const Floats scales = to_floats(scale);
  const Ints zeros = to_ints(zero);
  for_each_row(shape, {scale.shape(), zero.shape()}, [&](BroadcastRow row) {
    for (int64_t i = 0; i < row.count; ++i) {
      visit(row.first + i, scales[row.at(0, i)], zeros[row.at(1, i)]);
    }
  });
}

// NaN goes to `low`.
double quantize(float x, float scale, int64_t zero_point, double low, double high) {
  const double level = double{std::rint(x / scale)} + static_cast<double>(zero_point);
  return level > low ? std::min(level, high) : low;
}

}  // namespace

void QuantizeLinear::infer(InferContext& c) const {
  check_parameters(c, axis, block_size);
  expect_kind(c, 0, Kinds::kNumbers);
  expect_kind(c, 1, Kinds::kNumbers);
  const DType dtype = c.has(2) ? c.type(2).dtype : output_dtype.value_or(DType::kUInt8);
  if (!is_integer(dtype)) unsupported("it quantizes to {}; use an integer type", name_of(dtype));
  if (output_dtype && *output_dtype != dtype) {
    fail("output_dtype is {}, but the zero point is {}", name_of(*output_dtype), name_of(dtype));
  }
  c.set(0, {dtype, c.type(0).dims});
}

void QuantizeLinear::run(RunContext& c) const {
  const Floats x = to_floats(c.input(0));
  const auto low = static_cast<double>(lowest_of(c.output_dtype(0)));
  const auto high = static_cast<double>(highest_of(c.output_dtype(0)));
  std::vector<double> levels(x.size());
  for_each_element(c, axis, block_size, [&](int64_t i, float scale, int64_t zero_point) {
    levels[i] = quantize(x[i], scale, zero_point, low, high);
  });
  c.set_doubles(0, levels);
}

void DequantizeLinear::infer(InferContext& c) const {
  check_parameters(c, axis, block_size);
  expect_kind(c, 0, Kinds::kIntegers);
  expect_kind(c, 1, Kinds::kFloats);
  expect_same_dtype(c, 2, 0);
  c.set(0, {c.type(1).dtype, c.type(0).dims});
}

void DequantizeLinear::run(RunContext& c) const {
  const Ints levels = to_ints(c.input(0));
  Tensor result(DType::kFloat32, c.input(0).shape());
  const std::span<float> values = result.values<float>();
  for_each_element(c, axis, block_size, [&](int64_t i, float scale, int64_t zero_point) {
    values[i] = static_cast<float>(wrapping_add(levels[i], wrapping_neg(zero_point))) * scale;
  });
  c.set(0, cast(result, c.output_dtype(0)));
}

void DynamicQuantizeLinear::infer(InferContext& c) const {
  infer_same(c, Kinds::kFloats);
  c.set(0, {DType::kUInt8, c.type(0).dims});
  c.set(1, {DType::kFloat32, Dims()});
  c.set(2, {DType::kUInt8, Dims()});
}

void DynamicQuantizeLinear::run(RunContext& c) const {
  const Floats x = to_floats(c.input(0));
  float low = 0;
  float high = 0;
  for (const float value : x) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  const float scale = high == low ? 1 : (high - low) / 255;
  const auto zero_point = static_cast<int64_t>(quantize(-low, scale, 0, 0, 255));
  std::vector<double> levels(x.size());
  for (size_t i = 0; i < x.size(); ++i) levels[i] = quantize(x[i], scale, zero_point, 0, 255);
  c.set_doubles(0, levels);
  c.set_doubles(1, {scale});
  c.set_ints(2, {zero_point});
}

}  // namespace octavo::ops

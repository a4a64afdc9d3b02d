#include "ops/tensor/generate.h"

#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

int64_t range_length(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  constexpr uint64_t kMaxLength = limits::kShapeElements.max;
  if (scalar_of(delta) == 0) fail("its step is 0");
  if (is_float(start.dtype())) {
    double distance = scalar_of(limit) - scalar_of(start);
    if (start.dtype() != DType::kFloat64) distance = static_cast<float>(distance);
    const double length = std::ceil(distance / scalar_of(delta));
    if (!(length <= kMaxLength)) fail("the range would have {} elements", length);
    return length > 0 ? static_cast<int64_t>(length) : 0;
  }
  int64_t low = to_ints(start)[0];
  int64_t high = to_ints(limit)[0];
  const int64_t step = to_ints(delta)[0];
  if (step < 0) std::swap(low, high);
  if (high <= low) return 0;
  const auto stride = static_cast<uint64_t>(step < 0 ? wrapping_neg(step) : step);
  const uint64_t length = (static_cast<uint64_t>(high) - low - 1) / stride + 1;
  if (length > kMaxLength) fail("the range would have {} elements", length);
  return static_cast<int64_t>(length);
}

// The one element of an input, as far as it is known.
Dim single_element(const InferContext& c, size_t input) {
  if (const std::optional<Ints> numbers = c.ints(input)) return numbers->front();
  const std::optional<Dims> elements = c.elements(input);
  return elements ? elements->front() : Dim();
}

}  // namespace

void ConstantOfShape::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  if (value && value.size() != 1) fail("its value has {} elements instead of one", value.size());
  c.set(0, {value ? value.dtype() : DType::kFloat32, integer_list(c, 0)});
}

void ConstantOfShape::run(RunContext& c) const {
  c.set(0, value ? filled(c.output_shape(0), value) : Tensor(DType::kFloat32, c.output_shape(0)));
}

void Range::infer(InferContext& c) const {
  c.expect_inputs(3, 3);
  expect_kind(c, 0, Kinds::kNumbers);
  for (const size_t input : {0, 1, 2}) {
    expect_same_dtype(c, input, 0);
    expect_one_element(c, input);
  }
  Dim length;
  if (c.constant(0) != nullptr && c.constant(1) != nullptr && c.constant(2) != nullptr) {
    length = range_length(*c.constant(0), *c.constant(1), *c.constant(2));
  } else if (is_integer(c.type(0).dtype) && single_element(c, 0) == 0 &&
             single_element(c, 2) == 1) {
    length = single_element(c, 1);
  }
  c.set(0, {c.type(0).dtype, Dims{length}});
}

void Range::run(RunContext& c) const {
  Tensor result(is_float(c.output_dtype(0)) ? DType::kFloat64 : DType::kInt64, c.output_shape(0));
  if (is_float(result.dtype())) {
    const double start = scalar_of(c.input(0));
    const double delta = scalar_of(c.input(2));
    double steps = 0;
    for (double& value : result.values<double>()) value = start + steps++ * delta;
  } else {
    int64_t next = to_ints(c.input(0))[0];
    const int64_t delta = to_ints(c.input(2))[0];
    for (int64_t& value : result.values<int64_t>()) {
      value = next;
      next = wrapping_add(next, delta);
    }
  }
  c.set(0, cast(result, c.output_dtype(0)));
}

void EyeLike::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  expect_rank(c, 0, 2, 2);
  c.set(0, {dtype.value_or(c.type(0).dtype), c.type(0).dims.value_or(Dims(2))});
}

void EyeLike::run(RunContext& c) const {
  const int64_t columns = c.input(0).shape()[1];
  Ints values(c.input(0).size());
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = i % columns - i / columns == k ? 1 : 0;
  c.set_ints(0, values);
}

void OneHot::infer(InferContext& c) const {
  c.expect_inputs(3, 3);
  expect_kind(c, 0, Kinds::kNumbers);
  expect_kind(c, 1, Kinds::kNumbers);
  expect_one_element(c, 1);
  expect_rank(c, 2, 1, 1);
  merge(c.type(2).dim(0), 2, "the number of values and the two that are needed");
  std::optional<Dims> dims = c.type(0).dims;
  if (dims) {
    dims->insert(dims->begin() + normalize_axis(axis, std::ssize(*dims) + 1), single_element(c, 1));
  }
  c.set(0, {c.type(2).dtype, dims});
}

void OneHot::run(RunContext& c) const {
  const Tensor& values = c.input(2);
  Tensor result = filled(c.output_shape(0), values);
  const AxisView view(result.shape(), axis);
  const size_t size = size_of(values.dtype());
  const Ints indices = to_ints(c.input(0));
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const int64_t hot = indices[i] < 0 ? indices[i] + view.extent : indices[i];
    if (hot < 0 || hot >= view.extent) continue;
    const int64_t offset = view.offset(i / view.inner, hot, i % view.inner);
    copy_bytes(result.bytes() + offset * size, values.bytes() + size, size);
  }
  c.set(0, result);
}

}  // namespace octavo::ops

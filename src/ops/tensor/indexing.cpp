#include "ops/tensor/indexing.h"

#include "base/dtype.h"
#include "base/error.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

int64_t checked_index(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent) {
    fail("index {} is out of range for a dimension of {}", index, extent);
  }
  return index < 0 ? index + extent : index;
}

// The slices of a tensor that some indices address. They have equal lengths, and are given by the
// offsets of their first elements.
struct Slices {
  Ints offsets;
  int64_t length = 1;
};

Slices element_slices(const Shape& shape, const Tensor& indices, int64_t axis) {
  const int64_t along = normalize_axis(axis, std::ssize(shape));
  const Ints strides = strides_of(shape);
  Slices slices{to_ints(indices)};
  Ints index(shape.size(), 0);
  for (int64_t& entry : slices.offsets) {
    int64_t offset = checked_index(entry, shape[along]) * strides[along];
    for (int64_t a = 0; a < std::ssize(shape); ++a)
      offset += a == along ? 0 : index[a] * strides[a];
    entry = offset;
    next_index(index, indices.shape());
  }
  return slices;
}

Slices tuple_slices(const Shape& shape, const Tensor& indices, int64_t batch_dims) {
  const int64_t rank = std::ssize(shape);
  const int64_t depth = indices.shape().back();
  const int64_t per_batch = element_count(indices.shape(), batch_dims, indices.rank() - 1);
  const Ints tuples = to_ints(indices);
  Slices slices{Ints(element_count(indices.shape(), 0, indices.rank() - 1)),
                element_count(shape, batch_dims + depth, rank)};
  for (int64_t i = 0; i < std::ssize(slices.offsets); ++i) {
    int64_t offset = i / per_batch;
    for (int64_t d = 0; d < depth; ++d) {
      const int64_t extent = shape[batch_dims + d];
      offset = offset * extent + checked_index(tuples[i * depth + d], extent);
    }
    slices.offsets[i] = offset * slices.length;
  }
  return slices;
}

void gather(RunContext& c, const Slices& slices) {
  Tensor result(c.output_dtype(0), c.output_shape(0));
  const size_t size = size_of(result.dtype());
  const size_t bytes = slices.length * size;
  const std::byte* from = c.input(0).bytes();
  for (size_t i = 0; i < slices.offsets.size(); ++i) {
    copy_bytes(result.bytes() + i * bytes, from + slices.offsets[i] * size, bytes);
  }
  c.set(0, result);
}

template <class T>
T reduce_pair(std::string_view reduction, T a, T b) {
  if (reduction == "max") return max_or_nan(a, b);
  if (reduction == "min") return min_or_nan(a, b);
  if constexpr (std::is_integral_v<T>) {
    return reduction == "mul" ? wrapping_mul(a, b) : wrapping_add(a, b);
  } else {
    return reduction == "mul" ? a * b : a + b;
  }
}

template <class T>
void scatter_reducing(RunContext& c, const Slices& slices, std::string_view reduction) {
  Tensor result = cast(c.input(0), dtype_of<T>()).clone();
  const Tensor updates = cast(c.input(2), dtype_of<T>());
  const std::span<T> values = result.values<T>();
  Ints counts(reduction == "mean" ? values.size() : 0, 1);
  const T* update = updates.values<T>().data();
  for (const int64_t offset : slices.offsets) {
    for (int64_t at = offset; at < offset + slices.length; ++at) {
      values[at] = reduce_pair(reduction, values[at], *update++);
      if (!counts.empty()) ++counts[at];
    }
  }
  for (size_t i = 0; i < counts.size(); ++i) {
    const auto count = static_cast<T>(counts[i]);
    const T total = values[i];
    values[i] = total / count;
    // The mean of integers rounds down.
    if (std::is_integral_v<T> && values[i] * count > total) --values[i];
  }
  c.set(0, cast(result, c.output_dtype(0)));
}

void scatter(RunContext& c, const Slices& slices, std::string_view reduction) {
  const DType dtype = c.output_dtype(0);
  if (reduction != "none") {
    if (is_float(dtype)) return scatter_reducing<double>(c, slices, reduction);
    if (dtype == DType::kUInt64) return scatter_reducing<uint64_t>(c, slices, reduction);
    return scatter_reducing<int64_t>(c, slices, reduction);
  }
  Tensor result = c.input(0).clone();
  const size_t size = size_of(dtype);
  const size_t bytes = slices.length * size;
  const std::byte* from = c.input(2).bytes();
  for (size_t i = 0; i < slices.offsets.size(); ++i) {
    copy_bytes(result.bytes() + slices.offsets[i] * size, from + i * bytes, bytes);
  }
  c.set(0, result);
}

void check_element_indices(const InferContext& c, int64_t axis) {
  expect_kind(c, 1, Kinds::kIntegers);
  const TensorType& x = c.type(0);
  const TensorType& indices = c.type(1);
  if (!x.has_rank()) return;
  expect_rank(c, 1, x.rank(), x.rank());
  const int64_t along = normalize_axis(axis, x.rank());
  for (int64_t a = 0; a < x.rank(); ++a) {
    if (a != along && conflict(indices.dim(a), x.dim(a)) &&
        indices.dim(a).value() > x.dim(a).value()) {
      fail("indices {} reach past the data {} on axis {}", to_string(indices), to_string(x), a);
    }
  }
}

// The dimensions of what tuples of indices address, if they are known.
std::optional<Dims> addressed_dims(const InferContext& c, int64_t batch_dims) {
  expect_kind(c, 1, Kinds::kIntegers);
  expect_rank(c, 1, 1, kAnyRank);
  const TensorType& x = c.type(0);
  const TensorType& indices = c.type(1);
  if (!x.has_rank() || !indices.dim(-1).known()) return std::nullopt;
  const int64_t depth = indices.dim(-1).value();
  if (batch_dims < 0 || batch_dims >= indices.rank() || depth > x.rank() - batch_dims) {
    fail("indices {} with {} batch axes do not fit the data {}", to_string(indices), batch_dims,
         to_string(x));
  }
  Dims dims(indices.dims->begin(), indices.dims->end() - 1);
  for (int64_t a = 0; a < batch_dims; ++a) dims[a] = merge(dims[a], x.dim(a), "the batch axes");
  dims.insert(dims.end(), x.dims->begin() + batch_dims + depth, x.dims->end());
  return dims;
}

void infer_scatter(InferContext& c, const std::optional<Dims>& updated,
                   std::string_view reduction) {
  choice_of("reduction", reduction, {"none", "add", "mul", "max", "min", "mean"});
  expect_same_dtype(c, 2, 0);
  if (updated) {
    expect_rank(c, 2, std::ssize(*updated), std::ssize(*updated));
    for (int64_t a = 0; a < std::ssize(*updated); ++a) {
      merge(c.type(2).dim(a), (*updated)[a], "the dimensions of the updates and of their places");
    }
  }
  c.set(0, c.type(0));
}

Ints nonzero_offsets(const Tensor& tensor) {
  const Tensor flags = cast(tensor, DType::kBool);
  Ints offsets;
  for (int64_t i = 0; i < flags.size(); ++i) {
    if (flags.bytes()[i] != std::byte{0}) offsets.push_back(i);
  }
  return offsets;
}

}  // namespace

void Gather::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  expect_kind(c, 1, Kinds::kIntegers);
  const TensorType& x = c.type(0);
  if (!x.has_rank() || !c.type(1).has_rank()) return c.set(0, {x.dtype, std::nullopt});
  Dims dims = *x.dims;
  const auto place = dims.erase(dims.begin() + normalize_axis(axis, x.rank()));
  dims.insert(place, c.type(1).dims->begin(), c.type(1).dims->end());
  c.set(0, {x.dtype, std::move(dims)});

  const std::optional<Dims> elements = c.elements(0);
  if (!elements || c.constant(1) == nullptr || c.type(1).rank() > 1) return;
  Dims taken;
  for (const int64_t index : to_ints(*c.constant(1))) {
    taken.push_back((*elements)[checked_index(index, std::ssize(*elements))]);
  }
  c.set_elements(0, std::move(taken));
}

void Gather::run(RunContext& c) const {
  const int64_t extent = AxisView(c.input(0).shape(), axis).extent;
  Ints positions = to_ints(c.input(1));
  for (int64_t& position : positions) position = checked_index(position, extent);
  c.set(0, take(c.input(0), axis, positions).reshaped(c.output_shape(0)));
}

void GatherElements::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  check_element_indices(c, axis);
  c.set(0, {c.type(0).dtype, c.type(1).dims});
}
void GatherElements::run(RunContext& c) const {
  gather(c, element_slices(c.input(0).shape(), c.input(1), axis));
}

void GatherND::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  c.set(0, {c.type(0).dtype, addressed_dims(c, batch_dims)});
}
void GatherND::run(RunContext& c) const {
  gather(c, tuple_slices(c.input(0).shape(), c.input(1), batch_dims));
}

void ScatterElements::infer(InferContext& c) const {
  c.expect_inputs(3, 3);
  check_element_indices(c, axis);
  infer_scatter(c, c.type(1).dims, reduction);
}
void ScatterElements::run(RunContext& c) const {
  scatter(c, element_slices(c.input(0).shape(), c.input(1), axis), reduction);
}

void ScatterND::infer(InferContext& c) const {
  c.expect_inputs(3, 3);
  infer_scatter(c, addressed_dims(c, 0), reduction);
}
void ScatterND::run(RunContext& c) const {
  scatter(c, tuple_slices(c.input(0).shape(), c.input(1), 0), reduction);
}

void Compress::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  expect_kind(c, 1, Kinds::kBools);
  expect_rank(c, 1, 1, 1);
  std::optional<Dims> dims = axis ? c.type(0).dims : Dims(1);
  if (dims) {
    Dim& kept = (*dims)[normalize_axis(axis.value_or(0), std::ssize(*dims))];
    kept = c.constant(1) != nullptr ? Dim(std::ssize(nonzero_offsets(*c.constant(1)))) : Dim();
  }
  c.set(0, {c.type(0).dtype, dims});
}

void Compress::run(RunContext& c) const {
  const Tensor x = axis ? c.input(0) : c.input(0).reshaped({c.input(0).size()});
  const Ints positions = nonzero_offsets(c.input(1));
  if (!positions.empty())
    checked_index(positions.back(), AxisView(x.shape(), axis.value_or(0)).extent);
  c.set(0, take(x, axis.value_or(0), positions));
}

void NonZero::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  c.set(0, {DType::kInt64, Dims{c.type(0).has_rank() ? Dim(c.type(0).rank()) : Dim(), Dim()}});
}

void NonZero::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  const Ints offsets = nonzero_offsets(x);
  const Ints strides = strides_of(x.shape());
  Ints indices;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    for (const int64_t offset : offsets)
      indices.push_back(offset / strides[axis] % x.shape()[axis]);
  }
  c.set(0, Tensor::of({x.rank(), std::ssize(offsets)}, indices));
}

}  // namespace octavo::ops

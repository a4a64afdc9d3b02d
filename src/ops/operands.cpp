#include "ops/operands.h"

#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace octavo::ops {

void expect_kind(const InferContext& c, size_t input, Kinds kinds) {
  if (!c.has(input) || kinds == Kinds::kAny) return;
  const DType dtype = c.type(input).dtype;
  // Both in the order of Kinds.
  const std::array fits = {is_float(dtype), is_integer(dtype), dtype == DType::kBool,
                           dtype != DType::kBool};
  constexpr std::array kNames = {"floats", "integers", "bools", "numbers"};
  const auto kind = static_cast<size_t>(kinds);
  if (!fits[kind]) fail("input {} is {}, but must hold {}", input, name_of(dtype), kNames[kind]);
}

void expect_same_dtype(const InferContext& c, size_t input, size_t other) {
  if (!c.has(input) || c.type(input).dtype == c.type(other).dtype) return;
  fail("input {} is {}, but input {} is {}; they must have one type", input,
       name_of(c.type(input).dtype), other, name_of(c.type(other).dtype));
}

void expect_one_element(const InferContext& c, size_t input) {
  if (!c.has(input) || !c.type(input).has_rank()) return;
  if (std::ranges::any_of(*c.type(input).dims, [](Dim dim) { return conflict(dim, 1); })) {
    fail("input {} is {}, but must be a single value", input, to_string(c.type(input)));
  }
}

void expect_rank(const InferContext& c, size_t input, int64_t min, int64_t max) {
  if (!c.has(input) || !c.type(input).has_rank()) return;
  const TensorType& type = c.type(input);
  if (type.rank() >= min && type.rank() <= max) return;
  const bool low = type.rank() < min;
  const char* bound = low ? "at least " : "at most ";
  fail("input {} is {}, but its rank must be {}{}", input, to_string(type), min == max ? "" : bound,
       low ? min : max);
}

std::optional<Dims> integer_list(const InferContext& c, size_t input) {
  expect_kind(c, input, Kinds::kIntegers);
  expect_rank(c, input, 0, 1);
  // The longest list that any operator takes is that of a Split.
  if (c.has(input) && c.type(input).is_static() && c.type(input).rank() == 1 &&
      c.type(input).dim(0).value() > limits::kNodeOutputs.max) {
    fail("input {} is {}, which is too long for a list of axes or extents", input,
         to_string(c.type(input)));
  }
  if (const std::optional<Ints> numbers = c.ints(input)) return to_dims(*numbers);
  return c.elements(input);
}

std::optional<Ints> known_list(const InferContext& c, size_t input) {
  const std::optional<Dims> list = integer_list(c, input);
  return list ? to_numbers(*list) : std::nullopt;
}

Ints ints_or_empty(const RunContext& c, size_t input) {
  return c.has(input) ? to_ints(c.input(input)) : Ints();
}

Ints normalize_axes(Ints axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = normalize_axis(axis, rank);
    if (seen[axis]) fail("axis {} is listed twice", axis);
    seen[axis] = true;
  }
  return axes;
}

std::vector<bool> axis_mask(const Ints& axes, int64_t rank) {
  std::vector<bool> mask(rank);
  for (const int64_t axis : normalize_axes(axes, rank)) mask[axis] = true;
  return mask;
}

void pass_elements(InferContext& c) {
  if (std::optional<Dims> elements = c.elements(0)) c.set_elements(0, std::move(*elements));
}

AxisView::AxisView(const Shape& shape, int64_t axis) {
  const int64_t at = normalize_axis(axis, std::ssize(shape));
  outer = element_count(shape, 0, at);
  extent = shape[at];
  inner = element_count(shape, at + 1, std::ssize(shape));
}

int choice_of(std::string_view attribute, std::string_view value,
              std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, value);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  unsupported("{} '{}' is not supported; use one of: {}", attribute, value,
              join({choices.begin(), choices.end()}, ", "));
}

const TensorType& float_input(const InferContext& c, size_t input) {
  expect_kind(c, input, Kinds::kFloats);
  return c.type(input);
}

Dims dims_of_rank(const InferContext& c, size_t input, std::string_view what, int64_t rank) {
  const TensorType& type = c.type(input);
  if (!type.has_rank()) return Dims(rank);
  if (type.rank() != rank) {
    fail("{} must have rank {}, but the shape is {}", what, rank, to_string(*type.dims));
  }
  return *type.dims;
}

void expect_dims(const InferContext& c, size_t input, std::string_view what, const Dims& dims) {
  if (!c.has(input) || !c.type(input).has_rank()) return;
  const Dims& found = *c.type(input).dims;
  if (!std::ranges::equal(found, dims, [](Dim a, Dim b) { return !conflict(a, b); })) {
    fail("{} must have shape {}, not {}", what, to_string(dims), to_string(found));
  }
}

void expect_broadcasts_to(const std::optional<Dims>& dims, std::string_view what,
                          const Dims& target) {
  const auto fits = [](Dim dim, Dim wanted) { return dim == 1 || !conflict(dim, wanted); };
  if (dims && (dims->size() > target.size() ||
               !std::equal(dims->rbegin(), dims->rend(), target.rbegin(), fits))) {
    fail("{} has shape {}, which cannot be broadcast to {}", what, to_string(*dims),
         to_string(target));
  }
}

void expect_bytes(const InferContext& c) {
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (c.has(i) && c.type(i).dtype != DType::kInt8 && c.type(i).dtype != DType::kUInt8) {
      fail("input {} is {}, but must be int8 or uint8", i, name_of(c.type(i).dtype));
    }
  }
}

void expect_spatial(const TensorType& type) {
  if (type.has_rank() && type.rank() < 3) {
    fail("the input is {}, but must have a batch, channels and spatial axes", to_string(type));
  }
}

Dims with_leading(Dim batch, Dim channels, Dims extents) {
  extents.insert(extents.begin(), {batch, channels});
  return extents;
}

}  // namespace octavo::ops

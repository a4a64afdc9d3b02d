// Helpers with which an operator's infer() and run() check and read its inputs.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/op_context.h"

namespace octavo::ops {

// Sets of element types. kNumbers is every type but bool.
enum class Kinds : uint8_t { kFloats, kIntegers, kBools, kNumbers, kAny };

// These throw unless the input is as expected, and do nothing if it is left out. `input` and
// `other` are indices among the node's inputs.
void expect_kind(const InferContext& c, size_t input, Kinds kinds);
void expect_same_dtype(const InferContext& c, size_t input, size_t other);
void expect_one_element(const InferContext& c, size_t input);
void expect_rank(const InferContext& c, size_t input, int64_t min, int64_t max);

// These stand for "no upper limit".
constexpr int64_t kAnyRank = INT64_MAX;
constexpr size_t kAnyCount = SIZE_MAX;

// Reads an input that is a list of integers, such as a shape, whose items may be symbolic. Returns
// nothing if the input is omitted, if its length is unknown, or if it is not constant and has more
// items than limits::kAxes allows. Throws if it is not such a list.
std::optional<Dims> integer_list(const InferContext& c, size_t input);

// Like integer_list(), but it also returns nothing unless every item is a number.
std::optional<Ints> known_list(const InferContext& c, size_t input);

// The elements of an input; none if it is left out.
Ints ints_or_empty(const RunContext& c, size_t input);

// Adds `rank` to the negative axes. Throws if an axis is out of range or listed twice.
Ints normalize_axes(Ints axes, int64_t rank);

// For each axis, whether it is listed. It throws as normalize_axes() does.
std::vector<bool> axis_mask(const Ints& axes, int64_t rank);

// Copies the symbolic elements of input 0 (ValueInfo::elements) to output 0.
void pass_elements(InferContext& c);

// A shape flattened to [outer, extent, inner], where `extent` is the size of `axis`, and the other
// two are the products of the sizes before and after it.
struct AxisView {
  AxisView(const Shape& shape, int64_t axis);
  int64_t offset(int64_t o, int64_t position, int64_t i) const {
    return (o * extent + position) * inner + i;
  }

  int64_t outer;
  int64_t extent;
  int64_t inner;
};

// Returns the index of `value` in `choices`. Throws, naming `attribute`, if it is not there.
int choice_of(std::string_view attribute, std::string_view value,
              std::initializer_list<std::string_view> choices);

// The type of an input, which must be of a floating-point type.
const TensorType& float_input(const InferContext& c, size_t input);

// Returns the dimensions of an input, which must have this rank. If its rank is unknown, they are
// all unknown. Here and below, `what` names the input in the error message, as in "the bias".
Dims dims_of_rank(const InferContext& c, size_t input, std::string_view what, int64_t rank);

// Throws unless an input, if it is there, may have these dimensions.
void expect_dims(const InferContext& c, size_t input, std::string_view what, const Dims& dims);

// Throws unless `dims`, if they are known, can be broadcast to `target` without changing it.
void expect_broadcasts_to(const std::optional<Dims>& dims, std::string_view what,
                          const Dims& target);

// Throws unless all the inputs are int8 or uint8.
void expect_bytes(const InferContext& c);

// Throws unless `type` is [batch, channels, spatial...], or has an unknown rank.
void expect_spatial(const TensorType& type);

// The spatial part of [batch, channels, spatial...].
template <class T>
std::vector<T> spatial(const std::vector<T>& dims) {
  return {dims.begin() + 2, dims.end()};
}

// The inverse of spatial(): returns [batch, channels, extents...].
Dims with_leading(Dim batch, Dim channels, Dims extents);

}  // namespace octavo::ops

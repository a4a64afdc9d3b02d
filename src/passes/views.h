// Helpers with which passes add a Reshape or a Transpose in its simplest form.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace octavo::passes {

bool is_identity(const Ints& perm);

// Returns `perm` without the axes of size 1. If this is equal for two transposes of a tensor, they
// give its elements in the same order.
Ints element_order(const Dims& dims, const Ints& perm);

bool moves_only_unit_axes(const Dims& dims, const Ints& perm);

// The axes whose dimension is not known to be 1.
Ints long_axes(const Dims& dims);

// Adds a Transpose of `x`. It merges with a Transpose that produces `x`, folds into a constant, and
// adds nothing for the identity.
ValueId transpose(Builder& builder, ValueId x, const Ints& perm);

// Looks through a Transpose: the value is Transpose(source, perm). If no Transpose makes the value
// for a single reader, `source` is the value itself and `perm` is the identity. A channels-last
// model has such a Transpose between its input's preprocessing and its first layer.
struct Transposed {
  Transposed(const Graph& graph, ValueId id, int64_t rank);
  ValueId source;
  Ints perm;
};

// Returns a constant shape input for a Reshape of `x` to `dims`, in which 0 copies a dimension and
// -1 infers one. ONNX cannot infer a -1 beside a copied dimension of size 0, so the two are
// combined only where the copied dimension is also a dimension of a graph input. Returns nothing if
// no such constant can express `dims`.
std::optional<Ints> constant_target(const Graph& graph, ValueId x, const Dims& dims);

// Reshapes `x` to `dims`. Returns a null id if that would need a shape that is computed at run
// time.
ValueId reshape(Builder& builder, ValueId x, const Dims& dims);

}  // namespace octavo::passes

// ONNX's operators that copy elements in a pattern which does not depend on their values, with its
// attributes. A comment such as (x, axes?) lists the inputs, with ? after an optional one.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// An empty perm reverses the axes.
struct Transpose {
  Ints perm;
  static constexpr Movement kMovement = Movement::kTranspose;
  OCTAVO_OP(Transpose, perm);
};

struct Concat {
  int64_t axis = 0;
  static constexpr Movement kMovement = Movement::kSelect;
  OCTAVO_OP(Concat, axis);
};

// (x, sizes?). Without sizes, equal parts, of which the last may be smaller.
struct Split {
  int64_t axis = 0;
  std::optional<int64_t> num_outputs;
  static constexpr Movement kMovement = Movement::kSelect;
  OCTAVO_OP(Split, axis, num_outputs);
};

// (x, starts, ends, axes?, steps?)
struct Slice {
  static constexpr Movement kMovement = Movement::kSelect;
  OCTAVO_OP(Slice);
};

// (x, pads, value?, axes?)
struct Pad {
  std::string mode = "constant";
  OCTAVO_OP(Pad, mode);
};

// (x, shape)
struct Expand {
  static constexpr Movement kMovement = Movement::kSelect;
  OCTAVO_OP(Expand);
};

// (x, repeats)
struct Tile {
  static constexpr Movement kMovement = Movement::kSelect;
  OCTAVO_OP(Tile);
};

struct DepthToSpace {
  int64_t blocksize = 1;
  std::string mode = "DCR";
  static constexpr Movement kMovement = Movement::kSelect;
  OCTAVO_OP(DepthToSpace, blocksize, mode);
};

struct SpaceToDepth {
  int64_t blocksize = 1;
  std::string mode = "DCR";
  static constexpr Movement kMovement = Movement::kSelect;
  OCTAVO_OP(SpaceToDepth, blocksize, mode);
};

// (x, k?)
struct Trilu {
  bool upper = true;
  OCTAVO_OP(Trilu, upper);
};

// (x, lengths)
struct ReverseSequence {
  int64_t batch_axis = 1;
  int64_t time_axis = 0;
  OCTAVO_OP(ReverseSequence, batch_axis, time_axis);
};

// Returns the permutation for an input of this rank, with the default written out.
Ints permutation_of(const Transpose& op, int64_t rank);

// What a Slice takes along one axis: `count` elements from `start`, `step` apart.
struct SliceAxis {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
};

// One entry for each axis of `shape`. Empty `axes` and `steps` mean the defaults.
std::vector<SliceAxis> resolve_slice(const Shape& shape, const Ints& starts, const Ints& ends,
                                     const Ints& axes, const Ints& steps);

}  // namespace octavo::ops

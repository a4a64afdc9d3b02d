// Describes a node as y = scale * x + shift, with constants that vary along at most one axis. The
// folding passes use this to merge batch normalization, Add and Mul into layers.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace octavo::passes {

struct Affine {
  // scales() is true if any scale differs from 1 by over 2^-24, and shifts() if any shift is not 0.
  bool scales() const;
  bool shifts() const;

  // Whether it is the same everywhere, or varies only along `axis` of a tensor of `rank`.
  bool fits_axis(int64_t axis, int64_t rank) const { return !back || *back == rank - axis; }

  double scale_at(int64_t channel) const { return scale[scale.size() == 1 ? 0 : channel]; }
  double shift_at(int64_t channel) const { return shift[shift.size() == 1 ? 0 : channel]; }

  ValueId x;
  std::optional<int64_t> back;      // The channel axis, if any, from the end: 1 is the last.
  std::vector<double> scale = {1};  // One for all channels, or one for each.
  std::vector<double> shift = {0};
};

// Recognizes batch normalization, and Add, Sub, Mul or Div whose second input is a constant, in
// float32 or float64. It rejects scales and shifts of magnitude 1e12 or more, such as those of
// attention masks, since merging them could overflow.
std::optional<Affine> affine_of(const Graph& graph, const Node& node);

// Returns outer(inner(x)), or nothing if their axes differ or a scale or shift would reach 1e12.
std::optional<Affine> compose(const Affine& outer, const Affine& inner);

// A tensor that broadcasts `values` along the axis that is `back` from the end.
Tensor along_axis(const std::vector<double>& values, int64_t back, DType dtype);

}  // namespace octavo::passes

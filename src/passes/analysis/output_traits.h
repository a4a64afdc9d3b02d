// What a graph's last operators say about the meaning of its outputs. The comparison of two models
// (eval/comparator.h) judges each output by these traits.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace octavo {

struct OutputTraits {
  enum class Kind : uint8_t {
    kUnknown,      // There is no graph to ask, so the element type decides.
    kValues,       // Magnitudes.
    kClassScores,  // The result of a softmax along `class_axis`.
    kClasses,      // Class numbers or truth values, which are equal or not.
    kRanking,      // The indices of a TopK, which form a set along the last axis.
  };

  std::string name;
  Kind kind = Kind::kUnknown;
  int64_t class_axis = -1;

  // The axes whose size the graph leaves open, such as a batch or a sequence.
  Ints dynamic_axes;

  // For each axis along which a Concat joins the output: the index at which each part ends.
  std::map<int64_t, Ints> concat_ends;

  // Whether it ends in an activation or a normalization, and so holds one quantity.
  bool is_activation = false;

  // The number of output channels of the last layer with weights, or 0 if there is none.
  int64_t layer_channels = 0;
};

// One for each output of a graph that optimize() has seen.
std::vector<OutputTraits> output_traits(const Graph& graph);

}  // namespace octavo

// Infers what each output of a model means (values, class scores, class numbers) from the graph's
// last operators. The comparison of two models (eval/comparison) judges each output accordingly.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace octavo {

struct OutputTraits {
  enum class Kind : uint8_t {
    kUnknown,      // No graph was analysed. The comparison then goes by the element type.
    kValues,       // Floats, or integers that are not classes. They are compared by their error.
    kClassScores,  // The result of a softmax or a log-softmax along `class_axis`.
    kClasses,      // Class numbers or truth values, which are equal or not.
    kRanking,      // The indices of a TopK, which are taken as a set along `class_axis`.
  };

  std::string name;
  Kind kind = Kind::kUnknown;

  // The non-negative axis of the classes, for kClassScores and kRanking; else -1. It is also -1 for
  // a ranking whose TopK axis cannot be traced to the output, and then means the last axis.
  int64_t class_axis = -1;

  // The axes whose size the graph leaves open, such as a batch or a sequence.
  Ints dynamic_axes;

  // For each axis along which a Concat joins the output: the index at which each part ends.
  std::map<int64_t, Ints> concat_ends;

  // Whether it ends in a normalization or a unary function (Relu, Exp...), so that its channels are
  // on a like scale. Pools, means, resizes, reshapes, transposes, casts and quantizers may follow.
  bool is_activation = false;

  // The output channels of the last Conv, ConvTranspose or MatMul, or 0 if that is not known.
  int64_t layer_channels = 0;
};

// Returns the traits of each output of an optimized graph.
std::vector<OutputTraits> output_traits(const Graph& graph);

}  // namespace octavo

// The layers that can be quantized, in one form whatever their operator.
#pragma once

#include <map>
#include <vector>

#include "ir/graph.h"
#include "ops/nn/window.h"
#include "quant/quantize_graph.h"

namespace octavo {

// A Conv, a ConvTranspose, or a MatMul with the Add of its bias, whose weights are constant.
//
// Its weights as a matrix have a row for each scale, and run along a row over taps and then input
// channels, which is the order in which integer kernels pair them. A transposed convolution's
// groups share their scales, so each of its rows holds one such stretch for every group.
struct WeightedLayer {
  const Node* node = nullptr;
  const Node* bias_add = nullptr;
  ValueId bias;
  int64_t groups = 1;
  int64_t inputs = 0;   // Channels of one group.
  int64_t outputs = 0;  // Likewise.
  Ints kernel;          // Empty for a MatMul.
  bool transposed = false;

  ValueId input() const { return node->inputs[0]; }
  ValueId weights() const { return node->inputs[1]; }
  ValueId output() const { return (bias_add != nullptr ? bias_add : node)->output(); }
  bool dense() const { return kernel.empty(); }
  int64_t map_rank() const { return dense() ? 0 : std::ssize(kernel) + 2; }
  int64_t taps() const { return element_count(kernel); }
  int64_t depth() const { return taps() * inputs; }
  int64_t channels() const { return groups * outputs; }
  int64_t rows() const { return transposed ? outputs : channels(); }
  int64_t scale_axis() const { return dense() || transposed ? 1 : 0; }

  // Where an output channel's depth() weights start in the matrix.
  int64_t stretch_of(int64_t channel) const {
    return (transposed ? channel % outputs * groups + channel / outputs : channel) * depth();
  }

  // Between the operator's own layout and the matrix, for elements of any type.
  Tensor to_matrix(const Tensor& stored) const;
  Tensor from_matrix(const Tensor& matrix) const;

  // The spatial axes for an input of this shape, with channels last.
  std::vector<ops::WindowAxis> axes(const Shape& input) const;
  int64_t multiplications(const Shape& input) const;
};

using MeasuredShapes = std::map<ValueId, Shape>;

// From the shapes that were measured or that the graph knows; any other dimension counts as 1.
int64_t estimate_multiplications(const Graph& graph, const Node& node,
                                 const MeasuredShapes& measured = {});

struct LayerSurvey {
  std::vector<WeightedLayer> layers;             // In the graph's order.
  std::vector<LayerDecision> others;             // Those that stay as they are.
  std::vector<const Node*> other_nodes;          // For each of `others`.
  std::vector<const Node*> activation_products;  // MatMul nodes without weights.
};

// Of the graph itself, not of its bodies.
LayerSurvey survey_layers(const Graph& graph);

}  // namespace octavo

// Finds the layers that can be quantized, and describes them in one form, whatever their operator.
#pragma once

#include "ops/nn/window.h"
#include "quant/network/quantized_graph.h"

namespace octavo {

// A Conv, a ConvTranspose, or a MatMul with the Add of its bias, whose weights are constant.
//
// Its weights form a matrix with a row for each scale: [output channels, taps * inputs], where a
// tap is a position in the filter. The integer kernels pair them in that order. A transposed
// convolution's groups share their scales, so its matrix is [outputs, groups * taps * inputs].
struct WeightedLayer {
  const Node* node = nullptr;
  const Node* bias_add = nullptr;  // The Add of a MatMul's bias, if it has one.
  ValueId bias;                    // Null if there is none.
  int64_t groups = 1;
  int64_t inputs = 0;   // The input channels of one group.
  int64_t outputs = 0;  // The output channels of one group.
  Ints kernel;          // The filter's spatial shape. It is empty for a MatMul.
  bool transposed = false;
  // Whether so many layers read these weights that an int8 copy for each would be no smaller than
  // the floats. They then share their integers too, so nothing may rescale or refit them.
  bool is_tied = false;

  ValueId input() const { return node->inputs[0]; }
  ValueId weights() const { return node->inputs[1]; }
  ValueId output() const { return (bias_add != nullptr ? bias_add : node)->output(); }
  bool dense() const { return kernel.empty(); }
  // The rank of a convolution's input, its "feature map"; 0 for a dense layer.
  int64_t map_rank() const { return dense() ? 0 : std::ssize(kernel) + 2; }
  int64_t taps() const { return element_count(kernel); }
  int64_t depth() const { return taps() * inputs; }  // The weights of one output channel.
  int64_t channels() const { return groups * outputs; }
  int64_t rows() const { return transposed ? outputs : channels(); }
  int64_t scale_axis() const { return dense() || transposed ? 1 : 0; }  // Of the stored weights.

  // Where an output channel's depth() weights start in the matrix.
  int64_t channel_offset(int64_t channel) const {
    return (transposed ? channel % outputs * groups + channel / outputs : channel) * depth();
  }

  // These convert between the operator's own layout and the matrix, for elements of any type.
  Tensor to_matrix(const Tensor& stored) const;
  Tensor from_matrix(const Tensor& matrix) const;

  // `input` is the input's shape with channels last. axes() gives the window on each spatial axis.
  std::vector<ops::WindowAxis> axes(const Shape& input) const;
  int64_t multiplications(const Shape& input) const;
};

using MeasuredShapes = std::map<ValueId, Shape>;  // The shapes of some values on one sample.

// Returns a node's entry for the report. It counts the multiplications from the measured shapes, or
// else from those that the graph knows. An unknown dimension counts as 1.
LayerDecision describe_layer(const Graph& graph, const Node& node, std::string float_reason,
                             quant::Precision precision = quant::Precision::kFloat32,
                             const MeasuredShapes& measured = {});

struct LayerSurvey {
  std::vector<WeightedLayer> layers;             // In the graph's order.
  std::vector<LayerDecision> others;             // Layers that are quantized already, or cannot be.
  std::vector<const Node*> other_nodes;          // The node of each of `others`.
  std::vector<const Node*> activation_products;  // MatMul nodes without weights.
};

// Lists the layers of the graph itself, but not those in the bodies of If, Loop and Scan.
LayerSurvey survey_layers(const Graph& graph);

// Throws if some layers are quantized already, and none is left to quantize.
void refuse_if_quantized(const LayerSurvey& survey);

}  // namespace octavo

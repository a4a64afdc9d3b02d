#include "formats/common/ops/nhwc_ops.h"

#include <algorithm>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/source_graph.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::nhwc {
namespace {

// The DequantizeLinear that gives `weights` from stored integers, if there is one.
const Node* dequantizer_of(const Graph& graph, ValueId weights) {
  const Node* node = graph.produced_by<ops::DequantizeLinear>(weights);
  const bool plain = node != nullptr && node->op.as<ops::DequantizeLinear>()->block_size == 0;
  return plain && graph.constant(node->input(0)) != nullptr ? node : nullptr;
}

// Returns the axis of a per-channel DequantizeLinear, or nullopt for a per-tensor one.
std::optional<int64_t> scaled_axis(const Graph& graph, const Node& dequantizer) {
  const TensorType& scale = graph.type(dequantizer.input(1));
  if (scale.rank() == 0 || scale.dim(0) == 1) return std::nullopt;
  return normalize_axis(dequantizer.op.as<ops::DequantizeLinear>()->axis,
                        graph.type(dequantizer.output()).rank());
}

Shape weights_shape(const Builder& b, ValueId weights) {
  Shape shape = b.type(weights).shape();
  if (shape.size() < 3 || std::ranges::count(shape, 0) > 0) {
    fail("its weights are {}", to_string(shape));
  }
  return shape;
}

// ONNX Runtime refuses automatic padding with a dilation. With strides of 1, the only ones that
// TensorFlow allows there, the padding does not depend on the input `x`; TFLite allows others.
void spell_out_dilated_padding(ops::Window& window, const TensorType& x) {
  const auto above_one = [](int64_t value) { return value > 1; };
  if (window.auto_pad != "SAME_UPPER" || std::ranges::none_of(window.dilations, above_one)) return;
  std::optional<Ints> extents = window.kernel_shape;
  if (std::ranges::any_of(window.strides, above_one)) {
    extents = x.has_rank() ? to_numbers({x.dims->begin() + 2, x.dims->end()}) : std::nullopt;
  }
  if (!extents) return;
  const std::vector<ops::WindowAxis> axes = ops::resolve(window, *extents, window.kernel_shape);
  window.auto_pad = "NOTSET";
  for (const ops::WindowAxis& axis : axes) window.pads.push_back(axis.pad_begin);
  for (const ops::WindowAxis& axis : axes) window.pads.push_back(axis.pad_end);
}

// Returns the spatial extents of an NHWC `shape`, if they are known.
std::optional<Ints> spatial_numbers(const Graph& graph, ValueId shape, const Shape& weights) {
  const size_t rank = weights.size();
  const Value& value = graph.value(shape);
  const std::optional<Dims> dims =
      value.constant ? std::optional(to_dims(to_ints(value.constant))) : value.elements;
  if (!dims) return std::nullopt;
  if (dims->size() != rank) fail("the output shape {} must have {} axes", to_string(*dims), rank);
  if (conflict(dims->back(), weights[1])) {
    unsupported("its output has {} channels and its weights {}; groups are not supported",
                dims->back().value(), weights[1]);
  }
  return to_numbers({dims->begin() + 1, dims->end() - 1});
}

// Cuts a transposed convolution's unpadded output `y`, which has `spare` extra elements at the end
// of each spatial axis, to a size that is known only when the model runs.
ValueId crop_transposed(Builder& b, ValueId y, ValueId output_shape, const ops::Window& window,
                        const Ints& spare) {
  const int64_t count = std::ssize(spare);
  const ValueId size = b.add(ops::Slice{}, {output_shape, b.ints({1}), b.ints({-1})});
  Ints stated = window.pads;
  stated.resize(count);
  ValueId begin = b.ints(stated);
  if (window.auto_pad == "SAME_UPPER") {
    const ValueId full = b.add(ops::Sub{}, {b.add(ops::ShapeOf{.start = 2}, {y}), b.ints(spare)});
    const ValueId excess = b.add(ops::Max{}, {b.add(ops::Sub{}, {full, size}), b.ints({0})});
    begin = b.add(ops::Div{}, {excess, b.ints({2})});
  }
  return b.add(ops::Slice{}, {y, begin, b.add(ops::Add{}, {begin, size}),
                              b.ints(arrays::axis_range(2, count + 2))});
}

bool is_image_operator(const Node* node) {
  return node != nullptr &&
         node->op.is<ops::Conv, ops::ConvTranspose, ops::MaxPool, ops::AveragePool, ops::LpPool,
                     ops::Resize, ops::LRN, ops::DepthToSpace, ops::SpaceToDepth>();
}

bool transposes_by(const Node& node, const Ints& perm) {
  const auto* transpose = node.op.as<ops::Transpose>();
  return transpose != nullptr && transpose->perm == perm;
}

bool keeps_axes(const Node& node) {
  return is_elementwise(node.op) || node.op.is<ops::Pad, ops::Concat, ops::Softmax>();
}

bool may_be_image(const TensorType& type) { return !type.has_rank() || type.rank() == 4; }

// Returns, for each value, whether a later image operator reads it as NHWC.
std::vector<bool> taken_as_images(const Graph& graph) {
  std::vector<bool> images(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (is_image_operator(&*node)) {
      for (const ValueId input : node->inputs) {
        const Node* move = graph.producer(input);
        if (move != nullptr && transposes_by(*move, to_channels_first(4))) {
          images[move->input(0).index] = true;
        }
      }
    } else if (images[node->output().index] && keeps_axes(*node)) {
      for (const ValueId input : node->inputs) {
        if (input && may_be_image(graph.type(input))) images[input.index] = true;
      }
    }
  }
  return images;
}

// Returns, for each value, whether an earlier image operator wrote it as NHWC.
std::vector<bool> given_as_images(const Graph& graph) {
  std::vector<bool> images(graph.value_count());
  const auto is_image = [&](ValueId id) { return id && images[id.index]; };
  for (const Node& node : graph.nodes()) {
    if (!may_be_image(graph.type(node.output()))) continue;
    images[node.output().index] = keeps_axes(node)
                                      ? std::ranges::any_of(node.inputs, is_image)
                                      : transposes_by(node, to_channels_last(4)) &&
                                            is_image_operator(graph.producer(node.input(0)));
  }
  return images;
}

}  // namespace

bool is_elementwise(const Op& op) {
  static const std::set<std::string_view> kNames = {
      "Abs", "Add",       "Cast",      "Clip", "DequantizeLinear", "Div", "Elu",
      "Exp", "HardSwish", "LeakyRelu", "Max",  "QuantizeLinear",   "Min", "Mul",
      "Neg", "PRelu",     "Relu",      "Selu", "Sigmoid",          "Sub", "Tanh"};
  return kNames.contains(op.name());
}

ValueId to_first(Builder& b, ValueId x, int64_t rank) {
  if (rank < 2) fail("an input of {} axes has no channels", rank);
  return b.add(ops::Transpose{.perm = to_channels_first(rank)}, {x});
}

ValueId to_last(Builder& b, ValueId x, int64_t rank) {
  return b.add(ops::Transpose{.perm = to_channels_last(rank)}, {x});
}

ops::Window window(bool same, Ints strides, Ints dilations, Ints kernel) {
  return {.auto_pad = same ? "SAME_UPPER" : "NOTSET",
          .kernel_shape = std::move(kernel),
          .strides = std::move(strides),
          .dilations = std::move(dilations)};
}

ValueId transpose_weights(Builder& b, ValueId weights, const Ints& perm) {
  const Node* node = dequantizer_of(b.graph(), weights);
  const ValueId moved = b.add(ops::Transpose{.perm = perm}, {node ? node->input(0) : weights});
  if (node == nullptr) return moved;
  const std::optional<int64_t> axis = scaled_axis(b.graph(), *node);
  const Ints full = ops::permutation_of({.perm = perm}, b.type(moved).rank());
  return b.add(ops::DequantizeLinear{.axis = axis ? inverse_permutation(full)[*axis] : 0},
               {moved, node->input(1), node->input(2)});
}

ValueId depthwise_weights(Builder& b, ValueId weights, bool leading_one) {
  const Shape shape = weights_shape(b, weights);
  if (shape.size() != 4 || (leading_one && shape[0] != 1)) {
    fail("{} is not the shape of depthwise weights", to_string(shape));
  }
  if (leading_one) return transpose_weights(b, weights, {3, 0, 1, 2});
  const ValueId moved = transpose_weights(b, weights, {2, 3, 0, 1});
  if (shape[3] == 1) return moved;

  const ValueId merged = b.ints({-1, 1, shape[0], shape[1]});
  const Node* node = dequantizer_of(b.graph(), moved);
  const std::optional<int64_t> axis = node ? scaled_axis(b.graph(), *node) : std::nullopt;
  if (node == nullptr || axis > 1) return arrays::reshape(b, moved, merged);
  const auto for_each_filter = [&](ValueId values) {
    if (!values || !axis) return values;
    values = b.add(ops::Unsqueeze{}, {values, b.ints({1 - *axis})});
    values = b.add(ops::Expand{}, {values, b.ints({shape[2], shape[3]})});
    return arrays::reshape(b, values, b.ints({-1}));
  };
  return b.add(ops::DequantizeLinear{.axis = 0},
               {arrays::reshape(b, node->input(0), merged), for_each_filter(node->input(1)),
                for_each_filter(node->input(2))});
}

ValueId conv(Builder& b, ValueId x, ValueId weights, ValueId bias, ops::Window window,
             int64_t groups) {
  const Shape shape = weights_shape(b, weights);
  const int64_t rank = std::ssize(shape);
  x = to_first(b, x, rank);
  if (const Dim channels = b.type(x).dim(1); channels.known()) {
    groups = std::max<int64_t>(channels.value() / shape[1], 1);
  }
  window.kernel_shape.assign(shape.begin() + 2, shape.end());
  spell_out_dilated_padding(window, b.type(x));
  const ops::Conv op{.window = std::move(window), .group = groups};
  return to_last(b, b.add(op, {x, weights, bias}), rank);
}

ValueId conv_transpose(Builder& b, ValueId x, ValueId weights, ValueId bias, ValueId output_shape,
                       ops::Window window) {
  const Shape shape = weights_shape(b, weights);
  const int64_t rank = std::ssize(shape);
  const int64_t count = rank - 2;
  x = to_first(b, x, rank);
  output_shape = arrays::index_list(b, output_shape);
  window.kernel_shape.assign(shape.begin() + 2, shape.end());
  ops::ConvTranspose op{.window = window};
  op.window.auto_pad = "NOTSET";
  op.window.pads.assign(2 * count, 0);

  const std::optional<Ints> size = spatial_numbers(b.graph(), output_shape, shape);
  if (!size) {
    op.output_padding = window.strides;
    op.output_padding.resize(count, 1);
    for (int64_t& spare : op.output_padding) spare = std::max<int64_t>(spare, 1) - 1;
    const ValueId y = b.add(op, {x, weights, bias});
    return to_last(b, crop_transposed(b, y, output_shape, window, op.output_padding), rank);
  }
  if (std::ranges::min(*size) < 1 || std::ranges::max(*size) > INT32_MAX) {
    fail("its output would be {} in size", to_string(*size));
  }
  const std::vector<ops::WindowAxis> axes = ops::resolve(window, *size, window.kernel_shape);
  for (int64_t i = 0; i < count; ++i) {
    const ops::WindowAxis& axis = axes[i];
    const Dim given = b.type(x).dim(i + 2);
    const int64_t input = given.known() ? given.value() : axis.output;
    if (input > INT32_MAX) fail("its input is {} in size", input);
    const int64_t excess = (input - 1) * axis.stride + axis.span() - axis.pad_begin - axis.input;
    op.window.pads[i] = axis.pad_begin;
    op.window.pads[count + i] = std::max<int64_t>(excess, 0);
    op.output_padding.push_back(std::max<int64_t>(-excess, 0));
  }
  return to_last(b, b.add(op, {x, weights, bias}), rank);
}

ValueId pool(Builder& b, ValueId x, Op op, int64_t rank) {
  return to_last(b, b.add(std::move(op), {to_first(b, x, rank)}), rank);
}

ValueId local_response(Builder& b, ValueId x, int64_t radius, float bias, float alpha, float beta) {
  if (radius < 0 || radius > INT32_MAX) fail("the radius is {}", radius);
  const int64_t size = 2 * radius + 1;
  // LRN divides its alpha by the size.
  const ops::LRN op{
      .alpha = alpha * static_cast<float>(size), .beta = beta, .bias = bias, .size = size};
  return to_last(b, b.add(op, {to_first(b, x)}));
}

ValueId resize(Builder& b, ValueId x, ValueId size, const std::string& mode, bool align_corners,
               bool half_pixel_centers) {
  if (align_corners && half_pixel_centers) {
    fail("align_corners and half_pixel_centers exclude each other");
  }
  ops::Resize op{.axes = {2, 3}, .mode = mode};
  if (!half_pixel_centers) {
    op.coordinate_transformation_mode = align_corners ? "align_corners" : "asymmetric";
  }
  if (mode == "nearest") {
    op.nearest_mode = align_corners || half_pixel_centers ? "round_prefer_ceil" : "floor";
  }
  if (mode == "cubic" && half_pixel_centers) {
    op.cubic_coeff_a = -0.5F;
    op.exclude_outside = true;
  }
  size = arrays::index_list(b, size);
  if (const NearestRule rule{align_corners, half_pixel_centers};
      mode == "nearest" && !picks_same_pixels(b, x, size, op, rule))
    return gather_nearest(b, x, size, rule);
  return to_last(b, b.add(op, {to_first(b, x), {}, {}, size}));
}

ValueId depth_to_space(Builder& b, ValueId x, int64_t block) {
  return to_last(b, b.add(ops::DepthToSpace{.blocksize = block}, {to_first(b, x)}));
}

ValueId space_to_depth(Builder& b, ValueId x, int64_t block) {
  return to_last(b, b.add(ops::SpaceToDepth{.blocksize = block}, {to_first(b, x)}));
}

void mark_layouts(Graph& graph) {
  const std::vector<bool> taken = taken_as_images(graph);
  const std::vector<bool> given = given_as_images(graph);
  edit_ports(graph, [&](Port& port, bool is_input) {
    if ((is_input ? taken : given)[port.value.index]) port.layout = "NHWC";
  });
}

}  // namespace octavo::nhwc

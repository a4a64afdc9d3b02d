// Convolutions, dense layers, pooling, normalisation and resizing.
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/nhwc_ops.h"
#include "formats/tflite/rules/rules.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"

namespace octavo::tflite {
namespace {

// `axes` names the spatial axes as the options do: "hw" or "dhw".
ops::Window window_of(Call& c, std::string_view axes = "hw", Ints kernel = {}) {
  const auto padding = c.options.get<int64_t>("padding");
  if (padding > 1) fail("padding {} is neither SAME nor VALID", padding);
  Ints strides;
  Ints dilations;
  for (const char axis : axes) {
    strides.push_back(c.options.get<int64_t>(fmt::format("stride_{}", axis)));
    const auto dilation = c.options.find<int64_t>(fmt::format("dilation_{}_factor", axis));
    if (dilation) dilations.push_back(*dilation);
  }
  return nhwc::window(static_cast<schema::Padding>(padding) == schema::Padding::SAME, strides,
                      dilations, std::move(kernel));
}

ValueId convolve(Call& c, ValueId weights, const ops::Window& window) {
  return c.activate(nhwc::conv(c.b, c.input(0), weights, c.bias(2, 0, 1), window));
}

// The file's weights are [out, height, width, in].
Results conv_2d(Call& c) {
  return convolve(c, nhwc::transpose_weights(c.b, c.input(1), {0, 3, 1, 2}), window_of(c));
}

// The file's weights are [depth, height, width, in, out].
Results conv_3d(Call& c) {
  return convolve(c, nhwc::transpose_weights(c.b, c.input(1), {4, 3, 0, 1, 2}),
                  window_of(c, "dhw"));
}

Results depthwise_conv_2d(Call& c) {
  c.options.ignore({"depth_multiplier"});  // It follows from the shapes, and TFLite ignores it too.
  const Shape& declared = c.input_info(0).shape;
  const ValueId weights = nhwc::depthwise_weights(c.b, c.input(1), true);
  return c.activate(nhwc::conv(c.b, c.input(0), weights, c.bias(2, 0, 1), window_of(c),
                               declared.empty() ? 1 : declared.back()));
}

// (output shape, weights [out, height, width, in], x, bias?)
Results transpose_conv(Call& c) {
  const ValueId weights = nhwc::transpose_weights(c.b, c.input(1), {3, 0, 1, 2});
  return c.activate(
      nhwc::conv_transpose(c.b, c.input(2), weights, c.bias(3, 2, 1), c.input(0), window_of(c)));
}

// MediaPipe's transposed convolution, whose inputs are (x, weights, bias), with no output shape.
Results transpose_conv_with_bias(Call& c) {
  const ValueId weights = nhwc::transpose_weights(c.b, c.input(1), {3, 0, 1, 2});
  const ops::Window window = window_of(c);
  const Shape kernel = c.b.type(weights).shape();
  Ints margins = {0, 0, 0, kernel.at(1)};
  for (size_t i = 0; i < 2 && window.auto_pad != "SAME_UPPER"; ++i)
    margins[1 + i] = kernel.at(2 + i) - window.strides[i];
  const ValueId strides = c.b.ints({1, window.strides[0], window.strides[1], 0});
  const ValueId scaled = c.b.add(ops::Mul{}, {arrays::shape_of(c.b, c.input(0)), strides});
  return nhwc::conv_transpose(c.b, c.input(0), weights, c.bias(2, 0, 1),
                              c.b.add(ops::Add{}, {scaled, c.b.ints(margins)}), window);
}

// The file's weights are [out, in]. The input is taken as rows of that length, whatever its shape.
Results fully_connected(Call& c) {
  if (c.options.get<int64_t>("weights_format", 0) != 0) {
    unsupported("shuffled weights are not supported");
  }
  const ValueId weights = nhwc::transpose_weights(c.b, c.input(1), {1, 0});
  const Dim length = c.b.type(weights).dim(0);
  ValueId x = c.input(0);
  const TensorType& type = c.b.type(x);
  const bool is_rows = type.has_rank() && type.rank() == 2 && !conflict(type.dim(1), length);
  if (!c.options.get<bool>("keep_num_dims", false) && !is_rows) {
    if (!length.known()) unsupported("the shape of its weights must be known");
    x = c.b.add(ops::Reshape{}, {x, c.b.ints({-1, length.value()})});
  }
  const ValueId product = c.b.add(ops::MatMul{}, {x, weights});
  const ValueId bias = c.bias(2, 0, 1);
  return c.activate(bias ? c.b.add(ops::Add{}, {product, bias}) : product);
}

Results batch_matmul(Call& c) {
  ValueId y = c.input(1);
  bool transpose_y = c.options.get<bool>("adj_y", false);
  if (const Tensor* weights = c.b.graph().constant(c.stored(1));
      transpose_y && weights != nullptr && weights->rank() == 2) {
    y = nhwc::transpose_weights(c.b, y, {1, 0});
    transpose_y = false;
  }
  return arrays::mat_mul(c.b, c.input(0), y, c.options.get<bool>("adj_x", false), transpose_y);
}

template <class Pool>
ValueId pooled(Call& c, ValueId x) {
  const Ints kernel = {c.options.get<int64_t>("filter_height"),
                       c.options.get<int64_t>("filter_width")};
  return nhwc::pool(c.b, x, Pool{.window = window_of(c, "hw", kernel)});
}

template <class Pool>
Results pool(Call& c) {
  return c.activate(pooled<Pool>(c, c.input(0)));
}

// The root of the mean of the squares, where ONNX's LpPool takes their sum.
Results l2_pool(Call& c) {
  const ValueId x = c.input(0);
  const ValueId mean = pooled<ops::AveragePool>(c, c.b.add(ops::Mul{}, {x, x}));
  return c.activate(c.b.add(ops::Sqrt{}, {mean}));
}

Results softmax(Call& c) {
  ValueId x = c.input(0);
  const auto beta = c.options.get<float>("beta");
  if (beta != 1) x = c.b.add(ops::Mul{}, {x, c.scalar(beta, x)});
  return c.b.add(ops::Softmax{}, {x});
}

Results l2_normalization(Call& c) {
  constexpr double kMinNorm = 1e-6;
  c.options.ignore({"fused_activation_function"});  // TFLite ignores it too.
  const ValueId x = c.input(0);
  const ValueId norm = c.b.add(ops::ReduceL2{}, {x, c.b.ints({-1})});
  return c.b.add(ops::Div{}, {x, c.b.add(ops::Max{}, {norm, c.scalar(kMinNorm, x)})});
}

Results local_response(Call& c) {
  Attributes& o = c.options;
  return nhwc::local_response(c.b, c.input(0), o.get<int64_t>("radius"), o.get<float>("bias"),
                              o.get<float>("alpha"), o.get<float>("beta"));
}

ValueId resize(Call& c, const std::string& mode) {
  c.options.ignore({"new_height", "new_width"});  // The second input has replaced them.
  return nhwc::resize(c.b, c.input(0), c.input(1), mode,
                      c.options.get<bool>("align_corners", false),
                      c.options.get<bool>("half_pixel_centers", false));
}

template <ValueId (*kMove)(Builder&, ValueId, int64_t)>
Results move_depth(Call& c) {
  return kMove(c.b, c.input(0), c.options.get<int64_t>("block_size"));
}

}  // namespace

Rules layer_rules() {
  return {
      {"AVERAGE_POOL_2D", pool<ops::AveragePool>},
      {"BATCH_MATMUL", batch_matmul},
      {"BATCH_TO_SPACE_ND", of_three<nhwc::batch_to_space>},
      {"CONV_2D", conv_2d},
      {"CONV_3D", conv_3d},
      {"DEPTHWISE_CONV_2D", depthwise_conv_2d},
      {"DEPTH_TO_SPACE", move_depth<nhwc::depth_to_space>},
      {"FULLY_CONNECTED", fully_connected},
      {"L2_NORMALIZATION", l2_normalization},
      {"L2_POOL_2D", l2_pool},
      {"LOCAL_RESPONSE_NORMALIZATION", local_response},
      {"LOG_SOFTMAX", [](Call& c) -> Results { return c.b.add(ops::LogSoftmax{}, {c.input(0)}); }},
      {"MAX_POOL_2D", pool<ops::MaxPool>},
      {"RESIZE_BILINEAR", [](Call& c) -> Results { return resize(c, "linear"); }},
      {"RESIZE_NEAREST_NEIGHBOR", [](Call& c) -> Results { return resize(c, "nearest"); }},
      {"SOFTMAX", softmax},
      {"SPACE_TO_BATCH_ND", of_three<nhwc::space_to_batch>},
      {"SPACE_TO_DEPTH", move_depth<nhwc::space_to_depth>},
      {"TRANSPOSE_CONV", transpose_conv},
      {kTransposeBias, transpose_conv_with_bias}};
}

}  // namespace octavo::tflite

// Convolution, pooling, normalization and the other layers that have a channel axis.
#include <algorithm>

#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/nhwc_ops.h"
#include "formats/tensorflow/rules/rules.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/reduce.h"

namespace octavo::tensorflow {
namespace {

// A node's data_format. The few that are channels first are moved to channels last and back, so
// that there is one way to convert each layer; the Transposes cancel.
class Layout {
 public:
  Layout(Call& call, int64_t rank) : b_(call.b), rank_(rank) {
    const auto format = call.attributes.get<std::string>("data_format", "NHWC");
    first_ = format == "NCHW" || format == "NCDHW";
    if (!first_ && format != "NHWC" && format != "NDHWC") {
      unsupported("data_format '{}' is not supported", format);
    }
  }

  bool channels_first() const { return first_; }
  int64_t rank() const { return rank_; }
  ValueId enter(ValueId x) const { return first_ ? nhwc::to_last(b_, x, rank_) : x; }
  ValueId leave(ValueId y) const { return first_ ? nhwc::to_first(b_, y, rank_) : y; }

  // Returns the spatial entries of a list with one for each axis. The others must be `neutral`.
  Ints spatial(std::string_view name, Ints values, int64_t neutral = 1) const {
    if (std::ssize(values) != rank_) {
      fail("{} is {}, but must have {} entries", name, to_string(values), rank_);
    }
    if (first_) values = permuted(values, to_channels_last(rank_));
    if (values.front() != neutral || values.back() != neutral) {
      unsupported("{} on the batch or the channels is not supported", name);
    }
    return {values.begin() + 1, values.end() - 1};
  }

 private:
  Builder& b_;
  int64_t rank_;
  bool first_;
};

Layout layout_of(Call& c) { return {c, c.node.op.find("3D") == std::string::npos ? 4 : 5}; }

ops::Window window_of(Call& c, const Layout& layout, const Ints& strides) {
  c.attributes.ignore({"use_cudnn_on_gpu"});
  const auto padding = c.attributes.get<std::string>("padding");
  const auto pairs = c.attributes.get<Ints>("explicit_paddings", {});
  ops::Window window = nhwc::window(padding == "SAME", layout.spatial("strides", strides));
  if (const auto dilations = c.attributes.find<Ints>("dilations")) {
    window.dilations = layout.spatial("dilations", *dilations);
  }
  if (padding == "SAME" || padding == "VALID") return window;
  if (padding != "EXPLICIT") fail("padding '{}' is not known", padding);
  for (size_t side = 0; side < 2; ++side) {
    Ints pads;
    for (size_t i = side; i < pairs.size(); i += 2) pads.push_back(pairs[i]);
    for (const int64_t pad : layout.spatial("explicit_paddings", pads, 0)) {
      window.pads.push_back(pad);
    }
  }
  return window;
}

// From [kernel..., a, b] to [b, a, kernel...].
ValueId filters(Call& c, int64_t rank) {
  Ints perm = iota(rank - 2);
  perm.insert(perm.begin(), {rank - 1, rank - 2});
  return nhwc::transpose_weights(c.b, c.input(1), perm);
}

Results conv(Call& c) {
  const Layout layout = layout_of(c);
  const ops::Window window = window_of(c, layout, c.attributes.get<Ints>("strides"));
  const bool depthwise = c.node.op == "DepthwiseConv2dNative";
  const ValueId weights =
      depthwise ? nhwc::depthwise_weights(c.b, c.input(1), false) : filters(c, layout.rank());
  const int64_t groups = depthwise ? c.type(1).shape()[2] : 1;
  return layout.leave(nhwc::conv(c.b, layout.enter(c.input(0)), weights, {}, window, groups));
}

Results conv_transpose(Call& c) {
  const Layout layout = layout_of(c);
  const ops::Window window = window_of(c, layout, c.attributes.get<Ints>("strides"));
  ValueId shape = c.input(0);
  if (layout.rank() == 4 && c.type(0).dim(0) == 2) {
    // Only the height and the width are given, and only they are used.
    shape = c.b.add(ops::Gather{}, {shape, c.b.ints({0, 0, 1, 1})});
  } else if (layout.channels_first()) {
    shape = c.b.add(ops::Gather{}, {shape, c.b.ints(to_channels_last(layout.rank()))});
  }
  return layout.leave(nhwc::conv_transpose(c.b, layout.enter(c.input(2)), filters(c, layout.rank()),
                                           {}, shape, window));
}

Results pool(Call& c) {
  const Layout layout = layout_of(c);
  const auto list = [&](std::string_view name, size_t input) {
    return c.node.op == "MaxPoolV2" ? arrays::known_ints(c.b, c.input(input), name)
                                    : c.attributes.get<Ints>(name);
  };
  ops::Window window = window_of(c, layout, list("strides", 2));
  window.kernel_shape = layout.spatial("ksize", list("ksize", 1));
  const Op op = c.node.op.starts_with("Max") ? Op(ops::MaxPool{window}) : ops::AveragePool{window};
  return layout.leave(nhwc::pool(c.b, layout.enter(c.input(0)), op, layout.rank()));
}

Results bias_add(Call& c) {
  ValueId bias = c.input(1);
  if (Layout(c, 4).channels_first()) {
    Ints shape(std::max<int64_t>(c.type(0).rank() - 1, 1), 1);
    shape[0] = -1;
    bias = arrays::reshape(c.b, bias, c.b.ints(shape));
  }
  return c.b.add(ops::Add{}, {c.input(0), bias});
}

// `x` is channels last, and `parameters` are the scale, the offset, the mean and the variance.
ValueId normalize(Builder& b, ValueId x, int64_t rank, ValueIds parameters, float epsilon) {
  for (ValueId& value : parameters) value = arrays::cast_to(b, value, b.type(x).dtype);
  parameters.insert(parameters.begin(), nhwc::to_first(b, x, rank));
  return nhwc::to_last(b, b.add(ops::BatchNormalization{epsilon}, parameters), rank);
}

// Normalizes by the batch's own statistics, which is also how Keras writes a layer normalization.
ValueId normalize_by_batch(Call& c, ValueId x, int64_t rank, float epsilon) {
  Builder& b = c.b;
  const DType dtype = c.type(0).dtype;
  const auto mean = [&](ValueId y) {
    return b.add(ops::ReduceMean{}, {y, b.ints(iota(rank - 1))});
  };
  const ValueId centred = b.add(ops::Sub{}, {x, mean(x)});
  const ValueId variance = mean(b.add(ops::Mul{}, {centred, centred}));
  const ValueId deviation =
      b.add(ops::Sqrt{}, {b.add(ops::Add{}, {variance, c.like_input(epsilon)})});
  const ValueId factor = b.add(ops::Div{}, {arrays::cast_to(b, c.input(1), dtype), deviation});
  return b.add(ops::Add{},
               {b.add(ops::Mul{}, {centred, factor}), arrays::cast_to(b, c.input(2), dtype)});
}

Results fused_batch_norm(Call& c) {
  c.attributes.ignore({"exponential_avg_factor"});
  const bool volume = c.node.peek<std::string>("data_format").size() == 5;
  const Layout layout(c, volume ? 5 : 4);
  const auto epsilon = c.attributes.get<float>("epsilon", 1e-4F);
  const ValueId x = layout.enter(c.input(0));
  if (c.attributes.get<bool>("is_training", true)) {
    return layout.leave(normalize_by_batch(c, x, layout.rank(), epsilon));
  }
  const ValueIds parameters = {c.input(1), c.input(2), c.input(3), c.input(4)};
  return layout.leave(normalize(c.b, x, layout.rank(), parameters, epsilon));
}

Results global_batch_norm(Call& c) {
  const ValueId scale = c.attributes.get<bool>("scale_after_normalization")
                            ? c.input(4)
                            : arrays::fill(c.b, arrays::shape_of(c.b, c.input(3)), c.like_input(1));
  return normalize(c.b, c.input(0), 4, {scale, c.input(3), c.input(1), c.input(2)},
                   c.attributes.get<float>("variance_epsilon"));
}

Results local_response(Call& c) {
  return nhwc::local_response(c.b, c.input(0), c.attributes.get<int64_t>("depth_radius", 5),
                              c.attributes.get<float>("bias", 1),
                              c.attributes.get<float>("alpha", 1),
                              c.attributes.get<float>("beta", 0.5F));
}

Results move_depth(Call& c) {
  const Layout layout = layout_of(c);
  const auto move = c.node.op == "DepthToSpace" ? nhwc::depth_to_space : nhwc::space_to_depth;
  return layout.leave(move(c.b, layout.enter(c.input(0)), c.attributes.get<int64_t>("block_size")));
}

Results move_batch(Call& c) {
  const auto move = c.node.op.starts_with("Space") ? nhwc::space_to_batch : nhwc::batch_to_space;
  if (c.node.op.ends_with("ND")) return move(c.b, c.input(0), c.input(1), c.input(2));
  const auto block = c.attributes.get<int64_t>("block_size");
  return move(c.b, c.input(0), c.b.ints({block, block}), c.input(1));
}

}  // namespace

Rules layer_rules() {
  return {{"AvgPool", pool},
          {"AvgPool3D", pool},
          {"BatchNormWithGlobalNormalization", global_batch_norm},
          {"BatchToSpace", move_batch},
          {"BatchToSpaceND", move_batch},
          {"BiasAdd", bias_add},
          {"BiasAddV1", bias_add},
          {"Conv2D", conv},
          {"Conv2DBackpropInput", conv_transpose},
          {"Conv3D", conv},
          {"Conv3DBackpropInputV2", conv_transpose},
          {"DepthToSpace", move_depth},
          {"DepthwiseConv2dNative", conv},
          {"FusedBatchNorm", fused_batch_norm},
          {"FusedBatchNormV2", fused_batch_norm},
          {"FusedBatchNormV3", fused_batch_norm},
          {"LRN", local_response},
          {"MaxPool", pool},
          {"MaxPool3D", pool},
          {"MaxPoolV2", pool},
          {"SpaceToBatch", move_batch},
          {"SpaceToBatchND", move_batch},
          {"SpaceToDepth", move_depth}};
}

}  // namespace octavo::tensorflow

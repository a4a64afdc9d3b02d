// Convolutions, pooling, dense layers and normalisations.
#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/caffe/rules/layer.h"
#include "formats/common/ops/channel_ops.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"

namespace octavo::caffe {
namespace {

// A setting that is given once, once for each spatial axis, or as `stem`_h and `stem`_w.
Ints per_axis(TextFields& p, std::string_view name, const std::string& stem, size_t rank,
              std::optional<int64_t> fallback) {
  Ints values = p.list<int64_t>(name);
  if (values.empty() && (p.has(stem + "_h") || p.has(stem + "_w"))) {
    values = {p.get<int64_t>(stem + "_h", 0), p.get<int64_t>(stem + "_w", 0)};
  }
  if (values.empty() && !fallback) fail("'{}' is missing", name);
  if (values.size() <= 1) return Ints(rank, values.empty() ? *fallback : values[0]);
  if (values.size() != rank)
    fail("'{}' has {} values for {} spatial axes", name, values.size(), rank);
  return values;
}

ops::Window window_of(TextFields& p, const Builder& b, ValueId x) {
  const size_t rank = channels::axes_from(b, x, 2).size();
  const Ints pads = per_axis(p, "pad", "pad", rank, 0);
  ops::Window window{.kernel_shape = per_axis(p, "kernel_size", "kernel", rank, std::nullopt),
                     .strides = per_axis(p, "stride", "stride", rank, 1),
                     .pads = pads};
  window.pads.insert(window.pads.end(), pads.begin(), pads.end());
  return window;
}

int64_t positive(TextFields& p, std::string_view name, std::optional<int64_t> fallback = {}) {
  const int64_t value = fallback ? p.get<int64_t>(name, *fallback) : p.get<int64_t>(name);
  if (value < 1) fail("'{}' is {}, but must be positive", name, value);
  return value;
}

ValueId bias_of(const Layer& l, TextFields& p, int64_t outputs) {
  return p.get<bool>("bias_term", true) ? l.array(1, {outputs}, Filler::kNearZero) : ValueId();
}

enum class ConvKind { kPlain, kDepthwise, kTransposed };

// Each bottom goes through the same filters.
template <ConvKind kind>
ValueIds convolution(const Layer& l) {
  l.expect_inputs(1, l.output_count);
  TextFields& p = l.settings("convolution_param");
  p.ignore({"force_nd_im2col"});
  p.choice("axis", {"1"});
  ops::Window window = window_of(p, l.b, l.inputs[0]);
  window.dilations = per_axis(p, "dilation", "dilation", window.strides.size(), 1);
  const int64_t outputs = positive(p, "num_output");
  const int64_t group = positive(p, "group", kind == ConvKind::kDepthwise ? outputs : 1);
  const Dim inputs = l.b.type(l.inputs[0]).dim(1);
  Dims dims = to_dims(window.kernel_shape);
  if (kind == ConvKind::kTransposed) {
    dims.insert(dims.begin(), {inputs, outputs / group});
  } else {
    dims.insert(dims.begin(), {outputs, inputs.known() ? inputs.value() / group : Dim()});
  }
  const ValueId weights = l.array(0, dims, Filler::kWeights);
  const ValueId bias = bias_of(l, p, outputs);
  const Op op = kind == ConvKind::kTransposed ? Op(ops::ConvTranspose{window, group})
                                              : Op(ops::Conv{window, group});
  ValueIds results;
  for (const ValueId x : l.inputs) results.push_back(l.b.add(op, {x, weights, bias}));
  return results;
}

// Caffe drops a window that starts beyond the input only where there is padding. Elsewhere it
// keeps it, with a value that means nothing.
void refuse_empty_window(const ops::Window& window, const TensorType& x) {
  const std::optional<Ints> extents = to_numbers({x.dims->begin() + 2, x.dims->end()});
  if (!extents) return;
  for (const ops::WindowAxis& axis : ops::resolve(window, *extents, window.kernel_shape, true)) {
    if ((axis.output - 1) * axis.stride + axis.kernel < axis.input) {
      unsupported("its last window lies wholly outside the input; set round_mode: FLOOR");
    }
  }
}

ValueIds pooling(const Layer& l) {
  TextFields& p = l.settings("pooling_param");
  const ValueId x = l.input();
  const std::string_view method = p.choice("pool", {"MAX", "AVE", "0", "1"});
  const bool maximum = method == "MAX" || method == "0";
  const bool round_up =
      p.get<bool>("ceil_mode", true) && p.choice("round_mode", {"CEIL", "FLOOR"}) == "CEIL";
  if (l.b.type(x).rank() < 3) fail("its input, {}, has no spatial axes", to_string(l.b.type(x)));
  if (p.get<bool>("global_pooling", false)) {
    p.choice("pad", {"0"});
    p.choice("stride", {"1"});
    return {l.b.add(maximum ? Op(ops::GlobalMaxPool{}) : Op(ops::GlobalAveragePool{}), {x})};
  }
  const ops::Window window = window_of(p, l.b, x);
  const bool ceil_mode = round_up && std::ranges::max(window.strides) > 1;
  const bool padded = std::ranges::max(window.pads) > 0;
  if (ceil_mode && !padded) refuse_empty_window(window, l.b.type(x));
  if (maximum) return {l.b.add(ops::MaxPool{window, ceil_mode}, {x})};
  // The divisor counts the padding, but not what rounding up adds to it.
  return {l.b.add(ops::AveragePool{window, ceil_mode, padded}, {x})};
}

ValueIds inner_product(const Layer& l) {
  TextFields& p = l.settings("inner_product_param");
  Builder& b = l.b;
  ValueId x = l.input();
  const int64_t rank = b.type(x).rank();
  const int64_t axis = normalize_axis(p.get<int64_t>("axis", 1), rank);
  const int64_t outputs = positive(p, "num_output");
  Dim depth = 1;
  for (int64_t i = axis; i < rank; ++i) depth = depth * b.type(x).dim(i);
  const bool by_rows = !p.get<bool>("transpose", false);
  ValueId weights =
      l.array(0, by_rows ? Dims{outputs, depth} : Dims{depth, outputs}, Filler::kWeights);
  const ValueId bias = bias_of(l, p, outputs);
  if (axis == 1) {
    if (rank > 2) x = b.add(ops::Flatten{}, {x});
    return {b.add(ops::Gemm{.transB = by_rows}, {x, weights, bias})};
  }
  Ints shape(axis, 0);
  shape.push_back(-1);
  if (by_rows) weights = b.add(ops::Transpose{}, {weights});
  x = b.add(ops::MatMul{}, {b.add(ops::Reshape{}, {x, b.ints(shape)}), weights});
  return {bias ? b.add(ops::Add{}, {x, bias}) : x};
}

ValueIds embed(const Layer& l) {
  TextFields& p = l.settings("embed_param");
  const int64_t outputs = positive(p, "num_output");
  ValueId table = l.array(0, {positive(p, "input_dim"), outputs}, Filler::kWeights);
  if (const ValueId bias = bias_of(l, p, outputs)) table = l.b.add(ops::Add{}, {table, bias});
  return {l.b.add(ops::Gather{}, {table, l.b.add(ops::Cast{DType::kInt64}, {l.input()})})};
}

ValueIds batch_norm(const Layer& l) {
  TextFields& p = l.settings("batch_norm_param");
  p.ignore({"moving_average_fraction"});
  if (!p.get<bool>("use_global_stats", true)) {
    unsupported("it uses the statistics of each batch; set use_global_stats: true");
  }
  Builder& b = l.b;
  const ValueId x = l.input();
  const Dims channels = {b.type(x).rank() < 2 ? 1 : b.type(x).dim(1)};
  // The stored statistics are running sums, and the third array is their divisor.
  const double weight = scalar_of(l.weights.get(l.fields, 2, {1}, Filler::kNearOne));
  const ValueId factor = b.scalar(weight == 0 ? 0 : 1 / weight);
  const ValueId mean = b.add(ops::Mul{}, {l.array(0, channels, Filler::kNearZero), factor});
  const ValueId variance = b.add(ops::Mul{}, {l.array(1, channels, Filler::kNearOne), factor});
  const size_t count = b.type(mean).shape()[0];
  // In NVIDIA's fork, a filler also turns the scale and the bias on.
  const bool affine =
      p.get<bool>("scale_bias", false) || p.has("scale_filler") || p.has("bias_filler");
  const ValueId scale =
      affine ? l.array(3, channels, Filler::kNearOne) : b.floats(Floats(count, 1));
  const ValueId bias =
      affine ? l.array(4, channels, Filler::kNearZero) : b.floats(Floats(count, 0));
  return {
      b.add(ops::BatchNormalization{p.get<float>("eps", 1e-5F)}, {x, scale, bias, mean, variance})};
}

ValueIds local_response(const Layer& l) {
  TextFields& p = l.settings("lrn_param");
  const ops::LRN op{p.get<float>("alpha", 1), p.get<float>("beta", 0.75F), p.get<float>("k", 1),
                    p.get<int64_t>("local_size", 5)};
  if (op.size % 2 != 1) fail("local_size is {}, but must be odd", op.size);
  if (p.choice("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"}) == "ACROSS_CHANNELS") {
    return {l.b.add(op, {l.input()})};
  }
  // Caffe takes no notice of k here.
  return {channels::spatial_lrn(l.b, l.input(), op.size, 1, op.alpha, op.beta)};
}

ValueIds mean_variance(const Layer& l) {
  TextFields& p = l.settings("mvn_param");
  const Ints axes =
      channels::axes_from(l.b, l.input(), p.get<bool>("across_channels", false) ? 1 : 2);
  std::optional<channels::Epsilon> epsilon_mode;
  if (p.get<bool>("normalize_variance", true)) epsilon_mode = channels::Epsilon::kOutsideRoot;
  return {channels::standardize(l.b, l.input(), axes, p.get<float>("eps", 1e-9F), epsilon_mode)};
}

ValueIds normalize(const Layer& l) {
  TextFields& p =
      l.settings(l.fields.has("normalize_bbox_param") ? "normalize_bbox_param" : "norm_param");
  Builder& b = l.b;
  const ValueId x = l.input();
  const Ints axes = p.get<bool>("across_spatial", true) ? channels::axes_from(b, x, 1) : Ints{1};
  const Dim scales = p.get<bool>("channel_shared", true) ? 1 : b.type(x).dim(1);
  const ValueId unit =
      channels::divide_by_sqrt(b, x, b.add(ops::ReduceSumSquare{}, {x, b.ints(axes)}),
                               p.get<float>("eps", 1e-10F), channels::Epsilon::kInsideRoot);
  return {b.add(ops::Mul{},
                {unit, channels::aligned(b, l.array(0, {scales}, Filler::kNearOne), x, 1)})};
}

ValueIds softmax(const Layer& l) {
  return {l.b.add(ops::Softmax{l.settings("softmax_param").get<int64_t>("axis", 1)}, {l.input()})};
}

}  // namespace

Rules filter_rules() {
  return {{"BatchNorm", batch_norm},
          {"Convolution", convolution<ConvKind::kPlain>},
          {"ConvolutionDepthwise", convolution<ConvKind::kDepthwise>},
          {"Deconvolution", convolution<ConvKind::kTransposed>},
          {"DepthwiseConvolution", convolution<ConvKind::kDepthwise>},
          {"Embed", embed},
          {"InnerProduct", inner_product},
          {"LRN", local_response},
          {"MVN", mean_variance},
          {"Normalize", normalize},
          {"Pooling", pooling},
          {"Softmax", softmax}};
}

}  // namespace octavo::caffe

// Convolutions, pooling and matrix products.
#include <algorithm>
#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/common/ops/array_ops.h"
#include "formats/openvino/rules/layer.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::openvino {
namespace {

ops::Window window_of(TextFields& data) {
  ops::Window window{.kernel_shape = data.list<int64_t>("kernel"),
                     .strides = data.list<int64_t>("strides"),
                     .pads = data.list<int64_t>("pads_begin"),
                     .dilations = data.list<int64_t>("dilations")};
  for (const int64_t pad : data.list<int64_t>("pads_end")) window.pads.push_back(pad);
  const std::string_view mode =
      data.choice("auto_pad", {"NOTSET", "explicit", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode.starts_with("SAME_")) window.auto_pad = mode;
  if (mode != "NOTSET" && mode != "explicit") window.pads.clear();
  return window;
}

// Grouped weights have an axis of their own for the groups, which joins the next.
std::pair<ValueId, int64_t> weights_and_groups(const Layer& l, bool grouped) {
  if (!grouped) return {l.input(1), 1};
  Shape shape = l.type(1).shape();
  if (shape.size() < 4) fail("the weights are {}, but must have rank 4 or more", to_string(shape));
  const int64_t groups = shape[0];
  shape[1] = element_count(shape, 0, 2);
  shape.erase(shape.begin());
  return {arrays::reshape(l.b, l.input(1), l.b.ints(shape)), groups};
}

template <bool grouped>
ValueIds convolution(const Layer& l) {
  l.data.ignore({"output_padding"});  // Early converters wrote it, always as zeros.
  const auto [weights, groups] = weights_and_groups(l, grouped);
  return {l.b.add(ops::Conv{window_of(l.data), groups},
                  {l.input(), l.quantized_weights.dequantized(l.b, weights, 0)})};
}

template <bool grouped>
ValueIds transposed_convolution(const Layer& l) {
  const auto [weights, groups] = weights_and_groups(l, grouped);
  ops::ConvTranspose op{window_of(l.data), groups, l.data.list<int64_t>("output_padding")};
  const ValueIds inputs = {l.input(), l.quantized_weights.dequantized(l.b, weights, 1)};
  // Automatic padding only distributes the surplus over a given output shape.
  if (!l.has(2)) {
    op.window.auto_pad = "NOTSET";
  } else if (op.window.auto_pad != "NOTSET") {
    op.output_shape = l.ints(2);
    // IR names the two ways of spreading it the other way round.
    op.window.auto_pad = op.window.auto_pad == "SAME_UPPER" ? "SAME_LOWER" : "SAME_UPPER";
  }
  const ValueId y = l.b.add(op, inputs);
  const Ints wanted = l.has(2) ? l.ints(2) : Ints();
  for (int64_t i = 0; i < std::ssize(wanted); ++i) {
    if (conflict(l.b.type(y).dim(2 + i), wanted[i])) {
      unsupported("the output shape {} does not follow from its explicit padding",
                  to_string(wanted));
    }
  }
  return {y};
}

// Automatic padding leaves nothing to round, unless the strides are longer than the window.
bool rounds_up(const Layer& l, const ops::Window& window) {
  if (l.data.choice("rounding_type", {"floor", "ceil", "ceil_torch"}) == "floor") return false;
  if (window.auto_pad == "NOTSET") return true;
  const auto axes = ops::resolve(window, window.kernel_shape, window.kernel_shape);
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    if (axes[i].stride > axes[i].span() && !l.type().dim(2 + i).known())
      unsupported(
          "it rounds up with automatic padding and long strides; fix its size with `shape`");
  }
  return false;
}

// With rounding_type "ceil", a last window is kept even if it starts beyond the input. ONNX and
// "ceil_torch" drop it.
bool may_end_in_padding(const Layer& l, const ops::Window& window) {
  if (!rounds_up(l, window) ||
      l.data.choice("rounding_type", {"floor", "ceil", "ceil_torch"}) != "ceil")
    return false;
  const auto axes = ops::resolve(window, window.kernel_shape, window.kernel_shape);
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const ops::WindowAxis& axis = axes[i];
    const Dim extent = l.type().dim(2 + i);
    if (!extent.known() && axis.pad_end + axis.stride > axis.span()) return true;
    if (!extent.known()) continue;
    const int64_t end = axis.pad_begin + extent.value();
    if (round_up(std::max<int64_t>(end + axis.pad_end - axis.span(), 0), axis.stride) >= end)
      return true;
  }
  return false;
}

// Pads the input itself, far enough that rounding down gives what rounding up would.
ValueId padded_for_pooling(Builder& b, ValueId x, const ops::Window& window, double value) {
  const auto axes = ops::resolve(window, window.kernel_shape, window.kernel_shape);
  Ints pads(2 * (axes.size() + 2));
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[2 + i] = axes[i].pad_begin;
    pads[axes.size() + 4 + i] = axes[i].pad_end + axes[i].stride - 1;
  }
  return b.add(ops::Pad{}, {x, b.ints(pads), b.scalar(value, b.type(x).dtype)});
}

ops::Window without_padding(ops::Window window) {
  window.pads.clear();
  return window;
}

// A window that holds nothing of the input gives 0.
ValueId average_over_padding(Builder& b, ValueId x, const ops::Window& window,
                             bool counts_padding) {
  const auto mean = [&](ValueId values) {
    return b.add(ops::AveragePool{without_padding(window)},
                 {padded_for_pooling(b, values, window, 0)});
  };
  if (counts_padding) return mean(x);
  const DType dtype = b.type(x).dtype;
  const ValueId filled = mean(arrays::fill(b, arrays::shape_of(b, x), b.scalar(1, dtype)));
  return b.add(ops::Div{}, {mean(x), b.add(ops::Max{}, {filled, b.scalar(1e-20, dtype)})});
}

ValueIds max_pool(const Layer& l) {
  const ops::Window window = window_of(l.data);
  const ops::MaxPool op{window, rounds_up(l, window)};
  const DType index_type = l.dtype("index_element_type", "i64");
  l.data.ignore({"exclude-pad"});
  if (may_end_in_padding(l, window)) {
    if (l.needs(1) || !is_float(l.type().dtype))
      unsupported("its last window lies in the padding; export it with rounding_type ceil_torch");
    l.data.ignore({"axis"});
    const ValueId padded =
        padded_for_pooling(l.b, l.input(), window, std::numeric_limits<float>::lowest());
    return {l.b.add(ops::MaxPool{without_padding(window)}, {padded})};
  }
  if (!l.needs(1)) {
    l.data.ignore({"axis"});
    return {l.b.add(op, l.inputs)};
  }
  const int64_t axis = normalize_axis(l.data.get<int64_t>("axis", 0), l.type().rank());
  ValueIds outputs = l.b.add(op, l.inputs, 2);
  if (axis > 0) {
    const ValueId size = l.b.ints({element_count(l.type().shape(), axis, l.type().rank())});
    outputs[1] = l.b.add(ops::Mod{}, {outputs[1], size});
  }
  return {outputs[0], arrays::cast_to(l.b, outputs[1], index_type)};
}

ValueIds average_pool(const Layer& l) {
  ops::Window window = window_of(l.data);
  const bool excluded = l.data.get<bool>("exclude-pad", l.data.get<bool>("exclude_pad", false));
  const bool ceil_mode = rounds_up(l, window);
  const size_t rank = window.kernel_shape.size();
  const bool padded = std::ranges::count(window.pads, 0) != std::ssize(window.pads);
  if (may_end_in_padding(l, window))
    return {average_over_padding(l.b, l.input(), window, padded && !excluded)};
  if (!ceil_mode || excluded || !padded) {
    return {l.b.add(ops::AveragePool{window, ceil_mode, !excluded}, l.inputs)};
  }
  // Where OpenVINO counts padding, it counts what rounding up adds to it, too.
  const std::vector<ops::WindowAxis> axes =
      ops::resolve(window, window.kernel_shape, window.kernel_shape);
  for (size_t i = 0; i < rank; ++i) {
    window.pads[rank + i] = std::min(axes[i].pad_end + axes[i].stride, axes[i].span()) - 1;
  }
  return {l.b.add(ops::AveragePool{.window = window, .count_include_pad = true}, l.inputs)};
}

template <class Pool, class GlobalPool>
ValueIds adaptive_pool(const Layer& l) {
  l.data.ignore({"index_element_type"});
  const Ints size = l.ints(1);
  if (std::ranges::count(size, 1) == std::ssize(size)) return {l.b.add(GlobalPool{}, {l.input()})};
  ops::Window window;
  for (int64_t i = 0; i < std::ssize(size); ++i) {
    const Dim extent = l.type().dim(2 + i);
    if (!extent.known() || size[i] < 1 || extent.value() % size[i] != 0) {
      unsupported("pooling {} to {} needs windows of several sizes", to_string(l.type()),
                  to_string(size));
    }
    window.kernel_shape.push_back(extent.value() / size[i]);
  }
  window.strides = window.kernel_shape;
  return {l.b.add(Pool{window}, {l.input()})};
}

// A vector is never transposed.
ValueIds mat_mul(const Layer& l) {
  Builder& b = l.b;
  const bool transpose_a = l.data.get<bool>("transpose_a", false) && l.type(0).rank() > 1;
  const bool transpose_b = l.data.get<bool>("transpose_b", false) && l.type(1).rank() > 1;
  const ValueId weights = l.quantized_weights.dequantized(b, l.input(1), transpose_b ? -2 : -1);
  return {arrays::mat_mul(b, l.input(), weights, transpose_a, transpose_b)};
}

ValueIds einsum(const Layer& l) {
  return {l.b.add(ops::Einsum{join(l.data.list<std::string>("equation"), ",")}, l.inputs)};
}

// Returns the bias that masks keys in the scores [..., queries, keys], if there is any.
ValueId attention_bias(const Layer& l, ValueId scores) {
  Builder& b = l.b;
  ValueId mask = l.has(3) ? l.input(3) : ValueId();
  if (l.data.get<bool>("causal", false)) {
    const ValueId all =
        b.add(ops::Expand{}, {b.scalar(1), b.add(ops::ShapeOf{.start = -2}, {scores})});
    mask = b.add(ops::Cast{DType::kBool}, {b.add(ops::Trilu{.upper = false}, {all})});
  }
  if (!mask || b.type(mask).dtype != DType::kBool) return mask;
  return b.add(ops::Where{}, {mask, b.scalar(0), b.scalar(std::numeric_limits<float>::lowest())});
}

ValueIds attention(const Layer& l) {
  Builder& b = l.b;
  ValueId scores = arrays::mat_mul(b, l.input(0), l.input(1), false, true);
  const ValueId depth =
      b.add(ops::Cast{l.type().dtype}, {b.add(ops::ShapeOf{.start = -1}, {l.input()})});
  const ValueId scale =
      l.has(4) ? l.input(4) : b.add(ops::Reciprocal{}, {b.add(ops::Sqrt{}, {depth})});
  scores = b.add(ops::Mul{}, {scores, scale});
  if (const ValueId bias = attention_bias(l, scores)) scores = b.add(ops::Add{}, {scores, bias});
  return {b.add(ops::MatMul{}, {b.add(ops::Softmax{}, {scores}), l.input(2)})};
}

}  // namespace

Rules filter_rules() {
  return {{"AdaptiveAvgPool", {adaptive_pool<ops::AveragePool, ops::GlobalAveragePool>, 2}},
          {"AdaptiveMaxPool", {adaptive_pool<ops::MaxPool, ops::GlobalMaxPool>, 2}},
          {"AvgPool", {average_pool, 1}},
          {"Convolution", {convolution<false>, 2}},
          {"ConvolutionBackpropData", {transposed_convolution<false>, 3}},
          {"Einsum", {einsum, SIZE_MAX}},
          {"GroupConvolution", {convolution<true>, 2}},
          {"GroupConvolutionBackpropData", {transposed_convolution<true>, 3}},
          {"MatMul", {mat_mul, 2}},
          {"MaxPool", {max_pool, 1}},
          {"ScaledDotProductAttention", {attention, 5}}};
}

}  // namespace octavo::openvino

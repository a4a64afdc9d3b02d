#include "formats/onnx/export/plain_geometry.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/dtype.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"

namespace octavo::onnx {
namespace {

using Axes = std::vector<ops::WindowAxis>;

std::optional<Ints> spatial_sizes(Term x) {
  if (!x.type().has_rank()) return std::nullopt;
  return to_numbers(Dims(x.type().dims->begin() + 2, x.type().dims->end()));
}

const Node* dequantizer_of(Term x) {
  return x.builder->graph().produced_by<ops::DequantizeLinear>(x.id);
}

bool has_zero_point(Term x) {
  const Node* source = dequantizer_of(x);
  if (source == nullptr || !source->input(2)) return false;
  const Tensor* zeros = x.builder->graph().constant(source->input(2));
  return zeros == nullptr || std::ranges::count(to_ints(*zeros), 0) < zeros->size();
}

// Keeps the next node in float. A Max changes no value, and no runtime removes it or looks past it.
Term unfused(Term x) { return dequantizer_of(x) != nullptr ? maximum(x, x.like(-HUGE_VAL)) : x; }

// `before` and `after` have an amount for each spatial axis.
Term padded(Term x, Term before, Term after, double value) {
  const Term none = x.ints({0, 0});
  return emit(ops::Pad{}, {unfused(x), concat({none, before, none, after}), x.like(value)});
}

// The geometry of a node with a window. If the input's size is open, it is that of a large input.
struct Geometry {
  Geometry(Term x, const ops::Window& window, const Ints& kernel, bool ceil_mode)
      : is_static(spatial_sizes(x).has_value()),
        is_same(window.auto_pad.starts_with("SAME_")),
        axes(ops::resolve(window, spatial_sizes(x).value_or(Ints(kernel.size(), 1 << 20)), kernel,
                          ceil_mode)) {}

  // How far the last window reaches past the input. It is negative if inputs are left over.
  static int64_t reach(const ops::WindowAxis& a) {
    return (a.output - 1) * a.stride + a.span() - a.pad_begin - a.input;
  }

  template <class Test>
  bool any(const Test& test) const {
    return std::ranges::any_of(axes, test);
  }
  bool is_dilated() const {
    return any([](const auto& a) { return a.dilation > 1; });
  }
  bool is_strided() const {
    return any([](const auto& a) { return a.stride > 1; });
  }

  bool knows_same_padding() const {
    return is_static || !any([](const auto& a) { return a.stride > 1 && a.span() > 1; });
  }

  // Runtimes ignore the dilation in SAME padding, or let that padding become negative.
  bool has_odd_same_padding() const {
    return is_same && (is_dilated() || any([&](const auto& a) {
                         return is_static ? reach(a) < 0 : a.span() < a.stride;
                       }));
  }

  // States the padding instead of auto_pad, with `at_end(axis)` after each axis.
  template <class AtEnd>
  void state_pads(ops::Window& window, const AtEnd& at_end) const {
    window.auto_pad = "NOTSET";
    window.pads.clear();
    for (const ops::WindowAxis& axis : axes) window.pads.push_back(axis.pad_begin);
    for (const ops::WindowAxis& axis : axes) window.pads.push_back(at_end(axis));
  }

  bool can_pad_as_ceil_mode() const {
    return !is_same && !any([](const auto& a) { return a.pad_end >= a.span(); });
  }

  // Pads the ends so that any input gets the windows that ceil_mode gives it. Runtimes differ on
  // whether that mode drops a last window that starts in the padding.
  void pad_as_ceil_mode(ops::Window& window) const {
    state_pads(window, [](const auto& a) { return std::min(a.pad_end + a.stride, a.span()) - 1; });
  }

  // Moves SAME padding into a Pad, whose amounts are computed from the input's size.
  Term pad_as_same(Term x, ops::Window& window, double value) const {
    Ints strides;
    Ints spans;
    for (const ops::WindowAxis& axis : axes) {
      strides.push_back(axis.stride);
      spans.push_back(axis.span());
    }
    const Term sizes = emit(ops::ShapeOf{2}, {x});
    const Term total =
        maximum(x.ints(spans) - 1 - modulo(sizes - 1, x.ints(strides)), sizes.like(0));
    const Term smaller = total / 2;
    const Term larger = total - smaller;
    const bool is_upper = std::exchange(window.auto_pad, "NOTSET") == "SAME_UPPER";
    window.pads.clear();
    return is_upper ? padded(x, smaller, larger, value) : padded(x, larger, smaller, value);
  }

  // Replaces SAME padding, and returns the input that goes with the new window.
  Term without_same(Term x, ops::Window& window, double value) const {
    if (!knows_same_padding()) return pad_as_same(x, window, value);
    state_pads(window, [](const auto& a) { return a.pad_end; });
    return x;
  }

  bool is_static;
  bool is_same;
  Axes axes;
};

Term plain_conv(ops::Conv op, Terms inputs) {
  const std::optional<Ints> kernel = spatial_sizes(inputs[1]);
  if (!kernel) return {};
  const Geometry geometry(inputs[0], op.window, *kernel, false);
  if (!geometry.has_odd_same_padding()) return {};
  inputs[0] = geometry.without_same(inputs[0], op.window, 0);
  return emit(op, inputs);
}

// SAME padding does not depend on the size here, so stating it loses nothing.
Term plain_conv_transpose(ops::ConvTranspose op, const Terms& inputs) {
  const std::optional<Ints> kernel = spatial_sizes(inputs[1]);
  if (!kernel || !op.window.auto_pad.starts_with("SAME_") || !op.output_shape.empty()) return {};
  const Axes axes = ops::resolve_transposed(op, Ints(kernel->size(), 1), *kernel);
  op.window.auto_pad = "NOTSET";
  op.window.pads.assign(2 * axes.size(), 0);
  op.output_padding.assign(axes.size(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    op.window.pads[i] = axes[i].pad_begin;
    (axes[i].pad_end > 0 ? op.window.pads[axes.size() + i] : op.output_padding[i]) =
        std::abs(axes[i].pad_end);
  }
  return emit(op, inputs);
}

// Runtimes refuse a pool whose padding is not smaller than its kernel, as a dilated one's may be.
bool has_small_pads(const ops::Window& window) {
  for (size_t i = 0; window.auto_pad == "NOTSET" && i < window.pads.size(); ++i) {
    if (window.pads[i] >= window.kernel_shape[i % window.kernel_shape.size()]) return false;
  }
  return true;
}

// Moves as much of a pool's stated padding into a Pad as `limits` says for each axis and end.
Term with_pads_moved(Term x, ops::Window& window, Ints limits, double value) {
  for (size_t i = 0; i < window.pads.size(); ++i) {
    limits[i] = std::min(window.pads[i], limits[i]);
    window.pads[i] -= limits[i];
  }
  const auto middle = limits.begin() + std::ssize(window.kernel_shape);
  return padded(x, x.ints({limits.begin(), middle}), x.ints({middle, limits.end()}), value);
}

Term plain_max_pool(ops::MaxPool op, Term x) {
  if (!is_float(x.dtype())) return {};
  const Geometry geometry(x, op.window, op.window.kernel_shape, op.ceil_mode);
  if (geometry.has_odd_same_padding()) {
    x = geometry.without_same(x, op.window, -HUGE_VAL);
  } else if (op.ceil_mode && geometry.can_pad_as_ceil_mode()) {
    geometry.pad_as_ceil_mode(op.window);
  } else {
    return {};
  }
  op.ceil_mode = false;
  if (!has_small_pads(op.window)) x = with_pads_moved(x, op.window, op.window.pads, -HUGE_VAL);
  return emit(op, {x});
}

Term plain_average_pool(const ops::AveragePool& given, Term input) {
  ops::AveragePool op = given;
  const Geometry geometry(input, op.window, op.window.kernel_shape, op.ceil_mode);
  const bool counts_padding = op.count_include_pad && geometry.any([&](const auto& a) {
    return a.pad_begin + a.pad_end > 0 || (geometry.is_same && !geometry.is_static);
  });
  // ONNX Runtime's integer pool takes no dilation, and OpenVINO's miscounts such padding.
  const Term real =
      geometry.is_dilated() || (counts_padding && has_zero_point(input)) ? unfused(input) : input;
  Term x = real;
  if (geometry.has_odd_same_padding()) {
    if (counts_padding || geometry.knows_same_padding()) x = geometry.without_same(x, op.window, 0);
  } else if (op.ceil_mode && geometry.can_pad_as_ceil_mode()) {
    geometry.pad_as_ceil_mode(op.window);
    // What a last window covers beyond the stated padding must not count.
    if (geometry.is_strided()) op.count_include_pad = false;
    if (counts_padding && !op.count_include_pad)
      x = with_pads_moved(x, op.window, given.window.pads, 0);
  } else {
    return real.id == input.id ? Term() : emit(given, {real});
  }
  op.ceil_mode = false;
  if (!has_small_pads(op.window)) {
    if (!op.count_include_pad) return real.id == input.id ? Term() : emit(given, {real});
    x = with_pads_moved(x, op.window, op.window.pads, 0);
  }
  return x.id == input.id && Op(op) == Op(given) ? Term() : emit(op, {x});
}

// ONNX Runtime does not follow `axes` when it moves the channels of a quantized network last.
Term plain_pad(const ops::Pad& op, Terms inputs) {
  if (inputs.size() < 4 || !inputs[3] || inputs[3].constant() == nullptr ||
      !inputs[0].type().has_rank())
    return {};
  const Ints axes = to_ints(*inputs[3].constant());
  const int64_t rank = inputs[0].rank();
  Terms amounts(2 * rank, inputs[0].ints({0}));
  for (int64_t i = 0; i < 2 * std::ssize(axes); ++i)
    amounts[normalize_axis(axes[i % axes.size()], rank) + i / std::ssize(axes) * rank] =
        element(inputs[1], i);
  return emit(op, {inputs[0], concat(amounts), inputs[2]});
}

// The same holds for a Resize.
Term plain_resize(ops::Resize op, Terms inputs) {
  inputs.resize(4);
  const Term x = inputs[0];
  if (op.axes.empty() || !x.type().has_rank() || op.keep_aspect_ratio_policy != "stretch" ||
      op.coordinate_transformation_mode == "tf_crop_and_resize") {
    return {};
  }
  const Ints axes = std::exchange(op.axes, {});
  if (!inputs[3] || inputs[3].type().dim(0) == 0) {
    Terms scales(x.rank(), filled(x.ints({1}), 1, inputs[2].dtype()));
    for (int64_t i = 0; i < std::ssize(axes); ++i)
      scales[normalize_axis(axes[i], x.rank())] = element(inputs[2], i);
    return emit(op, {x, {}, concat(scales)});
  }
  // The other axes' sizes come in runs, as PyTorch writes them. OpenVINO mistakes single ones.
  std::map<int64_t, Term> stated;
  for (int64_t i = 0; i < std::ssize(axes); ++i)
    stated[normalize_axis(axes[i], x.rank())] = element(inputs[3], i);
  Terms sizes;
  int64_t next = 0;
  for (const auto& [axis, size] : stated) {
    if (next < axis) sizes.push_back(emit(ops::ShapeOf{next, axis}, {x}));
    sizes.push_back(size);
    next = axis + 1;
  }
  if (next < x.rank()) sizes.push_back(emit(ops::ShapeOf{next}, {x}));
  return emit(op, {x, {}, {}, concat(sizes)});
}

}  // namespace

Term with_plain_geometry(const Op& op, const Terms& inputs) {
  if (const auto* conv = op.as<ops::Conv>()) return plain_conv(*conv, inputs);
  if (const auto* conv = op.as<ops::ConvTranspose>()) return plain_conv_transpose(*conv, inputs);
  if (const auto* pool = op.as<ops::MaxPool>()) return plain_max_pool(*pool, inputs[0]);
  if (const auto* pool = op.as<ops::AveragePool>()) return plain_average_pool(*pool, inputs[0]);
  if (const auto* pad = op.as<ops::Pad>()) return plain_pad(*pad, inputs);
  if (const auto* resize = op.as<ops::Resize>()) return plain_resize(*resize, inputs);
  return {};
}

}  // namespace octavo::onnx

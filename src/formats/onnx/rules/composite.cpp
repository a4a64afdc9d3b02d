// Standard operators that are short compositions of others.
#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/onnx/rules/rules.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/normalization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/vision/sampling.h"

namespace octavo::onnx {
namespace {

// The number of elements of an input that lists something for each axis.
int64_t length_of(Term list) {
  const Dim length = list.rank() == 1 ? list.type().dim(0) : Dim();
  if (!length.known() || length.value() < 1 || length.value() > limits::kAxes.max) {
    unsupported("a list of extents is {}, but must have a known length", to_string(list.type()));
  }
  return length.value();
}

// An attribute with `count` entries, each `fallback` if it is left out.
Ints per_axis(Call& call, std::string_view name, int64_t count, int64_t fallback) {
  Ints values = call.attributes.get<Ints>(name, Ints(count, fallback));
  if (std::ssize(values) != count) {
    fail("{} is {}, but must have {} entries", name, to_string(values), count);
  }
  return values;
}

// Unlike exp(x) - 1, this loses nothing near 0.
Terms exp_minus_one(Call& call) {
  const Term x = widened(call.input(0));
  const Term y = emit(ops::Tanh{}, {x * 0.5}) * (emit(ops::Exp{}, {x}) + 1);
  const Term tiny = less(emit(ops::Abs{}, {x}), x.like(0x1p-60));
  return {cast(where(tiny, x, y), call.input(0).dtype())};
}

Terms log_of_one_plus(Call& call) {
  const Term x = widened(call.input(0));
  const Term size = emit(ops::Abs{}, {x});
  const Term near = where(less(size, x.like(0x1p-60)), x, emit(ops::Atanh{}, {x / (x + 2)}) * 2);
  const Term y = where(less(size, x.like(0.5)), near, emit(ops::Log{}, {x + 1}));
  return {cast(y, call.input(0).dtype())};
}

Terms gated(Call& call) {
  const Term gate = emit(call.op(call.type == "GeGLU" ? "Gelu" : "Swish"), {call.input(0)});
  return {gate * call.input(1)};
}

Terms mean_variance_normalization(Call& call) {
  const auto axes = call.attributes.get<Ints>("axes", {0, 2, 3});
  const Term x = widened(call.input(0));
  const Term centred = x - mean(x, axes);
  const Term deviation = emit(ops::Sqrt{}, {mean(centred * centred, axes)});
  const Term y = centred / (deviation + call.attributes.get<float>("epsilon", 1e-9F));
  return {cast(y, call.input(0).dtype())};
}

// Negative padding crops. Halving towards zero leaves the odd element at the end, either way.
Terms center_crop_pad(Call& call) {
  const Term x = call.input(0);
  const Term target = cast(call.input(1), DType::kInt64);
  const auto axes = call.attributes.get<Ints>("axes", iota(x.rank()));
  Terms growths(x.rank(), x.ints({0}));
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    growths[normalize_axis(axes[i], x.rank())] = element(target, i) - extent(x, axes[i]);
  }
  if (growths.empty()) return {x};
  const Term growth = concat(growths);
  const Term before = growth / 2;
  return {emit(ops::Pad{}, {x, concat({before, growth - before})})};
}

Terms affine_grid(Call& call) {
  const Term theta = widened(call.input(0));
  const Term size = call.input(1);
  const int64_t rank = length_of(size) - 2;
  if (rank != 2 && rank != 3) fail("its size must have 4 or 5 entries");
  const bool corners = call.attributes.get<bool>("align_corners", false);
  const Term spatial = slice(size, 0, 2, kToEnd);
  const Term column = concat({spatial, size.ints({1})});
  Terms coordinates;  // x, y, perhaps z, and 1.
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Term count = cast(element(spatial, axis), theta.dtype());
    const Term twice = cast(count_to(element(spatial, axis)), theta.dtype()) * 2;
    const Term line = corners ? twice / maximum(count - 1, count.like(1)) : (twice + 1) / count;
    coordinates.push_back(expand(along_axis(line - 1, axis, rank + 1), column));
  }
  coordinates.push_back(filled(column, 1, theta.dtype()));
  const Term points = reshape(concat(coordinates, -1), Ints{-1, rank + 1});
  const Term grid = reshape(matmul(points, swap_axes(theta, 1, 2)),
                            concat({size.ints({0}), spatial, size.ints({rank})}));
  return {cast(grid, call.input(0).dtype())};
}

// Col2Im: adds each column's elements at their positions in the padded image, then crops it.
Terms columns_to_image(Call& call) {
  const Term x = call.input(0);
  const int64_t rank = length_of(call.input(1));
  const Ints dilations = per_axis(call, "dilations", rank, 1);
  const Ints strides = per_axis(call, "strides", rank, 1);
  const Ints pads = per_axis(call, "pads", 2 * rank, 0);
  Term indices = x.ints({0});  // [block..., position...]
  Term area = x.ints({1});
  Terms shape = {extent(x, 0), x.ints({-1})};
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term block = element(call.input(2), axis);
    const Term dilation = x.ints({dilations[axis]});
    const Term stride = x.ints({strides[axis]});
    const Term padded =
        element(call.input(1), axis) + x.ints({pads[axis]}) + x.ints({pads[rank + axis]});
    const Term positions = (padded - (block - 1) * dilation - 1) / stride + 1;
    indices = indices * padded + along_axis(count_to(block) * dilation, axis, 2 * rank) +
              along_axis(count_to(positions) * stride, rank + axis, 2 * rank);
    area = area * padded;
    shape.push_back(padded);
  }
  indices = reshape(indices, Ints{-1});
  const Term updates = reshape(x, concat({x.ints({-1}), shape_of(indices)}));
  const Term zeros = filled(concat({extent(updates, 0), area}), 0, x.dtype());
  const Term scattered =
      emit(ops::ScatterElements{1, "add"}, {zeros, expand(indices, shape_of(updates)), updates});
  Term image = reshape(scattered, concat(shape));
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term begin = x.ints({pads[axis]});
    image = slice(image, 2 + axis, begin, begin + element(call.input(1), axis));
  }
  return {image};
}

// Samples the image once for each tap of the kernel, and mixes the samples with a 1x1 convolution.
Terms deformable_conv(Call& call) {
  const Term x = call.input(0);
  const Term weights = call.input(1);
  const Term offsets = call.input(2);
  if (x.rank() != 4) unsupported("only two spatial axes are supported");
  call.attributes.ignore({"kernel_shape"});  // The weights say the same.
  const Ints dilations = per_axis(call, "dilations", 2, 1);
  const Ints strides = per_axis(call, "strides", 2, 1);
  const Ints pads = per_axis(call, "pads", 4, 0);
  const Term images = extent(x, 0) * x.ints({call.attributes.get<int64_t>("offset_group", 1)});
  const Term kernel = slice(shape_of(weights), 0, 2, 4);
  const Term output = slice(shape_of(offsets), 0, 2, 4);
  const Term shifts = reshape(offsets, concat({images, kernel, x.ints({2}), output}));
  const auto line = [&](Term count, int64_t step, const Ints& shape) {
    return reshape(cast(count_to(count) * x.ints({step}), x.dtype()), shape);
  };
  Terms coordinates;  // x, then y; each [images, kernel..., output..., 1].
  for (const int64_t axis : {1, 0}) {
    const Ints along = axis == 0 ? Ints{-1, 1} : Ints{1, -1};
    const Term tap = unsqueeze(line(element(kernel, axis), dilations[axis], along), {2, 3});
    const Term start = line(element(output, axis), strides[axis], along);
    const Term shift = squeeze(slice(shifts, 3, axis, axis + 1), {3});
    const Term position = shift + (tap + start - static_cast<double>(pads[axis]));
    coordinates.push_back(
        unsqueeze((position * 2 + 1) / cast(extent(x, 2 + axis), x.dtype()) - 1, {5}));
  }
  const Term width = element(output, 1);
  const Term grid =
      reshape(concat(coordinates, -1), concat({images, x.ints({-1}), width, x.ints({2})}));
  const Term groups = reshape(x, concat({images, x.ints({-1}), extent(x, 2), extent(x, 3)}));
  Term samples = emit(ops::GridSample{}, {groups, grid});
  if (const Term mask = call.optional(4)) {
    samples = samples * reshape(mask, concat({images, x.ints({1, -1}), width}));
  }
  return {emit(ops::Conv{.group = call.attributes.get<int64_t>("group", 1)},
               {reshape(samples, concat({extent(x, 0), x.ints({-1}), output})),
                reshape(weights, Ints{0, -1, 1, 1}), call.optional(3)})};
}

Terms causal_conv(Call& call) {
  const Term x = call.input(0);
  const Term weights = call.input(1);
  const Dim channels = weights.type().dim(0);
  if (!channels.known()) unsupported("its number of channels is not known");
  const auto dilation = call.attributes.get<int64_t>("dilation", 1);
  const Term history = (extent(weights, 2) - 1) * x.ints({dilation});
  const Term past = call.optional(3)
                        ? call.input(3)
                        : filled(concat({extent(x, 0), extent(x, 1), history}), 0, x.dtype());
  const auto activation = call.attributes.get<std::string>("activation", "none");
  if (x.type().dim(2) == Dim(0)) return {x, past};
  const Term all = concat({past, x}, 2);
  Term y = emit(ops::Conv{{.dilations = {dilation}}, channels.value()},
                {all, weights, call.optional(2)});
  if (activation == "silu" || activation == "swish") {
    y = emit(ops::Swish{}, {y});
  } else if (activation != "none") {
    unsupported("activation '{}' is not supported", activation);
  }
  return {y, slice(all, 2, extent(x, 2), x.ints({kToEnd}))};
}

Terms grouped_matmul(Call& call) {
  const Term groups = call.input(2);
  Term weights = call.input(1);
  if (call.attributes.get<bool>("transB", false)) weights = swap_axes(weights, 1, 2);
  const Term y = squeeze(matmul(unsqueeze(call.input(0), {1, 2}), gather(weights, groups)), {2});
  return {call.optional(3) ? y + gather(call.input(3), groups) : y};
}

Term likelihood_loss(Call& call, Term log_probabilities) {
  const Term x = widened(log_probabilities);
  Term target = cast(call.input(1), DType::kInt64);
  Term ignored;
  if (const auto index = call.attributes.find<int64_t>("ignore_index")) {
    ignored = equal(target, reshape(x.ints({*index}), Ints{}));
    target = where(ignored, target.like(0), target);
  }
  Term weight = call.optional(2) ? gather(widened(call.input(2)), target)
                                 : filled(shape_of(target), 1, x.dtype());
  const Term chosen = squeeze(emit(ops::GatherElements{1}, {x, unsqueeze(target, {1})}), {1});
  Term loss = emit(ops::Neg{}, {chosen}) * weight;
  if (ignored) {
    loss = where(ignored, x.like(0), loss);
    weight = where(ignored, x.like(0), weight);
  }
  const auto reduction = call.attributes.get<std::string>("reduction", "mean");
  if (reduction == "sum" || reduction == "mean") {
    loss = reshape(reduction == "sum" ? sum(loss, {}) : sum(loss, {}) / sum(weight, {}), Ints{});
  } else if (reduction != "none") {
    unsupported("reduction '{}' is not supported", reduction);
  }
  return cast(loss, log_probabilities.dtype());
}

Terms cross_entropy_loss(Call& call) {
  const Term log_probabilities = emit(ops::LogSoftmax{1}, {call.input(0)});
  return {likelihood_loss(call, log_probabilities), log_probabilities};
}

}  // namespace

ImportRules composite_rules() {
  return {{"AffineGrid", {affine_grid, 2, "MatMul"}},
          {"CausalConvWithState", {causal_conv, 4, "Concat and Conv"}},
          {"CenterCropPad", {center_crop_pad, 2, "Pad"}},
          {"Col2Im", {columns_to_image, 3, "ScatterElements"}},
          {"DeformConv", {deformable_conv, 5, "GridSample and Conv; two spatial axes only"}},
          {"Expm1", {exp_minus_one, 1, "Arithmetic"}},
          {"GeGLU", {gated, 2, "Gelu and Mul"}},
          {"GroupedMatMul", {grouped_matmul, 4, "Gather and MatMul"}},
          {"Log1p", {log_of_one_plus, 1, "Arithmetic"}},
          {"MeanVarianceNormalization", {mean_variance_normalization, 1, "Arithmetic"}},
          {"NegativeLogLikelihoodLoss",
           {[](Call& call) { return Terms{likelihood_loss(call, call.input(0))}; }, 3,
            "GatherElements"}},
          {"SoftmaxCrossEntropyLoss", {cross_entropy_loss, 3, "LogSoftmax and GatherElements"}},
          {"SwiGLU", {gated, 2, "Swish and Mul"}}};
}

}  // namespace octavo::onnx

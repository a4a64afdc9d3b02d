// Operators whose form or meaning has changed from one opset to another.
#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/onnx/rules/rules.h"
#include "ops/nn/matrix.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"

namespace octavo::onnx {
namespace {

// Converts an operator whose attributes became inputs in a later opset. `names` are those
// attributes, in the order of the inputs from 1 on. Each is a list of integers, or else a float.
Terms with_attributes_as_inputs(Call& call, std::initializer_list<std::string_view> names) {
  size_t input = 1;
  for (const std::string_view name : names) {
    if (name == "min" || name == "max" || name == "value") {
      if (const auto value = call.attributes.find<float>(name))
        call.set_input(input, call.input(0).like(*value));
    } else if (const Ints values = call.attributes.get<Ints>(name, {}); !values.empty()) {
      call.set_input(input, call.input(0).ints(values));
    }
    ++input;
  }
  return call.add();
}

Terms with_axes(Call& call) { return with_attributes_as_inputs(call, {"axes"}); }
Terms clip(Call& call) { return with_attributes_as_inputs(call, {"min", "max"}); }
Terms pad(Call& call) { return with_attributes_as_inputs(call, {"pads", "value"}); }
Terms slice_rule(Call& call) { return with_attributes_as_inputs(call, {"starts", "ends", "axes"}); }
Terms split_rule(Call& call) { return with_attributes_as_inputs(call, {"split"}); }
Terms reshape_rule(Call& call) { return with_attributes_as_inputs(call, {"shape"}); }

Terms top_k(Call& call) {
  if (const auto k = call.attributes.find<int64_t>("k")) {
    call.set_input(1, call.input(0).ints({*k}));
  }
  call.output_count = std::max<size_t>(call.output_count, 2);
  return call.add();
}

Terms concat_rule(Call& call) {
  if (call.opset < 4 && !call.attributes.has("axis")) call.attributes.set("axis", int64_t{1});
  return call.add();
}

// Gives `operand` trailing axes of 1, so that it lines up with `x` from `axis` on.
Term aligned_at(Term operand, Term x, int64_t axis) {
  return unsqueeze(operand, arrays::axis_range(operand.rank(), x.rank() - axis));
}

Terms binary(Call& call) {
  if (call.opset < 7) {
    const std::optional<int64_t> axis = call.attributes.find<int64_t>("axis");
    if (call.attributes.get<bool>("broadcast", false) && axis) {
      const Term x = call.input(0);
      call.set_input(1, aligned_at(call.input(1), x, normalize_axis(*axis, x.rank())));
    }
  }
  return call.add();
}

Terms prelu(Call& call) {
  if (call.opset < 7 && call.input(1).rank() == 1) {
    call.set_input(1, aligned_at(call.input(1), call.input(0), 1));
  }
  return call.add();
}

Terms gemm(Call& call) {
  if (call.opset < 7) call.attributes.ignore({"broadcast"});
  Term a = call.input(0);
  if (call.opset < 29 || a.rank() == 2) return call.add();
  const ops::Gemm op = *call.op("Gemm").as<ops::Gemm>();
  if (op.transA && a.rank() > 1) a = swap_axes(a, -1, -2);
  const Term y = matmul(a, op.transB ? swap_axes(call.input(1), 0, 1) : call.input(1)) * op.alpha;
  return {call.optional(2) && op.beta != 0 ? y + call.input(2) * op.beta : y};
}

Terms softmax(Call& call) {
  if (call.opset >= 13) return call.add();
  return {flattened_softmax(call.type, call.input(0), call.attributes.get<int64_t>("axis", 1))};
}

Terms batch_normalization(Call& call) {
  call.attributes.ignore({"momentum", "is_test"});
  if (call.attributes.get<bool>("training_mode", false) || call.output_count > 1) {
    unsupported("training mode is not supported; export the model for inference");
  }
  if (!call.attributes.get<bool>("spatial", true) && call.input(1).rank() != 1) {
    unsupported("statistics for each position (spatial=0) are not supported");
  }
  return call.add();
}

Terms group_normalization(Call& call) {
  const Term x = call.input(0);
  const Dim channels = x.type().dim(1);
  for (const size_t index : {1, 2}) {
    const Term given = call.input(index);
    if (call.opset >= 21 || given.type().dim(0) == channels) continue;
    const Term groups = extent(given, 0);
    const Term repeated = expand(unsqueeze(given, {1}), concat({groups, extent(x, 1) / groups}));
    call.set_input(index, reshape(repeated, Ints{-1}));
  }
  call.attributes.ignore({"stash_type"});
  return call.add();
}

// The reference code computes in at least the precision that stash_type can ask for.
Terms with_stash_type(Call& call) {
  call.attributes.ignore({"stash_type"});
  return call.add();
}

Terms dropout(Call& call) {
  call.attributes.ignore({"ratio", "seed", "is_test"});
  const auto is_zero = [](Term term) {
    return term.constant() && scalar_of(*term.constant()) == 0;
  };
  if (call.optional(2) && !is_zero(call.input(2)) && !is_zero(call.optional(1))) {
    unsupported("training mode is not supported; export the model for inference");
  }
  const Term x = call.input(0);
  if (call.output_count == 1) return {x};
  return {x, filled(shape_of(x), 1, call.opset < 10 ? x.dtype() : DType::kBool)};
}

// Before opset 11, "nearest" rounded up along an axis that shrinks, and down along one that grows.
Terms resize_by_scales(Call& call) {
  call.expect_inputs(2);
  const std::optional<Floats> listed = call.attributes.find<Floats>("scales");
  const Term scales = listed ? Term{&call.builder, call.builder.floats(*listed)} : call.input(1);
  ops::Resize op{.coordinate_transformation_mode = "asymmetric",
                 .mode = call.attributes.get<std::string>("mode", "nearest"),
                 .nearest_mode = "floor"};
  if (op.mode == "bilinear") op.mode = "linear";
  const Term x = call.input(0);
  const auto shrinks = [](float scale) { return scale < 1; };
  if (op.mode != "nearest" || call.type == "Upsample" ||
      (scales.constant() && std::ranges::none_of(to_floats(*scales.constant()), shrinks))) {
    return {emit(op, {x, {}, scales})};
  }
  ops::Resize shrink = op;
  shrink.nearest_mode = "ceil";
  const Term shrunk = emit(shrink, {x, {}, minimum(scales, scales.like(1))});
  return {emit(op, {shrunk, {}, maximum(scales, scales.like(1))})};
}

Terms resize(Call& call) {
  if (call.opset < 11) return resize_by_scales(call);
  // Until opset 13 an input was left out by making it empty.
  for (size_t index = 1; index < call.inputs.size(); ++index) {
    const Term input = call.optional(index);
    if (input && input.type().is_static() && input.type().shape() == Shape{0}) {
      call.set_input(index, {});
    }
  }
  return call.add();
}

Terms roi_align(Call& call) {
  if (call.opset < 16 && !call.attributes.has("coordinate_transformation_mode")) {
    call.attributes.set("coordinate_transformation_mode", std::string("output_half_pixel"));
  }
  return call.add();
}

Terms grid_sample(Call& call) {
  const auto mode = call.attributes.get<std::string>("mode", "linear");
  if (mode == "bilinear" || mode == "bicubic") call.attributes.set("mode", mode.substr(2));
  return call.add();
}

// ONNX's reference counts a dilated window's taps that overhang the input, and runtimes do not.
Terms average_pool(Call& call) {
  const Op op = call.op(call.type);
  const ops::AveragePool& pool = *op.as<ops::AveragePool>();
  const auto spaced = [](int64_t dilation) { return dilation > 1; };
  if (pool.ceil_mode && pool.count_include_pad &&
      std::ranges::any_of(pool.window.dilations, spaced)) {
    unsupported("dilations with both ceil_mode and count_include_pad have no agreed meaning");
  }
  return call.add(op);
}

// Saturation and rounding concern only the 8-bit floats, which are refused.
Terms cast_rule(Call& call) {
  call.attributes.ignore({"saturate", "round_mode"});
  if (call.type == "Cast") return call.add();
  return {cast(call.input(0), call.input(1).dtype())};
}

// The conversion of an operator whose rule only carries a note for the docs.
Terms unchanged(Call& call) { return call.add(); }

Terms quantize_linear(Call& call) {
  call.attributes.ignore({"saturate"});
  const DType precision = call.dtype_attribute("precision").value_or(call.input(1).dtype());
  if (is_float(call.input(0).dtype()) && is_float(precision)) {
    for (const size_t index : {0, 1}) call.set_input(index, cast(call.input(index), precision));
  }
  return call.add(call.op("QuantizeLinear"));
}

Terms dequantize_linear(Call& call) {
  const DType dtype = call.dtype_attribute("output_dtype").value_or(call.input(1).dtype());
  if (dtype != call.input(1).dtype()) call.set_input(1, widened(call.input(1)));
  return {cast(call.add(call.op("DequantizeLinear")).at(0), dtype)};
}

Terms constant(Call& call) {
  Attributes& attributes = call.attributes;
  Builder& builder = call.builder;
  ValueId id;
  for (const char* name : {"value", "sparse_value"}) {
    if (const auto tensor = attributes.find<Tensor>(name)) id = builder.constant(*tensor);
  }
  if (const auto value = attributes.find<float>("value_float")) id = builder.scalar(*value);
  if (const auto values = attributes.find<Floats>("value_floats")) id = builder.floats(*values);
  if (const auto values = attributes.find<Ints>("value_ints")) id = builder.ints(*values);
  if (const auto value = attributes.find<int64_t>("value_int")) {
    id = builder.constant(Tensor::scalar(*value));
  }
  attributes.expect_all_read();
  if (!id) fail("it has no value");
  return {{&builder, id}};
}

}  // namespace

Term flattened_softmax(std::string_view type, Term x, int64_t axis) {
  const auto along = [&](Term input, int64_t only) {
    Call call{*x.builder, type, kNewestOpset, {input.id}, 1};
    call.attributes.set("axis", only);
    return call.add().at(0);
  };
  if (axis == -1) return along(x, axis);
  if (x.type().has_rank()) {
    Ints wide;
    for (int64_t next = normalize_axis(axis, x.rank()); next < x.rank(); ++next) {
      if (x.type().dim(next) != Dim(1)) wide.push_back(next);
    }
    if (wide.size() <= 1) return along(x, wide.empty() ? axis : wide[0]);
  }
  return reshape(along(emit(ops::Flatten{axis}, {x}), 1), shape_of(x));
}

ImportRules version_rules() {
  ImportRules rules = {
      {"AveragePool", {average_pool, 0, "No dilations with both ceil_mode and count_include_pad"}},
      {"BatchNormalization",
       {batch_normalization, 0,
        "Not in training mode, and no statistics for each position (spatial=0)"}},
      {"Cast", {cast_rule}},
      {"CastLike", {cast_rule, 2, "Cast"}},
      {"Clip", {clip}},
      {"Concat", {concat_rule}},
      {"Constant", {constant, 0, "A constant; sparse ones become dense"}},
      {"DequantizeLinear", {dequantize_linear}},
      {"Dropout", {dropout, 3, "Nothing; not in training mode"}},
      {"Gemm", {gemm, 3}},
      {"GridSample", {grid_sample, 0, "Up to 5 spatial axes"}},
      {"GroupNormalization", {group_normalization}},
      {"PRelu", {prelu}},
      {"Pad", {pad}},
      {"QuantizeLinear", {quantize_linear, 0, "Only to integer types"}},
      {"Reshape", {reshape_rule}},
      {"Resize", {resize}},
      {"RoiAlign", {roi_align}},
      {"Scan", {unchanged, 0, "No sequence_lens in opset 8"}},
      {"Scatter",
       {[](Call& call) { return call.add(call.op("ScatterElements")); }, 3, "ScatterElements"}},
      {"Slice", {slice_rule}},
      {"Split", {split_rule}},
      {"TopK", {top_k}},
      {"Unique", {unchanged, 0, "No empty slices along the axis"}},
      {"Upsample", {resize_by_scales, 2, "Resize"}},
      {"com.microsoft.DequantizeLinear", {dequantize_linear, 3, "DequantizeLinear"}},
      {"com.microsoft.QuantizeLinear", {quantize_linear, 3, "QuantizeLinear"}}};
  for (const char* type :
       {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
        "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Squeeze", "Unsqueeze"}) {
    rules[type] = {with_axes};
  }
  for (const char* type :
       {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"}) {
    rules[type] = {binary};
  }
  for (const char* type : {"Hardmax", "LogSoftmax", "Softmax"}) rules[type] = {softmax, 1};
  for (const char* type : {"LayerNormalization", "RMSNormalization", "Range"}) {
    rules[type] = {with_stash_type};
  }
  return rules;
}

}  // namespace octavo::onnx

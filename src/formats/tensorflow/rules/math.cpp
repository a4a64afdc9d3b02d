// Arithmetic, activations, reductions and matrix products.
#include <array>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/fourier.h"
#include "formats/tensorflow/rules/rules.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/matrix.h"
#include "ops/registry.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/sorting.h"

namespace octavo::tensorflow {
namespace {

constexpr std::string_view kSpectrum = "RFFT and ComplexAbs";

// Adds the operator of this name, with its default attributes.
ValueId add(Call& c, std::string_view name, ValueIds inputs) {
  const std::optional<Op> op = ops::registry().make(name);
  OCTAVO_ASSERT(op.has_value());
  return c.b.add(*op, std::move(inputs));
}

ValueId unary(Call& c, std::string_view name) { return add(c, name, {c.input(0)}); }
ValueId binary(Call& c, std::string_view name) { return add(c, name, {c.input(0), c.input(1)}); }
ValueId square(Call& c, ValueId x) { return add(c, "Mul", {x, x}); }

// For Expm1 and Log1p. Near zero, adding or subtracting 1 would round the answer away, so it uses
// the series x (1 + a x + b x² + c x³), which is exact to float32 up to the limit.
ValueId by_series_near_zero(Call& c, const std::array<double, 3>& coefficients, ValueId otherwise) {
  constexpr double kLimit = 0.03;
  const ValueId x = c.input(0);
  ValueId series = c.like_input(coefficients[2]);
  for (const double coefficient : {coefficients[1], coefficients[0], 1.0})
    series = add(c, "Add", {add(c, "Mul", {series, x}), c.like_input(coefficient)});
  const ValueId is_small = add(c, "Less", {unary(c, "Abs"), c.like_input(kLimit)});
  return add(c, "Where", {is_small, add(c, "Mul", {series, x}), otherwise});
}

// The rule for an operator that has the same name and meaning in TensorFlow and in Octavo.
Results same(Call& c) { return add(c, c.node.op, c.inputs); }

Results equal(Call& c) {
  c.attributes.ignore({"incompatible_shape_error"});  // Such shapes are always an error here.
  const ValueId result = binary(c, "Equal");
  return c.node.op == "Equal" ? result : add(c, "Not", {result});
}

Results add_all(Call& c) {
  ValueId sum = c.input(0);
  for (size_t i = 1; i < c.inputs.size(); ++i) sum = add(c, "Add", {sum, c.input(i)});
  return sum;
}

// Gives 0 wherever the second input is 0.
ValueId zero_for_zero(Call& c, std::string_view name) {
  const ValueId zero = c.like_input(0);
  return add(c, "Where", {add(c, "Equal", {c.input(1), zero}), zero, binary(c, name)});
}

Results clip(Call& c) {
  const auto is_scalar = [&](size_t i) { return c.type(i).has_rank() && c.type(i).rank() == 0; };
  if (is_scalar(1) && is_scalar(2)) return add(c, "Clip", c.inputs);
  return add(c, "Max", {add(c, "Min", {c.input(0), c.input(2)}), c.input(1)});
}

Results cast_rule(Call& c) {
  c.attributes.ignore({"SrcT"});
  if (c.attributes.get<bool>("Truncate", false)) unsupported("Truncate is not supported");
  return arrays::cast_to(c.b, c.input(0), c.attributes.get<DType>("DstT"));
}

template <class Reduce>
Results reduce(Call& c) {
  const ops::Reduction reduction{.keepdims = c.attributes.get<bool>("keep_dims", false),
                                 .noop_with_empty_axes = true};
  return arrays::reduce(c.b, Reduce{reduction}, c.input(0), c.input(1));
}

template <class Extreme>
Results find_extreme(Call& c) {
  const Extreme op{.axis = arrays::known_int(c.b, c.input(1), "the axis"), .keepdims = false};
  const DType dtype = c.attributes.get<DType>("output_type", DType::kInt64);
  return arrays::cast_to(c.b, c.b.add(op, {c.input(0)}), dtype);
}

Results cumulative_sum(Call& c) {
  const ops::CumSum op{.exclusive = c.attributes.get<bool>("exclusive", false),
                       .reverse = c.attributes.get<bool>("reverse", false)};
  return c.b.add(op, {c.input(0), c.input(1)});
}

Results top_k(Call& c) {
  c.attributes.ignore({"sorted"});  // Sorted results are valid either way.
  const ValueId k = c.node.op == "TopK" ? c.b.ints({c.attributes.get<int64_t>("k")})
                                        : arrays::index_list(c.b, c.input(1));
  ValueIds results = c.b.add(ops::TopK{}, {c.input(0), k}, 2);
  results[1] =
      arrays::cast_to(c.b, results[1], c.attributes.get<DType>("index_type", DType::kInt32));
  return results;
}

Results unique(Call& c) {
  // Of the wider integers, ONNX Runtime has only int64 here.
  const DType dtype = c.type(0).dtype;
  const ValueId x = arrays::cast_to(c.b, c.input(0), is_float(dtype) ? dtype : DType::kInt64);
  const ValueIds results = c.b.add(ops::Unique{.sorted = false}, {x}, 3);
  const DType index_type = c.attributes.get<DType>("out_idx", DType::kInt32);
  return ValueIds{arrays::cast_to(c.b, results[0], dtype),
                  arrays::cast_to(c.b, results[2], index_type)};
}

Results mat_mul(Call& c) {
  c.attributes.ignore({"Ta", "Tb", "grad_a", "grad_b", "grad_x", "grad_y"});
  const bool batched = c.node.op != "MatMul";
  const DType dtype = c.attributes.get<DType>("Tout", c.type(0).dtype);
  return arrays::mat_mul(c.b, arrays::cast_to(c.b, c.input(0), dtype),
                         arrays::cast_to(c.b, c.input(1), dtype),
                         c.attributes.get<bool>(batched ? "adj_x" : "transpose_a", false),
                         c.attributes.get<bool>(batched ? "adj_y" : "transpose_b", false));
}

// The magnitudes of the Fourier transform of the last axis, which is cut or padded to the length.
Results spectrum(Call& c) {
  const int64_t length = arrays::known_int(c.b, c.input(1), "the length of the transform");
  const Tensor waves = fourier_basis(length, length, c.filled);
  const ValueId basis = c.b.constant(cast(waves, c.type(0).dtype));
  const ValueId x =
      c.b.add(ops::Slice{}, {c.input(0), c.b.ints({0}), c.b.ints({length}), c.b.ints({-1})});
  const ValueId samples =
      arrays::slice(c.b, arrays::shape_of(c.b, x), c.b.ints({-1}), c.b.ints({-1}));
  const auto squared_part = [&](int64_t part) {
    const ValueId columns = add(
        c, "Slice", {basis, c.b.ints({part}), c.b.ints({INT64_MAX}), c.b.ints({1}), c.b.ints({2})});
    return square(c, add(c, "MatMul", {x, add(c, "Slice", {columns, c.b.ints({0}), samples})}));
  };
  return add(c, "Sqrt", {add(c, "Add", {squared_part(0), squared_part(1)})});
}

}  // namespace

Rules math_rules() {
  using C = Call&;
  using R = Results;
  Rules rules = {
      {"AddN", add_all},
      {"AddV2", [](C c) -> R { return binary(c, "Add"); }},
      {"All", reduce<ops::ReduceMin>},
      {"Any", reduce<ops::ReduceMax>},
      {"ArgMax", find_extreme<ops::ArgMax>},
      {"ArgMin", find_extreme<ops::ArgMin>},
      {"BatchMatMul", mat_mul},
      {"BatchMatMulV2", mat_mul},
      {"BatchMatMulV3", mat_mul},
      {"Cast", cast_rule},
      {"ClipByValue", clip},
      {"Cumsum", cumulative_sum},
      {"DivNoNan", [](C c) -> R { return zero_for_zero(c, "Div"); }},
      {"Einsum",
       [](C c) -> R {
         return c.b.add(ops::Einsum{c.attributes.get<std::string>("equation")}, c.inputs);
       }},
      {"Equal", equal},
      {"Erfc",
       [](C c) -> R {
         return add(c, "Sub", {c.like_input(1), unary(c, "Erf")});
       }},
      {"EuclideanNorm", reduce<ops::ReduceL2>},
      {"Expm1",
       [](C c) -> R {
         return by_series_near_zero(c, {1.0 / 2, 1.0 / 6, 1.0 / 24},
                                    add(c, "Sub", {unary(c, "Exp"), c.like_input(1)}));
       }},
      {"FloorDiv", of_two<arrays::floor_div>},
      {"FloorMod", of_two<arrays::floor_mod>},
      {"GreaterEqual", [](C c) -> R { return binary(c, "GreaterOrEqual"); }},
      {"Inv", [](C c) -> R { return unary(c, "Reciprocal"); }},
      {"Invert", [](C c) -> R { return unary(c, "BitwiseNot"); }},
      {"IsFinite",
       [](C c) -> R {
         return add(c, "Not", {add(c, "Or", {unary(c, "IsInf"), unary(c, "IsNaN")})});
       }},
      {"IsNan", [](C c) -> R { return unary(c, "IsNaN"); }},
      {"LeakyRelu",
       [](C c) -> R {
         return c.b.add(ops::LeakyRelu{c.attributes.get<float>("alpha", 0.2F)}, c.inputs);
       }},
      {"LessEqual", [](C c) -> R { return binary(c, "LessOrEqual"); }},
      {"Log1p",
       [](C c) -> R {
         return by_series_near_zero(c, {-1.0 / 2, 1.0 / 3, -1.0 / 4},
                                    add(c, "Log", {add(c, "Add", {c.input(0), c.like_input(1)})}));
       }},
      {"LogicalAnd", [](C c) -> R { return binary(c, "And"); }},
      {"LogicalNot", [](C c) -> R { return unary(c, "Not"); }},
      {"LogicalOr", [](C c) -> R { return binary(c, "Or"); }},
      {"MatMul", mat_mul},
      {"Max", reduce<ops::ReduceMax>},
      {"Maximum", [](C c) -> R { return binary(c, "Max"); }},
      {"Mean", reduce<ops::ReduceMean>},
      {"Min", reduce<ops::ReduceMin>},
      {"Minimum", [](C c) -> R { return binary(c, "Min"); }},
      {"Mod", [](C c) -> R { return c.b.add(ops::Mod{.fmod = true}, c.inputs); }},
      {"MulNoNan", [](C c) -> R { return zero_for_zero(c, "Mul"); }},
      {"NotEqual", equal},
      {"Prod", reduce<ops::ReduceProd>},
      {"RealDiv", [](C c) -> R { return binary(c, "Div"); }},
      {"Relu6",
       [](C c) -> R {
         return add(c, "Clip", {c.input(0), c.like_input(0), c.like_input(6)});
       }},
      {"Rint", [](C c) -> R { return unary(c, "Round"); }},
      {"Rsqrt", [](C c) -> R { return add(c, "Reciprocal", {unary(c, "Sqrt")}); }},
      {"Select", of_three<arrays::select>},
      {"SelectV2", [](C c) -> R { return add(c, "Where", c.inputs); }},
      {"Square", [](C c) -> R { return square(c, c.input(0)); }},
      {"SquaredDifference", [](C c) -> R { return square(c, binary(c, "Sub")); }},
      {"Sum", reduce<ops::ReduceSum>},
      {"TopK", top_k},
      {"TopKV2", top_k},
      {"Unique", unique},
      {kSpectrum, spectrum},
  };
  for (const char* name :
       {"Abs",     "Acos",       "Acosh",      "Add",        "Asin",  "Asinh",   "Atan",
        "Atanh",   "BitwiseAnd", "BitwiseOr",  "BitwiseXor", "Ceil",  "Cos",     "Cosh",
        "Div",     "Elu",        "Erf",        "Exp",        "Floor", "Greater", "IsInf",
        "Less",    "Log",        "LogSoftmax", "Mul",        "Neg",   "Pow",     "Reciprocal",
        "Relu",    "Round",      "Selu",       "Sigmoid",    "Sign",  "Sin",     "Sinh",
        "Softmax", "Softplus",   "Softsign",   "Sqrt",       "Sub",   "Tan",     "Tanh"}) {
    rules[name] = same;
  }
  return rules;
}

void fuse_spectra(Nodes& nodes) {
  for (NodeDef& node : nodes) {
    if (!node.is({"ComplexAbs"}) || node.inputs.size() != 1) continue;
    if (const NodeDef* transform = nodes.source(node.inputs[0], {"RFFT"})) {
      node.op = kSpectrum;
      node.inputs = transform->inputs;
      node.attributes = {};
    }
  }
}

}  // namespace octavo::tensorflow

// Constants, variables, and operators that make or move elements.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/common/ops/array_ops.h"
#include "formats/tensorflow/rules/rules.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::tensorflow {
namespace {

Results constant(Call& c) {
  c.attributes.ignore({"dtype", "value"});
  if (!c.node.value) fail("it has no value");
  return c.b.constant(c.node.value());
}

// For inference a variable is a constant, and so is the handle to one.
Results variable(Call& c) {
  c.attributes.ignore({"allowed_devices", "container", "debug_name", "shared_name"});
  if (!c.node.value) unsupported("variables inside control flow are not supported");
  const ValueId value = constant(c).values[0];
  const Shape saved = c.b.type(value).shape();
  const Ints stated = c.attributes.get<Ints>("shape", {});
  const auto fits = [](int64_t size, int64_t found) { return size < 0 || size == found; };
  if (!stated.empty() && !std::ranges::equal(stated, saved, fits)) {
    fail("it is {}, but {} in the checkpoint; is that this model's?", to_string(stated),
         to_string(saved));
  }
  return value;
}

Results identity(Call& c) {
  c.attributes.ignore({"dtype", "first_n", "message", "shape", "summarize"});
  return c.input(0);
}

ValueId as_out_type(Call& c, ValueId x) {
  return arrays::cast_to(c.b, x, c.attributes.get<DType>("out_type", DType::kInt32));
}

Results shapes(Call& c) {
  ValueIds results;
  for (const ValueId x : c.inputs) results.push_back(as_out_type(c, arrays::shape_of(c.b, x)));
  return results;
}

Results rank(Call& c) {
  return as_out_type(c, c.b.add(ops::Size{}, {arrays::shape_of(c.b, c.input(0))}));
}

Results fill(Call& c) {
  c.attributes.ignore({"index_type"});
  return arrays::fill(c.b, c.input(0), c.input(1));
}

Results fill_like(Call& c) {
  const ValueId value = c.like_input(c.node.op == "OnesLike" ? 1 : 0);
  return arrays::fill(c.b, arrays::shape_of(c.b, c.input(0)), value);
}

Results concat(Call& c) {
  if (c.inputs.size() < 2) fail("it has {} inputs, but needs an axis and parts", c.inputs.size());
  ValueIds parts = c.inputs;
  const auto axis = c.node.op == "Concat" ? parts.begin() : parts.end() - 1;
  const ops::Concat op{.axis = arrays::known_int(c.b, *axis, "the axis")};
  parts.erase(axis);
  return c.b.add(op, parts);
}

Results unpack(Call& c) {
  return arrays::unpack(c.b, c.input(0), c.attributes.get<int64_t>("axis", 0),
                        c.attributes.get<int64_t>("num"));
}

Results split_rule(Call& c) {
  const auto count = c.attributes.get<int64_t>("num_split");
  if (c.node.op == "Split") return arrays::split(c.b, c.input(1), c.input(0), {}, count);
  return arrays::split(c.b, c.input(0), c.input(2), c.input(1), count);
}

Results strided_slice(Call& c) {
  return arrays::strided_slice(c.b, c.input(0), c.input(1), c.input(2), c.input(3),
                               arrays::read_slice_masks(c.attributes));
}

Results mirror_pad(Call& c) {
  const auto mode = c.attributes.get<std::string>("mode");
  if (mode != "REFLECT" && mode != "SYMMETRIC") fail("mode '{}' is not known", mode);
  return arrays::pad(c.b, c.input(0), c.input(1), {}, lower_case(mode));
}

Results gather(Call& c) {
  c.attributes.ignore({"dtype", "validate_indices"});
  const auto batch_dims = c.attributes.get<int64_t>("batch_dims", 0);
  const int64_t axis =
      c.node.op == "GatherV2" ? arrays::known_int(c.b, c.input(2), "the axis") : batch_dims;
  return arrays::gather(c.b, c.input(0), c.input(1), axis, batch_dims);
}

// The indices of a GatherNd or a scatter.
ValueId coordinates(Call& c, size_t input) {
  const auto policy = c.attributes.get<std::string>("bad_indices_policy", "");
  if (policy == "IGNORE") unsupported("bad_indices_policy '{}' is not supported", policy);
  return arrays::cast_to(c.b, c.input(input), DType::kInt64);
}

Results scatter(Call& c) {
  const ValueId zeros = arrays::fill(c.b, c.input(2), c.b.scalar(0, c.type(1).dtype));
  return c.b.add(ops::ScatterND{.reduction = "add"}, {zeros, coordinates(c, 0), c.input(1)});
}

Results scatter_into(Call& c) {
  const ops::ScatterND op{.reduction = c.node.op == "TensorScatterAdd" ? "add" : "none"};
  return c.b.add(op, {c.input(0), coordinates(c, 1), c.input(2)});
}

Results one_hot(Call& c) {
  return arrays::one_hot(c.b, c.input(0), c.input(1), c.input(2), c.input(3),
                         c.attributes.get<int64_t>("axis", -1));
}

// ReverseSequence takes only the first two axes for the batch and the sequence.
Results reverse_sequence(Call& c) {
  const int64_t rank = c.type(0).rank();
  Ints perm = {normalize_axis(c.attributes.get<int64_t>("batch_dim", 0), rank),
               normalize_axis(c.attributes.get<int64_t>("seq_dim"), rank)};
  for (const int64_t axis : iota(rank)) {
    if (axis != perm[0] && axis != perm[1]) perm.push_back(axis);
  }
  const ValueId x = c.b.add(ops::Transpose{.perm = perm}, {c.input(0)});
  const ValueId y = c.b.add(ops::ReverseSequence{.batch_axis = 0, .time_axis = 1},
                            {x, arrays::index_list(c.b, c.input(1))});
  return c.b.add(ops::Transpose{.perm = inverse_permutation(perm)}, {y});
}

Results band_part(Call& c) {
  ValueId x = c.input(0);
  const int64_t below = arrays::known_int(c.b, c.input(1), "num_lower");
  const int64_t above = arrays::known_int(c.b, c.input(2), "num_upper");
  const auto diagonal = [&](int64_t index) { return c.b.constant(Tensor::scalar(index)); };
  if (below >= 0) x = c.b.add(ops::Trilu{.upper = true}, {x, diagonal(-below)});
  if (above >= 0) x = c.b.add(ops::Trilu{.upper = false}, {x, diagonal(above)});
  return x;
}

}  // namespace

Rules array_rules() {
  using C = Call&;
  using R = Results;
  return {
      {"BroadcastTo", [](C c) -> R { return arrays::fill(c.b, c.input(1), c.input(0)); }},
      {"CheckNumerics", identity},
      {"Concat", concat},
      {"ConcatV2", concat},
      {"Const", constant},
      {"EnsureShape", identity},
      {"ExpandDims", of_two<arrays::expand_dims>},
      {"Fill", fill},
      {"Gather", gather},
      {"GatherNd",
       [](C c) -> R {
         return c.b.add(ops::GatherND{}, {c.input(0), coordinates(c, 1)});
       }},
      {"GatherV2", gather},
      {"Identity", identity},
      {"IdentityN", [](C c) -> R { return c.inputs; }},
      {"MatrixBandPart", band_part},
      {"MirrorPad", mirror_pad},
      {"OneHot", one_hot},
      {"OnesLike", fill_like},
      {"Pack",
       [](C c) -> R { return arrays::pack(c.b, c.inputs, c.attributes.get<int64_t>("axis", 0)); }},
      {"Pad", [](C c) -> R { return arrays::pad(c.b, c.input(0), c.input(1)); }},
      {"PadV2", [](C c) -> R { return arrays::pad(c.b, c.input(0), c.input(1), c.input(2)); }},
      // Numeric placeholders are graph inputs, and never reach this rule.
      {"Placeholder", [](C) -> R { unsupported("only inputs of numbers are supported"); }},
      {"PlaceholderWithDefault", identity},
      {"PreventGradient", identity},
      {"Print", identity},
      {"Range", [](C c) -> R { return c.b.add(ops::Range{}, c.inputs); }},
      {"Rank", rank},
      {"ReadVariableOp", identity},
      {"Reshape", of_two<arrays::reshape>},
      {"ResourceGather", gather},
      {"ReverseSequence", reverse_sequence},
      {"ReverseV2", of_two<arrays::reverse>},
      {"ScatterNd", scatter},
      {"Shape", shapes},
      {"ShapeN", shapes},
      {"Size", [](C c) -> R { return as_out_type(c, c.b.add(ops::Size{}, c.inputs)); }},
      {"Slice", of_three<arrays::slice>},
      {"Snapshot", identity},
      {"Split", split_rule},
      {"SplitV", split_rule},
      {"Squeeze",
       [](C c) -> R {
         return arrays::squeeze(c.b, c.input(0), c.attributes.get<Ints>("squeeze_dims", {}));
       }},
      {"StopGradient", identity},
      {"StridedSlice", strided_slice},
      {"TensorScatterAdd", scatter_into},
      {"TensorScatterUpdate", scatter_into},
      {"Tile",
       [](C c) -> R {
         return c.b.add(ops::Tile{}, {c.input(0), arrays::index_list(c.b, c.input(1))});
       }},
      {"Transpose", of_two<arrays::transpose>},
      {"Unpack", unpack},
      {"VarHandleOp", variable},
      {"Variable", variable},
      {"VariableShape", shapes},
      {"VariableV2", variable},
      {"Where", [](C c) -> R { return arrays::true_indices(c.b, c.input(0)); }},
      {"ZerosLike", fill_like}};
}

}  // namespace octavo::tensorflow

// Shapes, slices, joins and lookups.
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/tflite/rules/rules.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::tflite {
namespace {

// An operator whose second input is a list of int64.
template <class Same>
Results with_list(Call& c) {
  return c.b.add(Same{}, {c.input(0), arrays::index_list(c.b, c.input(1))});
}

// The shape is the second input if that is a list, and otherwise an option.
Results reshape(Call& c) {
  Ints listed = c.options.get<Ints>("new_shape", {});
  if (listed == Ints{0}) listed.clear();  // The first converter's way to ask for a scalar.
  const bool given = c.has(1) && c.input_info(1).shape.size() == 1;
  const ValueId shape = given ? arrays::index_list(c.b, c.input(1)) : c.b.ints(listed);
  if (!c.input_info(0).is_complex()) return arrays::reshape(c.b, c.input(0), shape);
  return arrays::reshape(c.b, c.stored(0), c.b.add(ops::Concat{}, {shape, c.b.ints({2})}));
}

Results squeeze(Call& c) {
  Ints axes = c.options.get<Ints>("squeeze_dims", {});
  if (!c.input_info(0).is_complex()) return arrays::squeeze(c.b, c.input(0), axes);
  for (int64_t& axis : axes) axis -= axis < 0 ? 1 : 0;
  return arrays::squeeze(c.b, c.stored(0), axes);
}

Results shape(Call& c) {
  const ValueId x = c.stored(0);
  return c.input_info(0).is_complex() ? c.b.add(ops::ShapeOf{.end = -1}, {x})
                                      : arrays::shape_of(c.b, x);
}

Results rank(Call& c) { return c.b.add(ops::Size{}, shape(c).values); }

Results zeros_like(Call& c) {
  const ValueId x = c.input(0);
  return arrays::fill(c.b, arrays::shape_of(c.b, x), c.scalar(0, x));
}

// The shape that two shapes broadcast to is that of a tensor expanded to both.
Results broadcast_args(Call& c) {
  ValueId x = c.b.scalar(0, DType::kUInt8);
  for (const ValueId dims : c.inputs()) {
    x = c.b.add(ops::Expand{}, {x, arrays::index_list(c.b, dims)});
  }
  return arrays::shape_of(c.b, x);
}

Results concatenation(Call& c) {
  return c.activate(c.b.add(ops::Concat{.axis = c.options.get<int64_t>("axis", 0)}, c.inputs()));
}

Results pack(Call& c) {
  c.options.ignore({"values_count"});
  return arrays::pack(c.b, c.inputs(), c.options.get<int64_t>("axis", 0));
}

Results unpack(Call& c) {
  c.options.ignore({"num"});
  return arrays::unpack(c.b, c.input(0), c.options.get<int64_t>("axis", 0), c.output_count());
}

// (axis, x)
Results split_evenly(Call& c) {
  c.options.ignore({"num_splits"});
  return arrays::split(c.b, c.input(1), c.input(0), {}, c.output_count());
}

// (x, sizes, axis)
Results split_v(Call& c) {
  c.options.ignore({"num_splits"});
  return arrays::split(c.b, c.input(0), c.input(2), c.input(1), c.output_count());
}

Results strided_slice(Call& c) {
  const ValueId begin = c.input(1);
  ValueId end = c.input(2);
  if (c.options.get<bool>("offset", false)) end = c.b.add(ops::Add{}, {begin, end});
  return arrays::strided_slice(c.b, c.input(0), begin, end, c.input(3),
                               arrays::read_slice_masks(c.options));
}

Results pad(Call& c) {
  const bool constant =
      c.has(2) && c.input_info(2).is_quantized() && c.b.graph().constant(c.stored(2));
  const ValueId value = constant ? c.b.constant(c.real_constant(2)) : c.optional_input(2);
  return arrays::pad(c.b, c.input(0), c.input(1), value);
}

Results mirror_pad(Call& c) {
  const auto mode = c.options.get<int64_t>("mode", 0);
  if (mode > 1) fail("mode {} is neither REFLECT nor SYMMETRIC", mode);
  const bool reflects = static_cast<schema::MirrorMode>(mode) == schema::MirrorMode::REFLECT;
  return arrays::pad(c.b, c.input(0), c.input(1), {}, reflects ? "reflect" : "symmetric");
}

// With one scale for the whole table, only the rows that are looked up need dequantizing.
ValueId look_up(Call& c, size_t table, ValueId indices, int64_t axis, int64_t batch_dims) {
  const TensorInfo& info = c.input_info(table);
  if (!c.b.graph().constant(c.stored(table)) || info.quantization.scales.size() != 1) {
    return arrays::gather(c.b, c.input(table), indices, axis, batch_dims);
  }
  return dequantize(c.b, arrays::gather(c.b, c.stored(table), indices, axis, batch_dims), info);
}

Results gather(Call& c) {
  return look_up(c, 0, c.input(1), c.options.get<int64_t>("axis", 0),
                 c.options.get<int64_t>("batch_dims", 0));
}

Results embedding_lookup(Call& c) { return look_up(c, 1, c.input(0), 0, 0); }

Results gather_nd(Call& c) {
  return c.b.add(ops::GatherND{}, {c.input(0), arrays::cast_to(c.b, c.input(1), DType::kInt64)});
}

// The inputs are (indices, updates, shape). Updates of one element add up.
Results scatter_nd(Call& c) {
  const ValueId updates = c.input(1);
  const ValueId zeros = arrays::fill(c.b, c.input(2), c.scalar(0, updates));
  return c.b.add(ops::ScatterND{.reduction = "add"},
                 {zeros, arrays::cast_to(c.b, c.input(0), DType::kInt64), updates});
}

Results one_hot(Call& c) {
  return arrays::one_hot(c.b, c.input(0), c.input(1), c.input(2), c.input(3),
                         c.options.get<int64_t>("axis", 0));
}

Results where(Call& c) {
  return arrays::true_indices(c.b, arrays::cast_to(c.b, c.input(0), DType::kBool));
}

}  // namespace

Rules array_rules() {
  return {{"BROADCAST_ARGS", broadcast_args},
          {"BROADCAST_TO", with_list<ops::Expand>},
          {"CONCATENATION", concatenation},
          {"EMBEDDING_LOOKUP", embedding_lookup},
          {"EXPAND_DIMS", of_two<arrays::expand_dims>},
          {"FILL", of_two<arrays::fill>},
          {"GATHER", gather},
          {"GATHER_ND", gather_nd},
          {"MIRROR_PAD", mirror_pad},
          {"ONE_HOT", one_hot},
          {"PACK", pack},
          {"PAD", pad},
          {"PADV2", pad},
          {"RANGE", [](Call& c) -> Results { return c.b.add(ops::Range{}, c.inputs()); }},
          {"RANK", rank},
          {"RESHAPE", reshape},
          {"REVERSE_V2", of_two<arrays::reverse>},
          {"SCATTER_ND", scatter_nd},
          {"SELECT", of_three<arrays::select>},
          {"SELECT_V2", [](Call& c) -> Results { return c.b.add(ops::Where{}, c.inputs()); }},
          {"SHAPE", shape},
          {"SLICE", of_three<arrays::slice>},
          {"SPLIT", split_evenly},
          {"SPLIT_V", split_v},
          {"SQUEEZE", squeeze},
          {"STRIDED_SLICE", strided_slice},
          {"TILE", with_list<ops::Tile>},
          {"TRANSPOSE", of_two<arrays::transpose>},
          {"UNPACK", unpack},
          {"WHERE", where},
          {"ZEROS_LIKE", zeros_like}};
}

}  // namespace octavo::tflite

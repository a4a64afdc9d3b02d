// Layers that make, move or select elements.

#include "base/error.h"
#include "base/limits.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/channel_ops.h"
#include "formats/openvino/rules/layer.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::openvino {
namespace {

ValueId wide(const Layer& l, size_t input) {
  return arrays::cast_to(l.b, l.input(input), DType::kInt64);
}

// The length of a list with an entry for each axis.
int64_t axis_count(const Builder& b, ValueId list) {
  const int64_t count = b.type(list).shape()[0];
  limits::kAxes.check(count, "its output");
  return count;
}

ValueIds shape_of(const Layer& l) {
  return {arrays::shape_of(l.b, l.input(), l.dtype("output_type", "i64"))};
}

ValueIds reshape(const Layer& l) {
  if (!l.data.get<bool>("special_zero")) return {arrays::reshape(l.b, l.input(), l.input(1))};
  return {l.b.add(ops::Reshape{}, {l.input(), l.indices(1)})};
}

// OpenVINO keeps a listed axis whose size is not 1, where ONNX would refuse it.
ValueIds squeeze(const Layer& l) {
  l.data.ignore({"allow_axis_skip"});
  Ints axes = l.has(1) ? l.ints(1) : Ints();
  const size_t kept =
      std::erase_if(axes, [&](int64_t axis) { return conflict(l.type().dim(axis), 1); });
  return {axes.empty() && kept > 0 ? l.input() : arrays::squeeze(l.b, l.input(), axes)};
}

ValueIds unsqueeze(const Layer& l) {
  return {l.b.add(ops::Unsqueeze{}, {l.input(), l.indices(1)})};
}

ValueIds transpose(const Layer& l) { return {l.b.add(ops::Transpose{l.ints(1)}, {l.input()})}; }

ValueIds concat(const Layer& l) {
  return {l.b.add(ops::Concat{l.data.get<int64_t>("axis")}, l.inputs)};
}

ValueIds split_layer(const Layer& l) {
  l.data.ignore({"num_splits"});  // The outputs say the same.
  return arrays::split(l.b, l.input(), l.input(1), l.has(2) ? l.input(2) : ValueId(),
                       l.needed.size());
}

ValueIds slice(const Layer& l) {
  const ValueId axes = l.has(4) ? l.indices(4) : ValueId();
  return {l.b.add(ops::Slice{}, {l.input(), l.indices(1), l.indices(2), axes, l.indices(3)})};
}

ValueIds strided_slice(const Layer& l) {
  const auto mask = [&](std::string_view name) {
    const Ints flags = l.data.list<int64_t>(name);
    if (flags.size() > 32) fail("{} has {} entries", name, flags.size());
    int64_t bits = 0;
    for (size_t i = 0; i < flags.size(); ++i) bits |= int64_t{flags[i] != 0 ? 1 : 0} << i;
    return bits;
  };
  const ValueId strides =
      l.has(3) ? l.input(3)
               : l.b.add(ops::Expand{}, {l.b.ints({1}), arrays::shape_of(l.b, l.indices(1))});
  return {arrays::strided_slice(
      l.b, l.input(), l.input(1), l.input(2), strides,
      {mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"), mask("new_axis_mask"),
       mask("shrink_axis_mask"), /*clamps_begin=*/true})};
}

ValueIds pad(const Layer& l) {
  const std::string mode(l.data.choice("pad_mode", {"constant", "edge", "reflect", "symmetric"}));
  const ValueId value = l.has(3) && mode == "constant" ? l.input(3) : ValueId();
  return {
      arrays::pad(l.b, l.input(), arrays::pack(l.b, {l.indices(1), l.indices(2)}, 1), value, mode)};
}

// The shorter of the shape and the repeats gets ones in front.
ValueIds tile(const Layer& l) {
  Builder& b = l.b;
  ValueId x = l.input();
  ValueId repeats = l.indices(1);
  const int64_t extra = axis_count(b, repeats) - l.type().rank();
  if (extra > 0) x = b.add(ops::Unsqueeze{}, {x, b.ints(iota(extra))});
  if (extra < 0) repeats = b.add(ops::Concat{}, {b.ints(Ints(-extra, 1)), repeats});
  return {b.add(ops::Tile{}, {x, repeats})};
}

ValueIds broadcast_to(const Layer& l) {
  ValueId x = l.input();
  if (l.data.choice("mode", {"numpy", "bidirectional", "explicit"}) == "explicit") {
    Ints added = iota(axis_count(l.b, l.indices(1)));
    for (const int64_t axis : l.ints(2)) std::erase(added, axis);
    if (!added.empty()) x = l.b.add(ops::Unsqueeze{}, {x, l.b.ints(added)});
  }
  return {l.b.add(ops::Expand{}, {x, l.indices(1)})};
}

ValueIds range(const Layer& l) {
  const DType dtype = l.data.has("output_type") ? l.dtype("output_type", "") : l.type().dtype;
  ValueIds limits;
  for (const ValueId limit : l.inputs) limits.push_back(arrays::cast_to(l.b, limit, dtype));
  return {l.b.add(ops::Range{}, limits)};
}

ValueIds one_hot(const Layer& l) {
  l.data.choice("negative_indices_mode", {"ignore_negative"});
  return {arrays::one_hot(l.b, l.input(), l.input(1), l.input(2), l.input(3),
                          l.data.get<int64_t>("axis"))};
}

ValueIds gather(const Layer& l) {
  return {arrays::gather(l.b, l.input(), l.input(1), l.integer(2),
                         l.data.get<int64_t>("batch_dims", 0))};
}

ValueIds gather_elements(const Layer& l) {
  return {l.b.add(ops::GatherElements{l.data.get<int64_t>("axis")}, {l.input(), wide(l, 1)})};
}

ValueIds gather_nd(const Layer& l) {
  const auto batch_dims = l.data.get<int64_t>("batch_dims", 0);
  if (l.opset < 8 && batch_dims > 1) unsupported("batch_dims over 1 is supported from opset 8 on");
  return {l.b.add(ops::GatherND{batch_dims}, {l.input(), wide(l, 1)})};
}

std::string reduction_of(const Layer& l) {
  const std::string_view name = l.data.choice("reduction", {"none", "sum", "prod", "min", "max"});
  return std::string(name == "sum" ? "add" : name == "prod" ? "mul" : name);
}

ValueIds scatter_elements(const Layer& l) {
  l.data.choice("use_init_val", {"true"});
  return {l.b.add(ops::ScatterElements{l.integer(3), reduction_of(l)},
                  {l.input(), wide(l, 1), l.input(2)})};
}

ValueIds scatter_nd(const Layer& l) {
  return {l.b.add(ops::ScatterND{reduction_of(l)}, {l.input(), wide(l, 1), l.input(2)})};
}

ValueIds non_zero(const Layer& l) {
  return {arrays::cast_to(l.b, l.b.add(ops::NonZero{}, l.inputs), l.dtype("output_type", "i64"))};
}

template <class T>
ValueIds move_blocks(const Layer& l) {
  const bool blocks_first =
      l.data.choice("mode", {"blocks_first", "depth_first"}) == "blocks_first";
  return {l.b.add(T{l.data.get<int64_t>("block_size", 1), blocks_first ? "DCR" : "CRD"}, l.inputs)};
}

ValueIds shuffle_channels(const Layer& l) {
  return {channels::shuffle(l.b, l.input(), l.data.get<int64_t>("axis", 1),
                            l.data.get<int64_t>("group", 1))};
}

ValueIds roll(const Layer& l) {
  Builder& b = l.b;
  const Ints shifts = l.ints(1);
  const Ints axes = l.ints(2);
  limits::kAxes.check(axes.size(), "its list of axes");
  if (shifts.size() != 1 && shifts.size() != axes.size())
    fail("there must be one shift for each axis");
  ValueId x = l.input();
  for (size_t i = 0; i < axes.size(); ++i) {
    const ValueId axis = b.ints({normalize_axis(axes[i], l.type().rank())});
    const ValueId extent = b.add(ops::Gather{}, {arrays::shape_of(b, x), axis});
    const ValueId shift = b.add(ops::Mod{}, {b.ints({shifts[i % shifts.size()]}), extent});
    const ValueId cut = b.add(ops::Sub{}, {extent, shift});
    x = b.add(ops::Concat{axes[i]}, {b.add(ops::Slice{}, {x, cut, extent, axis}),
                                     b.add(ops::Slice{}, {x, b.ints({0}), cut, axis})});
  }
  return {x};
}

ValueIds reverse_sequence(const Layer& l) {
  const int64_t rank = l.type().rank();
  const ops::ReverseSequence op{normalize_axis(l.data.get<int64_t>("batch_axis", 0), rank),
                                normalize_axis(l.data.get<int64_t>("seq_axis", 1), rank)};
  return {l.b.add(op, {l.input(), l.indices(1)})};
}

}  // namespace

Rules array_rules() {
  return {{"Broadcast", {broadcast_to, 3}},
          {"Concat", {concat, SIZE_MAX}},
          {"DepthToSpace", {move_blocks<ops::DepthToSpace>, 1}},
          {"Gather", {gather, 3}},
          {"GatherElements", {gather_elements, 2}},
          {"GatherND", {gather_nd, 2}},
          {"NonZero", {non_zero, 1}},
          {"OneHot", {one_hot, 4}},
          {"Pad", {pad, 4}},
          {"Range", {range, 3}},
          {"Reshape", {reshape, 2}},
          {"ReverseSequence", {reverse_sequence, 2}},
          {"Roll", {roll, 3}},
          {"ScatterElementsUpdate", {scatter_elements, 4}},
          {"ScatterNDUpdate", {scatter_nd, 3}},
          {"ShapeOf", {shape_of, 1}},
          {"ShuffleChannels", {shuffle_channels, 1}},
          {"Slice", {slice, 5}},
          {"SpaceToDepth", {move_blocks<ops::SpaceToDepth>, 1}},
          {"Split", {split_layer, 2}},
          {"Squeeze", {squeeze, 2}},
          {"StridedSlice", {strided_slice, 4}},
          {"Tile", {tile, 2}},
          {"Transpose", {transpose, 2}},
          {"Unsqueeze", {unsqueeze, 2}},
          {"VariadicSplit", {split_layer, 3}}};
}

}  // namespace octavo::openvino

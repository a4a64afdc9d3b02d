#include "passes/folding/weights.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/elementwise.h"
#include "ops/nn/quantization.h"

namespace octavo::passes {
namespace {

// The constants that make up a weight. A plain constant has no scale.
struct Stored {
  Stored(const Graph& graph, ValueId weight) : name(graph.value(weight).name) {
    if (const Tensor* constant = graph.constant(weight)) {
      data = *constant;
      return;
    }
    const Node& node = *graph.producer(weight);
    data = *graph.constant(node.input(0));
    scale = *graph.constant(node.input(1));
    if (node.input(2)) zero_point = *graph.constant(node.input(2));
    if (scale.size() != 1 || zero_point.size() > 1) {
      axis = normalize_axis(node.op.as<ops::DequantizeLinear>()->axis, data.rank());
    }
  }

  // Keeps the scales and zero points at `positions`, which now run along `new_axis`.
  void select_parameters(int64_t new_axis, const Ints& positions) {
    for (Tensor* parameter : {&scale, &zero_point}) {
      if (!*parameter) continue;
      *parameter = parameter->size() == 1 ? ops::filled({std::ssize(positions)}, *parameter)
                                          : ops::take(*parameter, 0, positions);
    }
    axis = new_axis;
  }

  ValueId add_to(Builder& builder) const {
    const ValueId id = builder.graph().add_constant(data, name);
    if (!scale) return id;
    return builder.add(
        ops::DequantizeLinear{.axis = axis.value_or(1)},
        {id, builder.constant(scale), zero_point ? builder.constant(zero_point) : ValueId()});
  }

  std::string name;
  Tensor data;
  Tensor scale;
  Tensor zero_point;
  std::optional<int64_t> axis;  // The axis along which the scales vary.
};

Tensor product(const Tensor& tensor, const Tensor& factors) {
  return evaluate(ops::Mul{}, {tensor, cast(factors, tensor.dtype())})[0];
}

}  // namespace

bool is_weight(const Graph& graph, ValueId id) {
  if (graph.constant(id) != nullptr) return true;
  const Node* node = graph.produced_by<ops::DequantizeLinear>(id);
  return node != nullptr && node->op.as<ops::DequantizeLinear>()->block_size == 0 &&
         std::ranges::all_of(node->inputs, [&](ValueId input) {
           return graph.constant(input) != nullptr && graph.constant(input)->size() > 0;
         });
}

ValueId transpose_weight(Builder& builder, ValueId weight, const Ints& perm) {
  Stored stored(builder.graph(), weight);
  stored.data = transposed(stored.data, perm);
  if (stored.axis) stored.axis = inverse_permutation(perm)[*stored.axis];
  return stored.add_to(builder);
}

ValueId take_weight(Builder& builder, ValueId weight, int64_t axis, const Ints& positions) {
  Stored stored(builder.graph(), weight);
  stored.data = ops::take(stored.data, axis, positions);
  if (stored.axis == axis) stored.select_parameters(axis, positions);
  return stored.add_to(builder);
}

ValueId reshape_weight(Builder& builder, ValueId weight, const Shape& shape) {
  Stored stored(builder.graph(), weight);
  if (stored.data.shape() == shape) return weight;
  const Shape old_shape = stored.data.shape();
  stored.data = stored.data.reshaped(shape);
  if (!stored.axis) return stored.add_to(builder);
  const ops::AxisView before(old_shape, *stored.axis);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const ops::AxisView after(shape, axis);
    if (before.inner % after.inner != 0 || before.outer % after.outer != 0) continue;
    Ints positions = iota(after.extent);
    for (int64_t& position : positions)
      position = position * after.inner / before.inner % before.extent;
    stored.select_parameters(axis, positions);
    return stored.add_to(builder);
  }
  return {};
}

ValueId scale_weight(Builder& builder, ValueId weight, const Tensor& factors) {
  Stored stored(builder.graph(), weight);
  if (!stored.scale) {
    stored.data = product(stored.data, factors);
    return stored.add_to(builder);
  }
  if (factors.size() != 1) {
    const auto varying = std::ranges::find(factors.shape(), factors.size());
    const int64_t axis = stored.data.rank() - (factors.shape().end() - varying);
    if (varying == factors.shape().end() || stored.axis.value_or(axis) != axis) return {};
    stored.select_parameters(axis, iota(factors.size()));
  }
  stored.scale =
      product(stored.scale, factors.reshaped(stored.axis ? Shape{factors.size()} : Shape()));
  const Floats scales = to_floats(stored.scale);
  if (!std::ranges::all_of(scales, [](float scale) { return scale > 0; })) return {};
  return stored.add_to(builder);
}

}  // namespace octavo::passes

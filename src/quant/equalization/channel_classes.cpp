#include "quant/equalization/channel_classes.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "compile/functions.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"

namespace octavo {
namespace {

bool has_scalable_parameters(const Graph& graph, const Node& node) {
  const auto* norm = node.op.as<ops::LayerNormalization>();
  const TensorType& type = graph.type(node.output());
  if (norm == nullptr || type.dtype != DType::kFloat32 || !type.has_rank() ||
      normalize_axis(norm->axis, type.rank()) != type.rank() - 1)
    return false;
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId id) {
    const Tensor* values = graph.constant(id);
    return values != nullptr && values->rank() == 1 && type.dim(-1) == values->size();
  });
}

// Whether f(a x) = a f(x) for each channel by itself, where a > 0.
bool is_homogeneous(const Graph& graph, const Node& node, int64_t axis) {
  if (const std::optional<kernels::Activation> function = unary_function(graph, node)) {
    return function->function == kernels::Unary::kLeakyRelu ||
           (function->function == kernels::Unary::kClip && function->alpha == 0 &&
            std::isinf(function->beta));
  }
  const TensorType& x = graph.type(node.inputs[0]);
  const TensorType& y = graph.type(node.output());
  if (!x.has_rank() || !y.has_rank() || y.rank() < 2 || x.dim(axis) != y.dim(axis)) return false;
  if (node.op.is<ops::PRelu>()) return true;
  if (axis != 1) return false;
  if (const auto* resize = node.op.as<ops::Resize>()) {
    return resize->coordinate_transformation_mode != "tf_crop_and_resize";
  }
  if (node.op.is_view())
    return y.rank() == 2 && x.rank() >= 2 &&
           std::all_of(x.dims->begin() + 2, x.dims->end(), [](Dim dim) { return dim == 1; });
  return node.op.is<ops::MaxPool, ops::AveragePool, ops::GlobalAveragePool, ops::GlobalMaxPool>();
}

}  // namespace

ChannelClasses::ChannelClasses(const Graph& graph, const std::vector<WeightedLayer>& layers)
    : graph_(graph) {
  auto layer = layers.begin();
  for (const Node& node : graph.nodes()) {
    if (layer != layers.end() && layer->node == &node) {
      const int64_t axis = layer->dense() ? -1 : 1;
      if (layer->is_tied || along(layer->input(), axis) == nullptr) fix(layer->input());
      values_[layer->output()] = fresh(axis, layer->channels());
      if (layer->is_tied) fix(layer->output());
      ++layer;
    } else if (!values_.contains(node.output()) && !node.op.is<ops::ShapeOf>()) {
      visit(node);
    }
  }
  for (const Port& port : graph.outputs()) fix(port.value);
}

ChannelClasses::Channels ChannelClasses::fresh(int64_t axis, int64_t count) {
  Channels channels{axis};
  for (int64_t c = 0; c < count; ++c)
    channels.members.push_back(parents_.emplace_back(std::ssize(parents_)));
  return channels;
}

// Returns the channels of a value if they lie along this axis, and otherwise null.
const ChannelClasses::Channels* ChannelClasses::along(ValueId id, int64_t axis) const {
  const auto found = values_.find(id);
  if (found == values_.end()) return nullptr;
  const TensorType& type = graph_.type(id);
  const bool same = type.has_rank() ? normalize_axis(axis, type.rank()) ==
                                          normalize_axis(found->second.axis, type.rank())
                                    : axis == found->second.axis;
  return same ? &found->second : nullptr;
}

// A class's root is its lowest member, so the root of the fixed class is always 0.
int64_t ChannelClasses::root(int64_t member) const {
  while (parents_[member] != member) member = parents_[member];
  return member;
}

void ChannelClasses::fix(ValueId id) {
  const auto found = values_.find(id);
  if (found == values_.end()) return;
  for (const int64_t member : found->second.members) parents_[root(member)] = 0;
}

// Follows Slice, Gather or Split along the channel axis, by running it on the members' numbers.
std::optional<ChannelClasses::Channels> ChannelClasses::select(const Node& node,
                                                               const Channels& from,
                                                               size_t output) const {
  const TensorType& x = graph_.type(node.inputs[0]);
  if (!node.op.is<ops::Slice, ops::Gather, ops::Split>() || !x.has_rank()) return std::nullopt;
  const int64_t axis = normalize_axis(from.axis, x.rank());
  const auto is_axis = [&](int64_t named) { return normalize_axis(named, x.rank()) == axis; };
  Shape shape(x.rank(), 1);
  shape[axis] = std::ssize(from.members);
  std::vector<Tensor> inputs = {Tensor::of(shape, from.members)};
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && graph_.constant(node.inputs[i]) == nullptr) return std::nullopt;
    inputs.push_back(node.inputs[i] ? *graph_.constant(node.inputs[i]) : Tensor());
  }
  const bool on_channels =
      node.op.is<ops::Gather>() ? is_axis(node.op.as<ops::Gather>()->axis) && inputs[1].rank() == 1
      : node.op.is<ops::Split>()
          ? is_axis(node.op.as<ops::Split>()->axis)
          : inputs.size() > 3 && inputs[3].size() == 1 && is_axis(to_ints(inputs[3])[0]);
  if (!on_channels) return std::nullopt;
  return Channels{from.axis, to_ints(evaluate(node.op, inputs, node.outputs.size())[output])};
}

std::optional<ChannelClasses::Channels> ChannelClasses::concatenate(const Node& node) const {
  const TensorType& type = graph_.type(node.output());
  if (!type.has_rank() || normalize_axis(node.op.as<ops::Concat>()->axis, type.rank()) != 1)
    return std::nullopt;
  Channels joined{1};
  for (const ValueId id : node.inputs) {
    const Channels* part = along(id, 1);
    if (part == nullptr && (values_.contains(id) || !graph_.type(id).dim(1).known()))
      return std::nullopt;
    const Ints members = part != nullptr ? part->members : Ints(graph_.type(id).dim(1).value(), 0);
    joined.members.insert(joined.members.end(), members.begin(), members.end());
  }
  return joined;
}

std::optional<ChannelClasses::Channels> ChannelClasses::pass_through(const Node& node) {
  if (node.op.is<ops::Concat>()) return concatenate(node);
  const auto found = values_.find(node.input(0));
  if (found == values_.end()) return std::nullopt;
  const Channels& x = found->second;
  if (!node.op.is<ops::Add>()) return is_homogeneous(graph_, node, x.axis) ? x : select(node, x, 0);
  const Channels* other = along(node.inputs[1], x.axis);
  const TensorType& left = graph_.type(node.inputs[0]);
  const TensorType& right = graph_.type(node.inputs[1]);
  if (other == nullptr || other->members.size() != x.members.size() || !left.has_rank() ||
      !right.has_rank() || left.rank() != right.rank()) {
    return std::nullopt;
  }
  for (size_t c = 0; c < x.members.size(); ++c) {
    const int64_t a = root(x.members[c]);
    const int64_t b = root(other->members[c]);
    parents_[std::max(a, b)] = std::min(a, b);
  }
  return x;
}

void ChannelClasses::visit(const Node& node) {
  const std::optional<Channels> passed = pass_through(node);
  const size_t carried = !passed ? 0 : node.op.is<ops::Add, ops::Concat>() ? node.inputs.size() : 1;
  for (size_t i = carried; i < node.inputs.size(); ++i) fix(node.inputs[i]);
  if (passed) values_[node.output()] = *passed;
  for (size_t i = 1; passed && node.op.is<ops::Split>() && i < node.outputs.size(); ++i) {
    values_[node.outputs[i]] = *select(node, values_.at(node.inputs[0]), i);
  }
  if (has_scalable_parameters(graph_, node))
    values_[node.output()] = fresh(-1, graph_.type(node.output()).dim(-1).value());
}

Ints ChannelClasses::of(ValueId id) const {
  const auto found = values_.find(id);
  Ints classes = found != values_.end() ? found->second.members : Ints();
  for (int64_t& member : classes) member = root(member) == 0 ? -1 : root(member);
  return std::ranges::count(classes, -1) == std::ssize(classes) ? Ints() : classes;
}

}  // namespace octavo

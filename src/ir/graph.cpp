#include "ir/graph.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "ir/type_limits.h"

namespace octavo {
namespace {

void name_unknowns(std::optional<Dims>& dims) {
  if (!dims) return;
  for (Dim& dim : *dims) {
    if (dim.unknown()) dim = Dim::fresh();
  }
}

}  // namespace

std::string Node::place() const {
  return name.empty() ? fmt::format("a {} node", op.name())
                      : fmt::format("node '{}' ({})", name, op.name());
}

ValueId Graph::add_value(ValueInfo info, std::string name) {
  name_unknowns(info.type.dims);
  name_unknowns(info.elements);
  values_.push_back({std::move(info), std::move(name)});
  tidy_ = false;
  return {static_cast<int32_t>(values_.size() - 1)};
}

ValueId Graph::add_input(std::string name, TensorType type, std::string layout) {
  at_place(fmt::format("input '{}'", name), [&] { check_shape(type); });
  const ValueId id = add_value({std::move(type)}, name);
  inputs_.push_back({std::move(name), id, std::move(layout)});
  return id;
}

void Graph::add_output(std::string name, ValueId value, std::string layout) {
  OCTAVO_ASSERT(bool(value));
  ++values_[value.index].uses;
  outputs_.push_back({std::move(name), value, std::move(layout)});
}

ValueId Graph::add_constant(Tensor tensor, std::string name) {
  OCTAVO_ASSERT(bool(tensor));
  limits::kAxes.check(tensor.rank(), "a constant");
  return add_value({type_of(tensor), std::move(tensor)}, std::move(name));
}

std::vector<ValueInfo> Graph::infer_outputs(const Node& node, size_t count) const {
  std::vector<const ValueInfo*> info;
  info.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) info.push_back(input ? &value(input) : nullptr);
  try {
    if (count == 0) fail("it has no outputs");
    std::vector<ValueInfo> outputs = infer(node.op, info, count);
    for (ValueInfo& output : outputs) {
      name_unknowns(output.type.dims);
      name_unknowns(output.elements);
    }
    return outputs;
  } catch (const Error& error) {
    rethrow_at(node.place(), error);
  }
}

const Node& Graph::add_node(Op op, ValueIds inputs, size_t output_count, std::string name) {
  limits::kNodes.check(nodes_.size() + 1, "the model");
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  Node node{std::move(op), std::move(inputs), {}, std::move(name)};
  for (ValueInfo& info : infer_outputs(node, output_count)) {
    node.outputs.push_back(add_value(std::move(info), {}));
    values_[node.outputs.back().index].producer = static_cast<int32_t>(nodes_.size());
  }
  for (const ValueId input : node.inputs) {
    if (input) ++values_[input.index].uses;
  }
  return nodes_.emplace_back(std::move(node));
}

const Value& Graph::value(ValueId id) const {
  OCTAVO_ASSERT(id && static_cast<size_t>(id.index) < values_.size());
  return values_[id.index];
}

const Tensor* Graph::constant(ValueId id) const {
  return id && value(id).constant ? &value(id).constant : nullptr;
}

const Node* Graph::producer(ValueId id) const {
  return id && value(id).producer >= 0 ? &nodes_[value(id).producer] : nullptr;
}

std::vector<std::vector<const Node*>> Graph::consumers() const {
  std::vector<std::vector<const Node*>> readers(values_.size());
  for (const Node& node : nodes_) {
    for (const ValueId input : node.inputs) {
      if (input) readers[input.index].push_back(&node);
    }
  }
  return readers;
}

void Graph::set_input(size_t index, Port port) {
  OCTAVO_ASSERT(port.value == inputs_.at(index).value);
  set_name(port.value, port.name);
  inputs_[index] = std::move(port);
}

void Graph::set_output(size_t index, Port port) {
  OCTAVO_ASSERT(port.value == outputs_.at(index).value);
  outputs_[index] = std::move(port);
}

// A large graph does not fit the caches, so each value is visited once, in the order of memory.
void Graph::remove_unused() {
  if (std::exchange(tidy_, true)) return;
  std::vector<int32_t> uses(values_.size());
  // The number of kept nodes after each value's producer.
  std::vector<int32_t> later_nodes(values_.size(), -1);
  for (const Port& output : outputs_) ++uses[output.value.index];
  auto kept = nodes_.rbegin();
  int32_t count = 0;
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) { return uses[id.index] > 0; }))
      continue;
    for (const ValueId input : node->inputs) {
      if (input) ++uses[input.index];
    }
    for (const ValueId output : node->outputs) later_nodes[output.index] = count;
    if (kept != node) *kept = std::move(*node);
    ++kept;
    ++count;
  }
  nodes_.erase(nodes_.begin(), kept.base());
  for (size_t index = 0; index < uses.size(); ++index) {
    Value& value = values_[index];
    value.uses = uses[index];
    value.producer = later_nodes[index] < 0 ? -1 : count - 1 - later_nodes[index];
    if (value.uses == 0 && value.producer < 0 && value.constant) value.constant = {};
  }
}

}  // namespace octavo

#include "ir/rewriter.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/error.h"

namespace octavo {
namespace {

// Without a limit, a node that is replaced repeatedly, like a Transpose that moves through a
// network, would collect the name of every node that it passes.
constexpr size_t kMaxFusedNames = 64;

void add_names(Strings& names, const Node& node) {
  if (!node.name.empty()) names.push_back(node.name);
  names.insert(names.end(), node.fused.begin(), node.fused.end());
}

// Whether shape inference is sure to give the same results for both.
bool interchangeable(const ValueInfo& a, const ValueInfo& b) {
  return !a.constant && !b.constant && a.type.dtype == b.type.dtype && a.type.dims == b.type.dims &&
         a.elements == b.elements;
}

// Prefetches the next nodes. A large graph outgrows the caches, and its nodes are scattered over
// the heap.
void look_ahead(const Graph& graph, const std::deque<Node>& pending) {
  constexpr size_t kDistance = 4;
  if (pending.size() <= 2 * kDistance) return;
  __builtin_prefetch(pending[2 * kDistance].inputs.data());
  __builtin_prefetch(pending[2 * kDistance].outputs.data());
  const Value& output = graph.value(pending[kDistance].output());
  __builtin_prefetch(&output);
  __builtin_prefetch(&output.producer);
}

}  // namespace

ValueId Rewriter::current(ValueId id) const {
  const bool replaced = id && id.index < std::ssize(replacements_) && replacements_[id.index];
  return replaced ? replacements_[id.index] : id;
}

void Rewriter::refresh(Node& node) {
  bool stale = false;
  for (ValueId& input : node.inputs) {
    if (!input) continue;
    stale = stale || retyped_[input.index];
    input = current(input);
  }
  for (const ValueId output : node.outputs) graph().values_[output.index].producer = -1;
  if (!stale) return;
  std::vector<ValueInfo> outputs = graph().infer_outputs(node, node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    ValueInfo& info = graph().values_[node.outputs[i].index];
    if (interchangeable(info, outputs[i])) continue;
    info = std::move(outputs[i]);
    retyped_[node.outputs[i].index] = true;
  }
}

void Rewriter::keep(Node node) {
  for (const ValueId output : node.outputs) {
    graph().values_[output.index].producer = static_cast<int32_t>(graph().nodes_.size());
  }
  graph().nodes_.push_back(std::move(node));
}

// A rule may return a value whose last use has already been removed. This restores the value's
// producer, and recursively the producers of its inputs.
void Rewriter::revive(const ValueIds& values) {
  if (values.empty()) return;
  dropped_.resize(graph().nodes_.size());
  ValueIds pending = values;
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    const int32_t producer = id ? graph().value(id).producer : -1;
    if (producer < 0 || !dropped_[producer]) continue;
    dropped_[producer] = false;
    for (const ValueId input : graph().nodes_[producer].inputs) {
      if (input) ++graph().values_[input.index].uses;
      pending.push_back(input);
    }
  }
}

// Decrements the use count of each input, and recursively drops every node that becomes unused.
// Returns the names of those nodes.
Strings Rewriter::release(const ValueIds& inputs) {
  dropped_.resize(graph().nodes_.size());
  Strings names;
  ValueIds pending = inputs;
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (!id) continue;
    Value& value = graph().values_[id.index];
    if (--value.uses > 0 || value.producer < 0 || dropped_[value.producer]) continue;
    const Node& node = graph().nodes_[value.producer];
    const auto used = [&](ValueId output) { return graph().value(output).uses > 0; };
    if (std::ranges::any_of(node.outputs, used)) continue;
    dropped_[value.producer] = true;
    add_names(names, node);
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
  return names;
}

void Rewriter::drop_unused(size_t first_node) {
  if (first_node == graph().nodes_.size()) return;
  dropped_.resize(graph().nodes_.size());
  for (size_t i = graph().nodes_.size(); i-- > first_node;) {
    const Node& node = graph().nodes_[i];
    const auto used = [&](ValueId output) { return graph().value(output).uses > 0; };
    if (dropped_[i] || std::ranges::any_of(node.outputs, used)) continue;
    dropped_[i] = true;
    release(node.inputs);
  }
}

void Rewriter::replace(const Node& node, const ValueIds& values, size_t first_node,
                       size_t first_value) {
  OCTAVO_ASSERT(values.size() == node.outputs.size());
  graph().tidy_ = false;
  for (size_t i = 0; i < values.size(); ++i) {
    Value& before = graph().values_[node.outputs[i].index];
    if (!values[i]) {
      OCTAVO_ASSERT(before.uses == 0);
      continue;
    }
    Value& after = graph().values_[values[i].index];
    after.uses += std::exchange(before.uses, 0);
    if (static_cast<size_t>(values[i].index) >= first_value && after.name.empty()) {
      after.name = before.name;
    }
    replacements_[node.outputs[i].index] = values[i];
    if (!interchangeable(before, after)) retyped_[node.outputs[i].index] = true;
  }
  Strings names;
  add_names(names, node);
  std::ranges::move(release(node.inputs), std::back_inserter(names));
  drop_unused(first_node);
  const int32_t heir = values[0] ? graph().value(values[0]).producer : -1;
  if (heir < 0 || static_cast<size_t>(heir) < first_node) return;
  Node& target = graph().nodes_[heir];
  std::set<std::string> nearest;
  for (size_t i = 0; i < names.size() && nearest.size() < kMaxFusedNames; ++i) {
    if (names[i] != target.name) nearest.insert(std::move(names[i]));
  }
  target.fused.assign(nearest.begin(), nearest.end());
}

bool Rewriter::sweep(const Rule& rule) {
  Graph& target = graph();
  target.remove_unused();
  std::deque<Node> pending = std::exchange(target.nodes_, {});
  replacements_.resize(target.value_count());
  retyped_.resize(target.value_count());
  bool changed = false;
  for (; !pending.empty(); pending.pop_front()) {
    look_ahead(target, pending);
    Node& node = pending.front();
    refresh(node);
    const size_t first_node = target.nodes_.size();
    const size_t first_value = target.value_count();
    set_node_name(node.name);
    const ValueIds values = rule(*this, node);
    for (size_t i = first_node; i < target.nodes_.size(); ++i) revive(target.nodes_[i].inputs);
    revive(values);
    if (values.empty()) {
      drop_unused(first_node);
      keep(std::move(node));
    } else {
      replace(node, values, first_node, first_value);
      changed = true;
    }
  }
  for (Port& output : target.outputs_) output.value = current(output.value);
  target.remove_unused();
  return changed;
}

bool rewrite(Graph& graph, const Rule& rule) { return Rewriter(graph).sweep(rule); }

void rewrite_bodies(Graph& graph, const std::function<void(Graph&)>& transform) {
  const auto has_bodies = [](const Node& node) { return !node.op.subgraphs().empty(); };
  if (std::ranges::none_of(graph.nodes(), has_bodies)) return;
  rewrite(graph, [&](Rewriter& rewriter, const Node& node) -> ValueIds {
    if (!has_bodies(node)) return {};
    Op op = node.op.clone();
    for (const Field& field : op.fields()) {
      Subgraph* const* body = std::get_if<Subgraph*>(&field.pointer);
      if (body == nullptr) continue;
      Graph copy = ***body;
      at_place(node.place(), [&] { transform(copy); });
      **body = std::make_shared<const Graph>(std::move(copy));
    }
    return rewriter.add(op, node.inputs, node.outputs.size());
  });
}

}  // namespace octavo

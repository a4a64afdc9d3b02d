#include "formats/tensorflow/graph/model.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_set>

#include "base/error.h"
#include "base/limits.h"

namespace octavo::tensorflow {
namespace {

// Bounds a walk through Identity nodes that form a cycle.
constexpr int kMaxCopies = 1000;

// Where the output's number begins in a tensor's name, after the colon, if it has one.
std::optional<size_t> number_start(std::string_view tensor) {
  const size_t colon = tensor.find_last_not_of("0123456789");
  const bool numbered = colon != std::string::npos && tensor[colon] == ':';
  return numbered && colon + 1 < tensor.size() ? std::optional(colon + 1) : std::nullopt;
}

// The scope for a call's nodes. "conv/StatefulPartitionedCall" says no more than "conv/".
std::string scope_of(const NodeDef& call) {
  const size_t last = call.name.rfind('/') + 1;
  const bool generic = call.name.find("PartitionedCall", last) != std::string::npos;
  return generic ? call.name.substr(0, last) : call.name + '/';
}

void inline_call(Nodes& nodes, NodeDef& call, const Function& function) {
  if (call.inputs.size() != function.argument_count) {
    fail("node '{}' passes {} arguments to a function that takes {}", call.name, call.inputs.size(),
         function.argument_count);
  }
  const std::string scope = scope_of(call);
  const size_t first = nodes.size();
  std::unordered_map<std::string, std::string> names;
  for (NodeDef node : function.nodes) {
    std::string name = scope + node.name;
    while (nodes.find(name) != nullptr) name += fmt::format("_{}", nodes.size());
    names[node.name] = name;
    node.name = std::move(name);
    nodes.add(std::move(node));
  }
  const auto renamed = [&](Strings tensors) {
    for (std::string& tensor : tensors) {
      const auto name = names.find(node_of(tensor));
      if (name == names.end()) {
        fail("the function that '{}' calls reads '{}', which nothing defines", call.name, tensor);
      }
      tensor = tensor_name(name->second, index_of(tensor));
    }
    return tensors;
  };
  for (size_t i = 0; first + i < nodes.size(); ++i) {
    NodeDef& node = nodes[first + i];
    node.inputs = renamed(node.inputs);
    node.controls = renamed(node.controls);
    if (i < function.argument_count) node.become_identity(call.inputs[i]);
  }
  for (std::string& control : renamed(function.controls)) call.controls.push_back(control);
  call.op = "IdentityN";
  call.inputs = renamed(function.outputs);
  call.attributes = {};
}

// Returns the name of the function that a node calls directly (not as a branch or loop), if any.
std::optional<std::string> callee_of(const NodeDef& node, const Library& functions) {
  if (node.is({"PartitionedCall", "StatefulPartitionedCall"})) return node.peek<std::string>("f");
  return functions.contains(node.op) ? std::optional(node.op) : std::nullopt;
}

}  // namespace

std::optional<DType> dtype_from_code(int64_t code) {
  using enum DType;
  constexpr std::nullopt_t kNone = std::nullopt;
  static constexpr std::array<std::optional<DType>, 24> kTypes = {
      kNone,   kFloat32, kFloat64, kInt32,   kUInt8, kInt16, kInt8,     kNone,
      kNone,   kInt64,   kBool,    kInt8,    kUInt8, kInt32, kBFloat16, kInt16,
      kUInt16, kUInt16,  kNone,    kFloat16, kNone,  kNone,  kUInt32,   kUInt64};
  if (code > 100) code -= 100;  // A reference to a variable.
  return code >= 0 && code < std::ssize(kTypes) ? kTypes[code] : kNone;
}

std::string tensor_name(std::string_view node, size_t index) {
  return index == 0 ? std::string(node) : fmt::format("{}:{}", node, index);
}

std::string node_of(std::string_view tensor) {
  const std::optional<size_t> start = number_start(tensor);
  return std::string(start ? tensor.substr(0, *start - 1) : tensor);
}

size_t index_of(std::string_view tensor) {
  const std::optional<size_t> start = number_start(tensor);
  if (!start) return 0;
  size_t index = SIZE_MAX;  // from_chars() leaves it if the number is too large.
  std::from_chars(tensor.data() + *start, tensor.data() + tensor.size(), index);
  return index;
}

std::optional<DType> NodeDef::dtype() const {
  try {
    return Attributes(attributes).find<DType>("dtype");
  } catch (const Error&) {
    return std::nullopt;
  }
}

int64_t NodeDef::copy_cost() const {
  constexpr size_t kStringBytes = sizeof(std::string);
  constexpr size_t kOrdinaryBytes = 1024;
  size_t bytes = op.size() + attribute_bytes + (1 + output_count) * (kStringBytes + name.size());
  for (const Strings* names : {&inputs, &controls}) {
    for (const std::string& other : *names) bytes += kStringBytes + other.size();
  }
  return static_cast<int64_t>(std::max(1 + bytes / kOrdinaryBytes, output_count / 4));
}

bool NodeDef::is(std::initializer_list<std::string_view> ops) const {
  return std::ranges::find(ops, op) != ops.end();
}

void NodeDef::become_identity(std::string input) {
  op = "Identity";
  inputs = {std::move(input)};
  attributes = {};
}

void NodeDef::become_constant(Tensor tensor) {
  op = "Const";
  inputs.clear();
  attributes = {};
  value = [tensor = std::move(tensor)] { return tensor; };
}

void NodeDef::become_fork() {
  op = "IdentityN";
  inputs = {inputs[0], inputs[0]};
}

void Nodes::spend(uint64_t steps) const {
  limits::kSearchSteps.check(steps_ += steps, "finding the network in the graph",
                             "freeze the graph, and leave out all that only training needs");
}

int64_t Nodes::copy_cost() const {
  int64_t total = 0;
  for (const NodeDef& node : nodes_) total += node.copy_cost();
  return total;
}

NodeDef& Nodes::add(NodeDef node) {
  limits::kNameBytes.check(node.name.size(), "a node's name");
  if (node.name.empty() || node.name.find(':') != std::string::npos) {
    fail("'{}' is not a valid name for a node ({})", node.name, node.op);
  }
  if (!indices_.emplace(node.name, nodes_.size()).second) {
    fail("two nodes are named '{}'", node.name);
  }
  return nodes_.emplace_back(std::move(node));
}

const NodeDef* Nodes::find(std::string_view tensor) const {
  spend(1);
  const auto found = indices_.find(node_of(tensor));
  return found == indices_.end() ? nullptr : &nodes_[found->second];
}

std::string Nodes::origin(std::string tensor) const {
  for (int step = 0; step < kMaxCopies; ++step) {
    const NodeDef* node = find(tensor);
    if (node == nullptr || index_of(tensor) >= node->inputs.size() ||
        !node->is({"Identity", "IdentityN", "ReadVariableOp", "StopGradient"})) {
      break;
    }
    tensor = node->inputs[index_of(tensor)];
  }
  return tensor;
}

const NodeDef* Nodes::source(const std::string& tensor,
                             std::initializer_list<std::string_view> ops) const {
  const NodeDef* node = find(origin(tensor));
  return node != nullptr && node->is(ops) ? node : nullptr;
}

std::vector<NodeDef*> Nodes::needed(const Strings& tensors, const Strings& cut,
                                    bool with_controls) {
  std::vector<NodeDef*> order;
  const std::unordered_set<std::string_view> ends(cut.begin(), cut.end());
  std::unordered_set<const NodeDef*> entered;
  std::vector<std::pair<NodeDef*, bool>> pending;  // True once its inputs have been pushed.
  const auto push = [&](const Strings& names) {
    for (const std::string& name : names) {
      NodeDef* node = find(name);
      if (node != nullptr && !ends.contains(name)) pending.emplace_back(node, false);
    }
  };
  push(tensors);
  while (!pending.empty()) {
    const auto [node, finished] = pending.back();
    pending.pop_back();
    if (finished) {
      order.push_back(node);
    } else if (entered.insert(node).second) {
      pending.emplace_back(node, true);
      push(node->inputs);
      if (with_controls) push(node->controls);
    }
  }
  return order;
}

void inline_calls(Nodes& nodes, const Library& functions, int64_t& cost) {
  // For each node, the function that it came from and the node that called that.
  struct Origin {
    const Function* function = nullptr;
    size_t call = 0;
  };
  std::vector<Origin> origins(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const std::optional<std::string> name = callee_of(nodes[i], functions);
    if (!name) continue;
    const auto function = functions.find(*name);
    if (function == functions.end()) {
      fail("node '{}' calls the function '{}', which the file lacks", nodes[i].name, *name);
    }
    uint64_t depth = 0;
    for (Origin at = origins[i]; at.function != nullptr; at = origins[at.call], ++depth) {
      if (at.function == &function->second) unsupported("function '{}' is recursive", *name);
    }
    limits::kCallDepth.check(depth, "functions that call functions");
    // Each node's name will begin with the call's.
    cost += function->second.nodes.copy_cost() * (1 + std::ssize(nodes[i].name) / 512) +
            std::ssize(function->second.outputs) / 8 + std::ssize(function->second.controls) / 8;
    limits::kNodes.check(cost, "the functions, once for each call");
    inline_call(nodes, nodes[i], function->second);
    origins.resize(nodes.size(), {&function->second, i});
  }
}

}  // namespace octavo::tensorflow

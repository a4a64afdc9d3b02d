#include "ir/verify.h"

#include <algorithm>

#include "base/error.h"

namespace octavo {
namespace {

bool compatible(const TensorType& a, const TensorType& b) {
  if (a.dtype != b.dtype) return false;
  if (!a.has_rank() || !b.has_rank()) return true;
  if (a.rank() != b.rank()) return false;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    if (conflict(a.dim(axis), b.dim(axis))) return false;
  }
  return true;
}

// Passes and fusions take it for granted that a symbol stands for one size.
void check_symbols(const Graph& graph, std::span<const Tensor> tensors) {
  struct Sighting {
    Dim symbol;
    int64_t size;
    size_t input;
  };
  std::vector<Sighting> seen;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorType& type = graph.type(graph.inputs()[i].value);
    for (int64_t axis = 0; type.has_rank() && axis < type.rank(); ++axis) {
      const Dim dim = type.dim(axis);
      const int64_t size = tensors[i].shape()[axis];
      if (dim.known()) continue;
      const auto first = std::ranges::find(seen, dim, &Sighting::symbol);
      if (first == seen.end()) {
        seen.push_back({dim, size, i});
      } else if (first->size != size) {
        fail(
            "the dimension '{}' is {} in input '{}', but {} in input '{}'; if they may differ, "
            "free them with ? in `shape`",
            to_string(dim), first->size, graph.inputs()[first->input].name, size,
            graph.inputs()[i].name);
      }
    }
  }
}

void require(bool holds, std::string_view place, std::string_view fault) {
  if (holds) return;
  throw Error(ErrorKind::kInternal, fmt::format("invalid graph: {}: {}", place, fault));
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.value_count());
  std::vector<int32_t> uses(graph.value_count());
  const auto use = [&](ValueId id, std::string_view place) {
    const bool constant = graph.constant(id) != nullptr && graph.producer(id) == nullptr;
    require(defined[id.index] || constant, place, "it reads a value before that is defined");
    ++uses[id.index];
  };
  for (const Port& input : graph.inputs()) defined[input.value.index] = true;
  for (const Node& node : graph.nodes()) {
    const std::string place = node.place();
    std::vector<const ValueInfo*> inputs;
    for (const ValueId id : node.inputs) {
      if (id) use(id, place);
      inputs.push_back(id ? &graph.value(id) : nullptr);
    }
    const std::vector<ValueInfo> inferred = infer(node.op, inputs, node.outputs.size());
    for (size_t i = 0; i < inferred.size(); ++i) {
      const ValueId id = node.outputs[i];
      require(!defined[id.index], place, "its output is defined twice");
      require(graph.producer(id) == &node, place, "its output names another producer");
      require(compatible(inferred[i].type, graph.type(id)), place, "its output has a wrong type");
      defined[id.index] = true;
    }
    for (const Subgraph& body : node.op.subgraphs()) verify(*body);
  }
  for (const Port& output : graph.outputs()) use(output.value, output.name);
  for (int32_t index = 0; index < std::ssize(uses); ++index) {
    const Value& value = graph.value({index});
    require(value.uses == uses[index], value.name, "its use count is wrong");
  }
}

void check_inputs(const Graph& graph, std::span<const Tensor> tensors) {
  if (tensors.size() != graph.inputs().size()) {
    fail("the model takes {} inputs, but {} were given", graph.inputs().size(), tensors.size());
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Port& port = graph.inputs()[i];
    if (!tensors[i]) fail("input '{}' was not given", port.name);
    if (!compatible(graph.type(port.value), type_of(tensors[i]))) {
      fail(
          "input '{}' takes {}, but was given {}; convert the data, or resize the model with "
          "`shape`",
          port.name, to_string(graph.type(port.value)), to_string(type_of(tensors[i])));
    }
  }
  check_symbols(graph, tensors);
}

}  // namespace octavo

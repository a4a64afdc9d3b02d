// Imports If, Loop and Scan.
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/onnx/import/source.h"
#include "ir/extract.h"
#include "ops/control_flow.h"

namespace octavo::onnx {
namespace {

using Types = std::vector<TensorType>;

// A body may be imported again with looser types, and that multiplies with each level of nesting.
constexpr int kMaxImports = 256;

void add_free_names(const GraphDef& graph, std::set<std::string>& names) {
  std::set<std::string> read;
  for (const ValueDef& output : graph.outputs) read.insert(output.name);
  for (const NodeDef& node : graph.nodes) {
    read.insert(node.inputs.begin(), node.inputs.end());
    for (std::string& name : captured_names(node)) read.insert(std::move(name));
  }
  read.erase("");
  for (const ValueDef& input : graph.inputs) read.erase(input.name);
  for (const NodeDef& node : graph.nodes) {
    for (const std::string& output : node.outputs) read.erase(output);
  }
  names.merge(read);
}

// Keeps the lines of a body's report of unsupported nodes, one level deeper in the outer report.
[[noreturn]] void rethrow_from_body(const std::string& body, const Error& error) {
  const std::string_view message = error.what();
  const size_t first = message.find('\n');
  if (error.kind() != ErrorKind::kUnsupported || first == std::string::npos) {
    rethrow_at(body, error);
  }
  std::string lines;
  for (const char letter : message.substr(first, message.rfind('\n') - first)) {
    lines += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  unsupported("in its {}:{}", body, lines);
}

// The values that a node's bodies capture. Constants are copied in; the rest become inputs.
class Closure {
 public:
  // Takes the captured values off the end of the call's inputs.
  Closure(const NodeDef& node, Call& call, BodyCounts& counts)
      : node_(node), call_(call), counts_(counts) {
    const Strings names = captured_names(node);
    for (size_t i = 0; i < names.size(); ++i) {
      const Term value = call.input(node.inputs.size() + i);
      if (const Tensor* tensor = value.constant()) {
        constants_.push_back(constant_node(names[i], *tensor));
      } else {
        inputs_.push_back({names[i], value.type()});
        values_.push_back(value.id);
      }
    }
    call.inputs.resize(node.inputs.size());
  }

  const ValueIds& values() const { return values_; }

  // Imports the body in `attribute`, whose own inputs have these types.
  Graph import(const std::string& attribute, const Types& types) const {
    if (++counts_[&definition(attribute)] > kMaxImports) {
      unsupported("the shapes in its nested bodies do not settle");
    }
    GraphDef body = definition(attribute);
    if (body.inputs.size() != types.size()) {
      fail("its {} has {} inputs, but is given {}", attribute, body.inputs.size(), types.size());
    }
    std::set<std::string> free;
    add_free_names(body, free);
    for (size_t i = 0; i < types.size(); ++i) body.inputs[i].type = types[i];
    for (ValueDef input : inputs_) {
      // This branch may define for itself a name that only the other branch captures.
      if (!free.contains(input.name)) input.name += "#unused";
      body.inputs.push_back(std::move(input));
    }
    for (const NodeDef& constant : constants_) {
      if (free.contains(constant.outputs[0])) body.nodes.push_back(constant);
    }
    try {
      Graph graph = import_graph(source_of(body, counts_), {});
      if (graph.inputs().size() != body.inputs.size()) fail("two of its inputs have one name");
      return graph;
    } catch (const Error& error) {
      rethrow_from_body(attribute, error);
    }
  }

  // The shape of an input of one value: a scalar, unless the body declares a vector.
  Dims scalar_input_dims(const std::string& attribute, size_t input) const {
    const std::vector<ValueDef>& inputs = definition(attribute).inputs;
    const std::optional<TensorType> type =
        input < inputs.size() ? inputs[input].type : std::nullopt;
    return type && type->has_rank() && type->rank() == 1 ? Dims{1} : Dims();
  }

  // Drops the captured shapes, for a branch that does not fit them and so will not run with them.
  void forget_shapes() {
    for (ValueDef& input : inputs_)
      input.type = TensorType{input.type.value_or(TensorType()).dtype};
  }

  ValueIds add(Op op) {
    call_.inputs.insert(call_.inputs.end(), values_.begin(), values_.end());
    return ids_of(call_.add(std::move(op)));
  }

 private:
  const GraphDef& definition(const std::string& attribute) const {
    const auto found = node_.attributes.find(attribute);
    const Body* body =
        found == node_.attributes.end() ? nullptr : std::get_if<Body>(&found->second);
    if (body == nullptr) fail("attribute '{}' is missing, or is not a graph", attribute);
    return **body;
  }

  const NodeDef& node_;
  Call& call_;
  BodyCounts& counts_;
  std::vector<NodeDef> constants_;
  std::vector<ValueDef> inputs_;
  ValueIds values_;
};

Subgraph shared(Graph graph) { return std::make_shared<const Graph>(std::move(graph)); }

ValueIds convert_if(Closure& closure, Call& call) {
  call.attributes.ignore({"then_branch", "else_branch"});
  call.expect_inputs(1);
  // Exporters guard with If what would be wrong for other shapes, so the other branch is not read.
  if (const Tensor* condition = call.input(0).constant()) {
    call.attributes.expect_all_read();
    const char* taken = scalar_of(*condition) != 0 ? "then_branch" : "else_branch";
    return inline_graph(closure.import(taken, {}), closure.values(), call.builder);
  }
  const auto branch = [&](const char* name) {
    try {
      return shared(closure.import(name, {}));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput) throw;
      Closure shapeless = closure;
      shapeless.forget_shapes();
      return shared(shapeless.import(name, {}));
    }
  };
  std::vector<Subgraph> branches;
  std::string causes;
  for (const char* name : {"then_branch", "else_branch"}) {
    try {
      branches.push_back(branch(name));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      causes += (causes.empty() ? "" : "\n  and ") + std::string(error.what());
    }
  }
  if (!causes.empty()) unsupported("{}", causes);
  return closure.add(ops::If{branches[0], branches[1]});
}

// A loop-carried value may change its shape between iterations, and a file often declares only its
// first shape. So the body is imported with ever wider types, until they reach a fixed point.
ValueIds convert_loop(Closure& closure, Call& call) {
  call.attributes.ignore({"body"});
  if (call.inputs.size() < 2) call.inputs.resize(2);
  Types types = {{DType::kInt64, closure.scalar_input_dims("body", 0)},
                 {DType::kBool, closure.scalar_input_dims("body", 1)}};
  for (size_t i = 2; i < call.inputs.size(); ++i) types.push_back(call.input(i).type());
  while (true) {
    Graph body = closure.import("body", types);
    if (body.outputs().size() + 1 < types.size()) fail("its body has too few outputs");
    bool changed = false;
    for (size_t i = 2; i < types.size(); ++i) {
      changed = widen_type(types[i], body.type(body.outputs()[i - 1].value)) || changed;
    }
    if (!changed)
      return closure.add(ops::Loop{shared(std::move(body)), std::ssize(closure.values())});
  }
}

TensorType without_axis(TensorType type, int64_t axis) {
  if (type.dims) type.dims->erase(type.dims->begin() + normalize_axis(axis, type.rank()));
  return type;
}

ops::Scan scan_of(const Closure& closure, Call& call, Types types) {
  Attributes& attributes = call.attributes;
  attributes.ignore({"body"});
  ops::Scan scan{.captured = std::ssize(closure.values()),
                 .num_scan_inputs = attributes.get<int64_t>("num_scan_inputs"),
                 .scan_input_axes = attributes.get<Ints>("scan_input_axes", {}),
                 .scan_input_directions = attributes.get<Ints>(
                     call.opset < 9 ? "directions" : "scan_input_directions", {}),
                 .scan_output_axes = attributes.get<Ints>("scan_output_axes", {}),
                 .scan_output_directions = attributes.get<Ints>("scan_output_directions", {})};
  if (scan.num_scan_inputs < 1 || scan.num_scan_inputs > std::ssize(types)) {
    fail("it cannot scan {} of its {} inputs", scan.num_scan_inputs, types.size());
  }
  Ints axes = scan.scan_input_axes;
  axes.resize(scan.num_scan_inputs);
  const size_t carried = types.size() - axes.size();
  for (size_t i = 0; i < axes.size(); ++i) {
    types[carried + i] = without_axis(types[carried + i], axes[i]);
  }
  scan.body = shared(closure.import("body", types));
  return scan;
}

ValueIds convert_scan(Closure& closure, Call& call) {
  Types types;
  if (call.opset >= 9) {
    for (size_t i = 0; i < call.inputs.size(); ++i) types.push_back(call.input(i).type());
    return closure.add(scan_of(closure, call, types));
  }
  // In opset 8 everything has a batch axis first, which an outer scan takes off.
  if (call.optional(0)) unsupported("sequence lengths are not supported");
  if (!call.inputs.empty()) call.inputs.erase(call.inputs.begin());
  Graph sample;
  ValueIds inputs;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    types.push_back(without_axis(call.input(i).type(), 0));
    inputs.push_back(sample.add_input("sample", types.back()));
  }
  for (const ValueId id : closure.values()) {
    inputs.push_back(sample.add_input("captured", call.builder.type(id)));
  }
  const Node& inner = sample.add_node(scan_of(closure, call, types), inputs, call.output_count);
  for (const ValueId id : inner.outputs) sample.add_output("result", id);
  return closure.add(
      ops::Scan{shared(std::move(sample)), std::ssize(closure.values()), std::ssize(types)});
}

}  // namespace

Strings captured_names(const NodeDef& node) {
  std::set<std::string> names;
  for (const auto& [name, value] : node.attributes) {
    if (const Body* body = std::get_if<Body>(&value)) add_free_names(**body, names);
  }
  return {names.begin(), names.end()};
}

bool has_bodies(std::string_view type) { return type == "If" || type == "Loop" || type == "Scan"; }

ValueIds convert_with_bodies(const NodeDef& node, Call& call, BodyCounts& counts) {
  Closure closure(node, call, counts);
  if (node.type == "If") return convert_if(closure, call);
  return node.type == "Loop" ? convert_loop(closure, call) : convert_scan(closure, call);
}

}  // namespace octavo::onnx

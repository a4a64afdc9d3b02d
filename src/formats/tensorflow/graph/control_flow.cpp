#include "formats/tensorflow/graph/control_flow.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace octavo::tensorflow {
namespace {

// Adds to `functions` one that computes `outputs` from the nodes named in `arguments`, and returns
// its name. It copies nothing from behind the `boundary`, which includes the arguments.
std::string extract_function(Nodes& nodes, const Strings& arguments, const Strings& outputs,
                             const Strings& boundary, Library& functions) {
  Function function{.argument_count = arguments.size(), .outputs = outputs};
  for (const std::string& name : arguments) function.nodes.add({.name = name, .op = "_Arg"});
  for (const NodeDef* node : nodes.needed(outputs, boundary, true)) {
    nodes.spend(kCopySteps * node->copy_cost());
    if (function.nodes.find(node->name) == nullptr) function.nodes.add(*node);
  }
  // The space keeps it apart from the file's own functions and from operators.
  std::string name = fmt::format("{} #{}", outputs[0], functions.size());
  functions.emplace(name, std::move(function));
  return name;
}

// The nodes of one loop, which TensorFlow calls a frame. A value passes an Enter, joins its next
// value in a Merge, and passes a Switch on the loop's condition: into the body, or out through an
// Exit. A loop-invariant value has only an Enter.
struct Frame {
  Strings enters;
  std::vector<NodeDef*> merges;
  std::vector<NodeDef*> switches;
  std::vector<NodeDef*> exits;
  NodeDef* condition = nullptr;
};

// Input `index` of a node, if it comes straight from one of `ops` that has an input itself.
NodeDef* fed_by(Nodes& nodes, const NodeDef* node, size_t index,
                std::initializer_list<std::string_view> ops) {
  if (node == nullptr || index >= node->inputs.size()) return nullptr;
  NodeDef* source = nodes.find(node->inputs[index]);
  return source != nullptr && source->is(ops) && !source->inputs.empty() ? source : nullptr;
}

NodeDef* enter_of(Nodes& nodes, const NodeDef* merge) {
  const bool repeats = fed_by(nodes, merge, 1, {"NextIteration"}) != nullptr;
  return repeats ? fed_by(nodes, merge, 0, {"Enter"}) : nullptr;
}

std::map<std::string, Frame> find_frames(Nodes& nodes) {
  std::map<std::string, Frame> frames;
  const auto frame_of = [&](const NodeDef* enter) -> Frame& {
    return frames[enter->peek<std::string>("frame_name")];
  };
  for (NodeDef& node : nodes) {
    if (node.is({"Enter", "RefEnter"}) && !node.inputs.empty()) {
      frame_of(&node).enters.push_back(node.name);
    } else if (node.is({"Merge"})) {
      if (const NodeDef* enter = enter_of(nodes, &node)) frame_of(enter).merges.push_back(&node);
    } else if (node.is({"Switch", "Exit"})) {
      const NodeDef* fork = node.is({"Exit"}) ? fed_by(nodes, &node, 0, {"Switch"}) : &node;
      const NodeDef* enter = enter_of(nodes, fed_by(nodes, fork, 0, {"Merge"}));
      NodeDef* condition = fed_by(nodes, fork, 1, {"LoopCond"});
      if (enter == nullptr || condition == nullptr) continue;
      Frame& frame = frame_of(enter);
      frame.condition = condition;
      (fork == &node ? frame.switches : frame.exits).push_back(&node);
    }
  }
  return frames;
}

void raise_loop(Nodes& nodes, const Frame& frame, Library& functions) {
  NodeDef loop{.name = frame.condition->name + "/While", .op = "While"};
  Strings arguments;
  Strings results;
  Ints types;  // Only tensor lists need their type; the rest get 0.
  for (const NodeDef* merge : frame.merges) {
    arguments.push_back(merge->name);
    loop.inputs.push_back(enter_of(nodes, merge)->inputs[0]);
    results.push_back(nodes.find(merge->inputs[1])->inputs[0]);
    const NodeDef* list = nodes.source(loop.inputs.back(), {"TensorArrayV3", "TensorListReserve"});
    types.push_back(list != nullptr ? kVariantType : 0);
  }
  for (NodeDef* exit : frame.exits) {
    const std::string merge = node_of(nodes.find(exit->inputs[0])->inputs[0]);
    const size_t index = std::ranges::find(arguments, merge) - arguments.begin();
    nodes.spend(index);
    exit->become_identity(tensor_name(loop.name, index));
  }
  for (NodeDef* fork : frame.switches) fork->become_fork();

  Strings boundary = arguments;
  boundary.insert(boundary.end(), frame.enters.begin(), frame.enters.end());
  Strings wanted = results;
  wanted.push_back(frame.condition->inputs[0]);
  std::set<std::string> read(wanted.begin(), wanted.end());
  for (const NodeDef* node : nodes.needed(wanted, boundary, false)) {
    read.insert(node->inputs.begin(), node->inputs.end());
  }
  for (const std::string& enter : frame.enters) {
    if (!read.contains(enter)) continue;
    arguments.push_back(enter);
    results.push_back(enter);
    loop.inputs.push_back(nodes.find(enter)->inputs[0]);
  }
  const Strings condition = {frame.condition->inputs[0]};
  loop.attributes.set("T", types);
  loop.attributes.set("cond", extract_function(nodes, arguments, condition, boundary, functions));
  loop.attributes.set("body", extract_function(nodes, arguments, results, boundary, functions));
  loop.output_count = arguments.size();
  nodes.add(std::move(loop));
}

// Returns the Switch outputs at which a branch starts. Its constants reach one by a control input.
std::set<std::string> branch_starts(const Nodes& nodes, const std::string& result) {
  std::set<std::string> starts;
  std::set<const NodeDef*> seen;
  for (Strings pending = {result}; !pending.empty();) {
    const std::string tensor = std::move(pending.back());
    pending.pop_back();
    const NodeDef* node = nodes.find(tensor);
    if (node == nullptr) continue;
    if (node->is({"Switch", "RefSwitch"}) && node->inputs.size() == 2) {
      starts.insert(tensor);
    } else if (seen.insert(node).second) {
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
      pending.insert(pending.end(), node->controls.begin(), node->controls.end());
    }
  }
  return starts;
}

void raise_conditional(Nodes& nodes, NodeDef& merge, Library& functions) {
  std::map<size_t, std::string> results;  // By the output of the Switches that leads to each.
  std::set<std::string> switches;
  std::set<std::string> predicates;
  Strings boundary;
  for (const std::string& result : merge.inputs) {
    for (const std::string& start : branch_starts(nodes, result)) {
      if (results.emplace(index_of(start), result).first->second != result) return;
      switches.insert(node_of(start));
      predicates.insert(nodes.origin(nodes.find(start)->inputs[1]));
      boundary.push_back(start);
    }
  }
  if (predicates.size() != 1 || !results.contains(0) || !results.contains(1)) return;

  const Strings arguments(switches.begin(), switches.end());
  Attributes attributes;
  for (const size_t side : {0, 1}) {
    const std::string name =
        extract_function(nodes, arguments, {results[side]}, boundary, functions);
    // Either output of a Switch is the argument that has taken its name.
    Function& branch = functions[name];
    const auto redirect = [&](Strings& tensors) {
      for (std::string& tensor : tensors) {
        if (switches.contains(node_of(tensor))) tensor = node_of(tensor);
      }
    };
    for (NodeDef& node : branch.nodes) redirect(node.inputs);
    redirect(branch.outputs);
    attributes.set(side == 1 ? "then_branch" : "else_branch", name);
  }
  merge = {
      .name = merge.name, .op = "If", .inputs = {*predicates.begin()}, .attributes = attributes};
  for (const std::string& name : arguments) merge.inputs.push_back(nodes.find(name)->inputs[0]);
}

}  // namespace

void raise_loops(Nodes& nodes, Library& functions) {
  for (const auto& [name, frame] : find_frames(nodes)) {
    if (frame.condition != nullptr) raise_loop(nodes, frame, functions);
  }
}

void raise_conditionals(Nodes& nodes, const Strings& outputs, const Strings& cut,
                        Library& functions) {
  // Inner conditionals come first, so the walk back from a Merge meets only its own Switches.
  for (NodeDef* node : nodes.needed(outputs, cut, true)) {
    if (node->is({"Merge"}) && node->inputs.size() == 2) raise_conditional(nodes, *node, functions);
  }
}

}  // namespace octavo::tensorflow

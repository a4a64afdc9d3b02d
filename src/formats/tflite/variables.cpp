// Turns each resource variable into an input for its value before a run, and an output for after.
#include <algorithm>
#include <map>

#include "base/dtype.h"
#include "base/error.h"
#include "base/progress.h"
#include "formats/tflite/converter.h"
#include "formats/tflite/file/model.h"

namespace octavo::tflite {
namespace {

// The name of the variable that each handle stands for, by the handle's tensor.
std::map<int64_t, std::string> handles_in(const Model& model, const SubgraphInfo& subgraph) {
  std::map<int64_t, std::string> names;
  for (const Operator& op : subgraph.operators) {
    if (op.type == "VAR_HANDLE" && op.outputs.size() == 1)
      names[op.outputs[0]] = read_options(model, op).get<std::string>("shared_name", "");
  }
  return names;
}

bool is_access(const Operator& op, const std::map<int64_t, std::string>& handles) {
  const bool reads = op.type == "READ_VARIABLE" && op.inputs.size() == 1 && op.outputs.size() == 1;
  const bool assigns =
      op.type == "ASSIGN_VARIABLE" && op.inputs.size() == 2 && op.inputs[1] != kNoTensor;
  return (reads || assigns) && handles.contains(op.inputs[0]);
}

// The constants that the network's CALL_ONCE assigns.
std::map<std::string, TensorInfo> initial_values(const SubgraphInfo& network, const Model& model) {
  std::map<std::string, TensorInfo> values;
  for (const Operator& call : network.operators) {
    if (call.type != "CALL_ONCE") continue;
    const SubgraphInfo& body =
        model.subgraph(read_options(model, call).get<int64_t>("init_subgraph_index", 0));
    const auto handles = handles_in(model, body);
    for (const Operator& op : body.operators) {
      if (op.type == "ASSIGN_VARIABLE" && is_access(op, handles))
        values[handles.at(op.inputs[0])] = body.tensors[op.inputs[1]];
    }
  }
  std::erase_if(values, [](const auto& entry) { return entry.second.data.empty(); });
  return values;
}

}  // namespace

std::vector<StateOutput> expose_variables(SubgraphInfo& network, const Model& model,
                                          Converter& converter, const Observer& observer) {
  const std::map<int64_t, std::string> handles = handles_in(model, network);
  if (handles.empty()) return {};
  const std::map<std::string, TensorInfo> initial = initial_values(network, model);
  std::map<std::string, int64_t> first;    // The tensor that holds each variable before the run,
  std::map<std::string, int64_t> current;  // and at this point of it.
  Ints aliases = iota(std::ssize(network.tensors));
  const auto resolve = [&](Ints& tensors) {
    for (int64_t& tensor : tensors) tensor = tensor == kNoTensor ? tensor : aliases[tensor];
  };
  for (Operator& op : network.operators) {
    resolve(op.inputs);
    if (!is_access(op, handles)) continue;
    const std::string& name = handles.at(op.inputs[0]);
    if (op.type == "ASSIGN_VARIABLE") {
      current[name] = op.inputs[1];
    } else if (current.emplace(name, op.outputs[0]).second) {
      first[name] = op.outputs[0];
    } else {
      aliases[op.outputs[0]] = current[name];
    }
  }
  resolve(network.outputs);
  std::erase_if(network.operators, [&](const Operator& op) { return is_access(op, handles); });

  std::vector<StateOutput> outputs;
  for (const auto& [name, tensor] : first) {
    TensorInfo& info = network.tensors[tensor];
    const auto start = initial.find(name);
    if (current[name] == tensor && start != initial.end()) {
      const std::string own_name = info.name;
      info = start->second;
      info.name = own_name;
      continue;
    }
    info.name = "state_" + name;
    network.inputs.push_back(tensor);
    outputs.push_back({"next_" + info.name, current[name]});
    if (start == initial.end()) continue;
    const std::vector<double> values = to_doubles(converter.constant(start->second));
    if (std::ranges::count(values, 0) == std::ssize(values)) continue;
    warn(observer, fmt::format("input '{}' is a variable that starts at {}{}, not at zero",
                               info.name, values[0], values.size() > 1 ? " and so on" : ""));
  }
  return outputs;
}

}  // namespace octavo::tflite

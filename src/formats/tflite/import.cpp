#include "formats/tflite/import.h"

#include <map>
#include <set>

#include "base/limits.h"
#include "formats/common/ops/nhwc_ops.h"
#include "formats/common/source_graph.h"
#include "formats/tflite/converter.h"
#include "formats/tflite/file/metadata.h"

namespace octavo {
namespace {

using tflite::Converter;
using tflite::SubgraphInfo;
using tflite::TensorInfo;

Strings names_of(const SubgraphInfo& network, const Ints& tensors) {
  Strings names;
  for (const int64_t tensor : tensors) {
    names.push_back(Converter::is_absent(network, tensor) ? "" : network.tensors[tensor].name);
  }
  return names;
}

// The tensors that are neither inputs nor computed.
Ints constants_of(const SubgraphInfo& network) {
  std::vector<bool> varies(network.tensors.size());
  for (const int64_t tensor : network.inputs) varies[tensor] = true;
  for (const tflite::Operator& op : network.operators) {
    for (const int64_t tensor : op.outputs) varies[tensor] = true;
  }
  Ints constants = iota(std::ssize(network.tensors));
  std::erase_if(constants, [&](int64_t tensor) { return bool(varies[tensor]); });
  return constants;
}

// TFLite's converter names a fused tensor after all that it replaces, as "a;b;c". Such names can
// outweigh the weights of a written model, so all but inputs, outputs and cut points become "a".
SubgraphInfo with_short_names(SubgraphInfo network, const ImportOptions& options) {
  std::set<std::string> kept;
  for (const Strings& names :
       {names_of(network, network.inputs), names_of(network, network.outputs), options.inputs,
        options.outputs}) {
    kept.insert(names.begin(), names.end());
  }
  std::set<std::string> taken;
  for (const TensorInfo& tensor : network.tensors) taken.insert(tensor.name);
  for (size_t index = 0; index < network.tensors.size(); ++index) {
    std::string& name = network.tensors[index].name;
    std::string first = name.substr(0, name.find(';'));
    if (first == name) continue;
    while (first.empty() || !taken.insert(first).second) first += "_" + std::to_string(index);
    if (!kept.contains(name)) name = first;
  }
  for (const TensorInfo& tensor : network.tensors) {
    limits::kNameBytes.check(tensor.name.size(), "a tensor's name");
  }
  return network;
}

}  // namespace

Graph import_tflite(const std::string& path, const ImportOptions& options) {
  const tflite::Model model(path);
  SubgraphInfo network = with_short_names(model.subgraph(0), options);
  Converter converter(model);
  const Strings declared_inputs = names_of(network, network.inputs);
  const auto states = tflite::expose_variables(network, model, converter, options.observer);
  const Ints constants = constants_of(network);

  SourceGraph source;
  for (const int64_t tensor : network.inputs) source.inputs.push_back(network.tensors[tensor].name);
  std::set<int64_t> listed;
  for (const int64_t tensor : network.outputs) {
    if (listed.insert(tensor).second) source.outputs.push_back(network.tensors[tensor].name);
  }
  for (const int64_t tensor : constants) {
    source.nodes.push_back({.type = "constant", .outputs = {network.tensors[tensor].name}});
  }
  for (const tflite::Operator& op : network.operators) {
    source.nodes.push_back({.type = op.type,
                            .inputs = names_of(network, op.inputs),
                            .outputs = names_of(network, op.outputs),
                            .supported = Converter::supports(op)});
  }
  for (const tflite::StateOutput& state : states) {
    source.nodes.push_back({.type = "variable",
                            .inputs = {network.tensors[state.tensor].name},
                            .outputs = {state.name}});
    source.outputs.push_back(state.name);
  }
  std::map<std::string_view, const TensorInfo*> by_name;
  for (const TensorInfo& tensor : network.tensors) by_name[tensor.name] = &tensor;
  source.declared_type = [&](const std::string& name) -> std::optional<TensorType> {
    const auto found = by_name.find(name);
    if (found == by_name.end()) return std::nullopt;
    const TensorInfo& tensor = *found->second;
    tensor.expect_supported();
    return TensorType{tensor.element.dtype, tensor.dims};
  };
  source.convert = [&](size_t node, const ValueIds& inputs, Builder& builder) -> ValueIds {
    if (node < constants.size()) {
      return {builder.constant(converter.constant(network.tensors[constants[node]]))};
    }
    if (node >= constants.size() + network.operators.size()) return inputs;
    return converter.convert(network, network.operators[node - constants.size()], inputs, builder);
  };

  Graph graph = import_graph(source, options);
  nhwc::mark_layouts(graph);
  tflite::read_normalization(model, path, declared_inputs, graph, options.observer);
  // The labels belong to the outputs that the model declares.
  if (options.outputs.empty()) tflite::read_labels(model, path, graph, options.observer);
  return graph;
}

}  // namespace octavo

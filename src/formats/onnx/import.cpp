#include "formats/onnx/import.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/common/metadata/model_info.h"
#include "formats/onnx/file/model.h"
#include "formats/onnx/import/functions.h"
#include "formats/onnx/import/source.h"

namespace octavo {
namespace {

using onnx::ValueDef;

// Feeds DequantizeLinear from 8-bit copies of 2-bit and 4-bit weights, which gives the same result.
// Any other use of such a weight is refused.
void widen_narrow_weights(onnx::GraphDef& graph) {
  std::map<std::string, std::string> copies;
  std::vector<onnx::NodeDef> added;
  for (onnx::NodeDef& node : graph.nodes) {
    if (node.type == "Constant" && node.attributes.contains("value")) {
      const auto* narrow = std::get_if<onnx::Unreadable>(&node.attributes.at("value"));
      if (narrow == nullptr || !narrow->widened) continue;
      const std::string& copy = copies[node.outputs[0]] = node.outputs[0] + "#8bit";
      added.push_back(onnx::constant_node(copy, narrow->widened));
    } else if (node.type == "DequantizeLinear") {
      for (std::string& input : node.inputs) {
        if (copies.contains(input)) input = copies.at(input);
      }
    }
  }
  graph.nodes.insert(graph.nodes.begin(), added.begin(), added.end());
}

bool agrees(const TensorType& inferred, const Dims& declared) {
  if (!inferred.dims) return true;
  return std::ranges::equal(*inferred.dims, declared, [](Dim a, Dim b) { return !conflict(a, b); });
}

std::map<std::string, const ValueDef*> by_name(const std::vector<ValueDef>& values) {
  std::map<std::string, const ValueDef*> named;
  for (const ValueDef& value : values) named.emplace(value.name, &value);
  return named;
}

// Moves each port's layout out of the metadata, and its doc string in. An output keeps the shape
// that the file declares for it only if the inputs are unchanged and inference agrees.
void describe_ports(Graph& graph, const onnx::GraphDef& source, bool same_inputs) {
  auto inputs = by_name(source.inputs);
  auto outputs = by_name(source.outputs);
  edit_ports(graph, [&](Port& port, bool is_input) {
    const std::string key = (is_input ? "input." : "output.") + port.name;
    if (const auto entry = graph.metadata.extract(onnx::kLayoutPrefix + key)) {
      port.layout = entry.mapped();
    }
    const ValueDef* declared = (is_input ? inputs : outputs)[port.name];
    if (declared == nullptr) return;
    if (!declared->doc.empty())
      graph.metadata[onnx::kFieldPrefix + "doc_string." + key] = declared->doc;
    if (!is_input && same_inputs && declared->type && declared->type->dims &&
        agrees(graph.type(port.value), *declared->type->dims)) {
      port.declared = declared->type->dims;
    }
  });
  // What is left describes ports that were cut off.
  std::erase_if(graph.metadata,
                [](const auto& entry) { return entry.first.starts_with(onnx::kLayoutPrefix); });
}

}  // namespace

Graph import_onnx(const std::string& path, const ImportOptions& options) {
  if (!options.weights.empty()) {
    fail("`weights`: an ONNX model names its own weights files; leave the option out");
  }
  onnx::ModelDef model = onnx::read_model(path);
  if (!model.functions.empty()) model.graph = onnx::inline_functions(model);
  model.functions.clear();
  onnx::check_expanded_size(model);  // Bodies that were passed to functions count only now.
  widen_narrow_weights(model.graph);
  onnx::BodyCounts counts;
  Graph graph = import_graph(onnx::source_of(model.graph, counts), options);
  graph.metadata = std::move(model.metadata);
  // Old exporters list every weight as an input, so a long list is not worth recording.
  constexpr size_t kMaxDefaultedInputs = 32;
  if (const Strings& names = model.graph.defaulted_inputs;
      !names.empty() && names.size() <= kMaxDefaultedInputs)
    graph.metadata[kFixedInputsKey] = join(names, "\n");
  describe_ports(graph, model.graph, options.shapes.empty() && options.inputs.empty());
  return graph;
}

}  // namespace octavo

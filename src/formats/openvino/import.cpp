#include "formats/openvino/import.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files/file.h"
#include "formats/common/source_graph.h"
#include "formats/openvino/converter.h"

namespace octavo {
namespace openvino {
namespace {

std::string weights_beside(const std::string& path) {
  return (path.ends_with(".xml") ? path.substr(0, path.size() - 4) : path) + ".bin";
}

class Network {
 public:
  Network(const std::string& path, const ImportOptions& options)
      : document_(parse_document(MappedFile(path).text())),
        options_(options),
        converter_(options.weights.empty() ? weights_beside(path) : options.weights) {
    name_tensors();
    for (size_t i = 0; i < document_.layers.size(); ++i) add_layer(i);
  }

  Graph to_graph() {
    source_.declared_type = [&](const std::string& name) -> std::optional<TensorType> {
      const auto found = parameters_.find(name);
      if (found == parameters_.end()) return std::nullopt;
      return at_place(fmt::format("input '{}'", name),
                      [&] { return parameter_type(*found->second); });
    };
    source_.convert = [&](size_t node, const ValueIds& inputs, Builder& builder) {
      return convert(node, inputs, builder);
    };
    Graph graph = import_graph(source_, options_);
    edit_ports(graph, [&](Port& port, bool /*is_input*/) { port.layout = layouts_[port.name]; });
    graph.metadata = document_.metadata;
    return graph;
  }

 private:
  bool asked_for(const std::string& name) const {
    return std::ranges::count(options_.inputs, name) + std::ranges::count(options_.outputs, name) >
               0 ||
           options_.shapes.contains(name);
  }

  // A tensor may have several names. One that the user gave wins, then the one that OpenVINO shows.
  std::string preferred_name(const LayerText& layer, size_t output,
                             const Strings& as_result) const {
    const Strings& own = layer.outputs[output].names;
    for (const Strings& names : {as_result, own}) {
      for (const std::string& name : names) {
        if (asked_for(name)) return name;
      }
    }
    if (!as_result.empty() && layer.type != "Parameter") return std::ranges::min(as_result);
    if (!own.empty()) return std::ranges::min(own);
    return layer.outputs.size() == 1 ? layer.name : fmt::format("{}.{}", layer.name, output);
  }

  void name_tensors() {
    const std::vector<LayerText>& layers = document_.layers;
    std::map<std::pair<size_t, size_t>, Strings> results;
    for (const LayerText& layer : layers) {
      if (layer.type != "Result" || layer.sources.empty()) continue;
      results[{layer.sources[0].layer, layer.sources[0].output}] = layer.result_names;
    }
    for (const LayerText& layer : layers) tensors_.emplace_back(layer.outputs.size());
    std::set<std::string> taken = {""};
    // Layers' names need not be unique, so inputs, outputs and named tensors choose first.
    for (const bool known : {true, false}) {
      for (size_t i = 0; i < layers.size(); ++i) {
        for (size_t output = 0; output < tensors_[i].size(); ++output) {
          const auto result = results.find({i, output});
          const bool is_result = result != results.end();
          if (known != (is_result || layers[i].type == "Parameter" ||
                        !layers[i].outputs[output].names.empty())) {
            continue;
          }
          std::string name =
              preferred_name(layers[i], output, is_result ? result->second : Strings());
          while (!taken.insert(name).second) {
            name +=
                fmt::format("#{}", layers[i].id) + (output > 0 ? fmt::format(".{}", output) : "");
          }
          layouts_[name] = layers[i].outputs[output].layout;
          tensors_[i][output] = name;
        }
      }
    }
  }

  void add_layer(size_t index) {
    LayerText& layer = document_.layers[index];
    SourceNode node{layer.name, layer.type, {}, tensors_[index]};
    for (const Source& source : layer.sources) {
      node.inputs.push_back(tensors_[source.layer][source.output]);
      read_.insert(node.inputs.back());
    }
    if (layer.type == "Parameter" && node.outputs.size() == 1) {
      source_.inputs.push_back(node.outputs[0]);
      parameters_[node.outputs[0]] = &layer;
    } else if (layer.type == "Result" && node.inputs.size() == 1) {
      const std::string& name = node.inputs[0];
      if (std::ranges::count(source_.outputs, name) == 0) source_.outputs.push_back(name);
      if (!layer.inputs[0].layout.empty()) layouts_[name] = layer.inputs[0].layout;
    } else {
      node.supported = Converter::supports(layer);
      source_.nodes.push_back(std::move(node));
      layers_.push_back(&layer);
    }
  }

  ValueIds convert(size_t node, const ValueIds& inputs, Builder& builder) {
    std::vector<bool> needed;
    for (const std::string& name : source_.nodes[node].outputs) {
      needed.push_back(read_.contains(name) || asked_for(name));
    }
    return converter_.convert(*layers_[node], inputs, needed, builder);
  }

  Document document_;
  const ImportOptions& options_;
  Converter converter_;
  SourceGraph source_;
  std::vector<Strings> tensors_;    // The names of each layer's outputs.
  std::vector<LayerText*> layers_;  // One for each node.
  std::map<std::string, LayerText*> parameters_;
  std::map<std::string, std::string> layouts_;
  std::set<std::string> read_;
};

}  // namespace
}  // namespace openvino

Graph import_openvino(const std::string& path, const ImportOptions& options) {
  return openvino::Network(path, options).to_graph();
}

}  // namespace octavo

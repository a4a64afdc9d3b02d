#include "formats/caffe/import.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files/file.h"
#include "base/limits.h"
#include "base/progress.h"
#include "base/text.h"
#include "formats/caffe/file/prototxt.h"
#include "formats/caffe/rules/layer.h"
#include "formats/common/metadata/stated_preprocessing.h"
#include "formats/common/source_graph.h"

namespace octavo {
namespace caffe {
namespace {

// "INNER_PRODUCT" of the old syntax and "InnerProduct" of the new one have the same key.
std::string key_of(std::string_view type) {
  std::string key = lower_case(type);
  std::erase(key, '_');
  return key;
}

Rule rule_for(std::string_view type) {
  static const std::map<std::string, Rule> all = [] {
    std::map<std::string, Rule> result;
    for (const Rules& rules : {elementwise_rules(), filter_rules(), shape_rules(), ssd_rules()}) {
      for (const auto& [name, rule] : rules) result[key_of(name)] = rule;
    }
    return result;
  }();
  const auto found = all.find(key_of(type));
  return found == all.end() ? nullptr : found->second;
}

// What the network's `state` says, besides a phase.
struct State {
  explicit State(TextFields& fields) : level(fields.get<int64_t>("level", 0)) {
    for (std::string& stage : fields.list<std::string>("stage")) stages.insert(std::move(stage));
  }

  int64_t level;
  std::set<std::string> stages;
};

bool matches(TextFields& rule, const State& state) {
  const int64_t level = state.level;
  const auto in_stage = [&](const std::string& stage) { return state.stages.contains(stage); };
  const auto phase = rule.get<std::string>("phase", "TEST");
  return (phase == "TEST" || phase == "1") && level >= rule.get<int64_t>("min_level", level) &&
         level <= rule.get<int64_t>("max_level", level) &&
         std::ranges::all_of(rule.list<std::string>("stage"), in_stage) &&
         std::ranges::none_of(rule.list<std::string>("not_stage"), in_stage);
}

bool in_test_phase(TextFields& layer, const State& state) {
  const auto any_matches = [&](std::string_view name) {
    return std::ranges::any_of(layer.groups(name),
                               [&](TextFields* rule) { return matches(*rule, state); });
  };
  return layer.has("include") ? any_matches("include") : !any_matches("exclude");
}

Dims to_input_dims(const Ints& extents) {
  limits::kAxes.check(extents.size(), "an input");
  Dims dims;
  for (const int64_t extent : extents) dims.push_back(extent > 0 ? Dim(extent) : Dim());
  return dims;
}

// Returns a data layer's preprocessing, or nullopt if its mean is in a file. The layer reads BGR,
// subtracts the mean and then scales. Its crop counts only if it also gives the images' size.
std::optional<StatedPreprocessing> transform_of(TextFields& layer) {
  if (!layer.has("transform_param")) return std::nullopt;
  TextFields& transform = layer.group("transform_param");
  if (transform.has("mean_file")) return std::nullopt;
  StatedPreprocessing stated{.scale = {1 / transform.get<float>("scale", 1)},
                             .options = "channel-order=bgr resize-style=opencv",
                             .source = "the transform_param of its data layer"};
  for (const float mean : transform.list<float>("mean_value")) stated.mean.push_back(mean);
  if (stated.mean.size() > 1) stated.mean.erase(stated.mean.begin());
  TextFields& images = layer.group("image_data_param");
  const auto width = images.get<int64_t>("new_width", 0);
  const auto height = images.get<int64_t>("new_height", 0);
  const auto crop = transform.get<int64_t>("crop_size", 0);
  if (crop > 0 && crop <= std::min(width, height) && std::max(width, height) <= 65536)
    stated.options += fmt::format(" resize={}x{} crop={}", width, height, crop);
  return stated;
}

// Turns a list of layers that may overwrite their blobs into nodes that write each tensor once.
class Network {
 public:
  Network(const std::string& path, const ImportOptions& options)
      : net_(parse_prototxt(MappedFile(path).text())),
        options_(options),
        weights_(path, options, filled_) {
    add_declared_inputs();
    std::vector<TextFields*> layers = net_.groups("layer");
    if (layers.empty()) layers = net_.groups("layers");
    if (layers.empty())
      fail("it has no layers; name the network's .prototxt, and not the solver's");
    const State state(net_.group("state"));
    for (TextFields* layer : layers) {
      at_place(fmt::format("layer '{}'", layer->get<std::string>("name", "")), [&] {
        if (in_test_phase(*layer, state)) add_layer(*layer);
      });
    }
    net_.ignore({"name", "force_backward", "debug_info", "state", layers_name()});
    net_.expect_all_read();
    connect();
  }

  Graph to_graph() {
    source_.declared_type = [&](const std::string& name) -> std::optional<TensorType> {
      const auto found = input_types_.find(name);
      return found == input_types_.end() ? std::nullopt : std::optional(found->second);
    };
    source_.convert = [&](size_t node, const ValueIds& inputs, Builder& builder) {
      return convert(node, inputs, builder);
    };
    Graph graph = import_graph(source_, options_);
    edit_ports(graph, [&](Port& port, bool is_input) {
      const TensorType& type = graph.type(port.value);
      if (is_input && type.has_rank() && type.rank() == 4) port.layout = "NCHW";
    });
    for (const auto& entry : stated_) {
      at_place(fmt::format("the transform_param for '{}'", entry.first),
               [&] { state_preprocessing(graph, entry.second, entry.first); });
    }
    return graph;
  }

 private:
  std::string_view layers_name() const { return net_.has("layer") ? "layer" : "layers"; }

  void add_input(const std::string& name, std::optional<Dims> dims) {
    if (!input_types_.emplace(name, TensorType{.dims = std::move(dims)}).second) {
      fail("input '{}' is declared twice", name);
    }
    source_.inputs.push_back(name);
  }

  // Adds inputs with a shape each, or with one shape for all.
  void add_inputs(const Strings& names, const std::vector<Ints>& shapes) {
    if (shapes.size() > 1 && shapes.size() != names.size()) {
      fail("there are {} shapes for {} inputs", shapes.size(), names.size());
    }
    for (size_t i = 0; i < names.size(); ++i) {
      add_input(names[i], shapes.empty() ? std::nullopt
                                         : std::optional(to_input_dims(shapes[i % shapes.size()])));
    }
  }

  static std::vector<Ints> shapes_of(TextFields& fields, std::string_view name) {
    std::vector<Ints> shapes;
    for (TextFields* shape : fields.groups(name)) shapes.push_back(shape->list<int64_t>("dim"));
    return shapes;
  }

  void add_declared_inputs() {
    std::vector<Ints> shapes = shapes_of(net_, "input_shape");
    const Ints extents = net_.list<int64_t>("input_dim");
    if (extents.size() % 4 != 0) fail("input_dim must be given four times for each input");
    for (auto at = extents.begin(); at != extents.end(); at += 4) shapes.emplace_back(at, at + 4);
    add_inputs(net_.list<std::string>("input"), shapes);
  }

  // A data layer's first top becomes an input. The others, its labels, do so only if they are read.
  void add_data_layer(TextFields& layer, const Strings& tops) {
    if (tops.empty()) return;
    TextFields& memory = layer.group("memory_data_param");
    const auto crop = layer.group("transform_param").get<int64_t>("crop_size", 0);
    add_input(tops[0], to_input_dims({0, memory.get<int64_t>("channels", 0),
                                      memory.get<int64_t>("height", crop),
                                      memory.get<int64_t>("width", crop)}));
    labels_.insert(tops.begin() + 1, tops.end());
    if (const auto stated = transform_of(layer)) stated_[tops[0]] = *stated;
    warn(options_.observer,
         fmt::format("data layer '{}' is taken as an input; give its size with `shape`",
                     layer.get<std::string>("name", "")));
  }

  void add_layer(TextFields& layer) {
    if (layer.has("layer")) {
      unsupported("it is in Caffe's syntax of 2013; convert it with upgrade_net_proto_text");
    }
    SourceNode node{layer.get<std::string>("name", ""), layer.get<std::string>("type"),
                    layer.list<std::string>("bottom"), layer.list<std::string>("top")};
    limits::kNameBytes.check(node.name.size(), "its name");
    if (std::ranges::count(node.inputs, "") + std::ranges::count(node.outputs, "") > 0) {
      fail("a blob has no name");
    }
    layer.ignore({"param", "blobs_lr", "weight_decay", "blob_share_mode", "loss_weight",
                  "propagate_down", "phase", "include", "exclude"});
    const std::string key = key_of(node.type);
    if (key == "input" || key == "dummydata") {
      add_inputs(
          node.outputs,
          shapes_of(layer.group(key == "input" ? "input_param" : "dummy_data_param"), "shape"));
      if (key == "input") layer.expect_all_read();
    } else if (key.ends_with("data") && node.inputs.empty()) {
      add_data_layer(layer, node.outputs);
    } else if (key.ends_with("loss") || key == "accuracy") {
      warn(options_.observer,
           fmt::format("layer '{}' ({}) serves training, and is left out", node.name, node.type));
    } else {
      node.supported = rule_for(node.type) != nullptr;
      source_.nodes.push_back(std::move(node));
      layers_.push_back(&layer);
    }
  }

  // Gives each write of a blob its own tensor. A blob's name means its final value, as in Caffe,
  // unless it is an input. Its other values are called "blob@layer", after their writer.
  void connect() {
    std::map<std::string, int64_t> writes_left;
    std::set<std::string> taken(source_.inputs.begin(), source_.inputs.end());
    for (const SourceNode& node : source_.nodes) {
      for (const std::string& blob : node.outputs) ++writes_left[blob];
      taken.insert(node.outputs.begin(), node.outputs.end());
    }
    std::map<std::string, std::string> holds;
    std::set<std::string> read;
    for (SourceNode& node : source_.nodes) {
      for (std::string& blob : node.inputs) {
        if (labels_.erase(blob) > 0) add_input(blob, std::nullopt);
        if (holds.contains(blob)) {
          blob = holds[blob];
        } else if (writes_left.contains(blob) && !input_types_.contains(blob)) {
          fail("layer '{}' reads '{}', which no earlier layer writes", node.name, blob);
        }
        read.insert(blob);
      }
      for (std::string& blob : node.outputs) {
        std::string tensor = blob;
        const bool last = --writes_left[blob] == 0;
        if (!last || input_types_.contains(blob)) {
          tensor += "@" + node.name;
          // Layers' names need not be unique.
          while (!taken.insert(tensor).second) tensor += fmt::format("#{}", taken.size());
        }
        holds[blob] = tensor;
        blob = tensor;
        if (last) source_.outputs.push_back(tensor);
      }
    }
    std::erase_if(source_.outputs, [&](const std::string& name) { return read.contains(name); });
  }

  ValueIds convert(size_t index, const ValueIds& inputs, Builder& builder) {
    const SourceNode& node = source_.nodes[index];
    ValueIds outputs = rule_for(node.type)(
        {*layers_[index], inputs, node.outputs.size(), builder, weights_, filled_});
    layers_[index]->expect_all_read();
    weights_.expect_all_taken(*layers_[index]);
    return outputs;
  }

  TextFields net_;
  const ImportOptions& options_;
  FilledBytes filled_;
  Weights weights_;
  SourceGraph source_;
  std::vector<TextFields*> layers_;  // One for each node.
  std::map<std::string, TensorType> input_types_;
  std::set<std::string> labels_;
  std::map<std::string, StatedPreprocessing> stated_;  // By input.
};

}  // namespace
}  // namespace caffe

Graph import_caffe(const std::string& path, const ImportOptions& options) {
  return caffe::Network(path, options).to_graph();
}

}  // namespace octavo

#include "formats/tensorflow/import.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/files/file.h"
#include "base/limits.h"
#include "base/progress.h"
#include "base/text.h"
#include "formats/common/ops/nhwc_ops.h"
#include "formats/common/source_graph.h"
#include "formats/tensorflow/file/checkpoint.h"
#include "formats/tensorflow/file/parse.h"
#include "formats/tensorflow/graph/control_flow.h"
#include "formats/tensorflow/graph/training.h"
#include "formats/tensorflow/rules/rules.h"

namespace octavo::tensorflow {
namespace {

namespace fs = std::filesystem;

// The node of a function's argument reads a graph input of this name, which no node can have.
constexpr const char* kArgumentSuffix = ":input";

bool is_argument(const NodeDef& node) {
  return node.inputs == Strings{node.name + kArgumentSuffix};
}

Rule find_rule(std::string_view op) {
  static const Rules kRules = merged({math_rules(), array_rules(), layer_rules(), image_rules(),
                                      quantization_rules(), control_rules()});
  return kRules.contains(op) ? kRules.at(op) : nullptr;
}

bool is_input(const NodeDef& node) { return node.is({"Placeholder"}) && node.dtype(); }

// The shape that an Mfcc node gives for a clip of fixed length: [channels, frames, coefficients].
Dims mfcc_dims(const Nodes& nodes, const NodeDef& mfcc) {
  Dims dims = {Dim(), Dim(), std::max<int64_t>(mfcc.peek<int64_t>("dct_coefficient_count", 13), 0)};
  const auto before = [&](const NodeDef* node, std::string_view op) {
    return node != nullptr && !node->inputs.empty() ? nodes.source(node->inputs[0], {op}) : nullptr;
  };
  const NodeDef* spectrogram = before(&mfcc, "AudioSpectrogram");
  const NodeDef* decoder = before(spectrogram, "DecodeWav");
  if (decoder == nullptr) return dims;
  const auto channels = decoder->peek<int64_t>("desired_channels");
  const auto samples = decoder->peek<int64_t>("desired_samples");
  const auto window = spectrogram->peek<int64_t>("window_size");
  const auto stride = spectrogram->peek<int64_t>("stride");
  if (channels > 0) dims[0] = channels;
  if (window > 0 && stride > 0 && samples >= window) dims[1] = 1 + (samples - window) / stride;
  return dims;
}

// Returns the type that the file records for a tensor. Inputs need it, and so does a cut after a
// node that we cannot convert.
std::optional<TensorType> declared_type(const Nodes& nodes, const std::string& tensor) {
  const NodeDef* node = nodes.find(tensor);
  if (node == nullptr || index_of(tensor) != 0) return std::nullopt;
  if (node->is({"Mfcc"})) return TensorType{.dims = mfcc_dims(nodes, *node)};
  if (const std::optional<DType> dtype = node->dtype()) {
    return TensorType{*dtype, node->recorded_dims};
  }
  return find_rule(node->op) == nullptr ? std::optional(TensorType{.dims = node->recorded_dims})
                                        : std::nullopt;
}

// Converts the main graph, and the functions that its control flow calls.
class Converter {
 public:
  explicit Converter(Library& functions) : functions_(functions) {}

  void flatten(Nodes& nodes) {
    inline_calls(nodes, functions_, copy_cost_);
    raise_loops(nodes, functions_);
    remove_dropout(nodes);
    fuse_spectra(nodes);
  }

  // Leaves only what inference needs between the `cut` and the `outputs`.
  void prune(Nodes& nodes, const Strings& outputs, const Strings& controls, const Strings& cut) {
    resolve_switches(nodes, outputs, cut,
                     [&](const std::string& tensor) { return predicate(nodes, tensor); });
    expect_stateless(nodes, outputs, controls, cut);
    raise_conditionals(nodes, outputs, cut, functions_);
  }

  SourceGraph describe(const Nodes& nodes) {
    SourceGraph source;
    std::vector<const NodeDef*> described;
    for (const NodeDef& node : nodes) {
      if (is_input(node)) {
        source.inputs.push_back(node.name);
        continue;
      }
      Strings outputs;
      for (size_t i = 0; i < node.output_count; ++i) outputs.push_back(tensor_name(node.name, i));
      source.nodes.push_back(
          {node.name, node.op, node.inputs, std::move(outputs), find_rule(node.op) != nullptr});
      described.push_back(&node);
    }
    source.declared_type = [&nodes](const std::string& name) { return declared_type(nodes, name); };
    source.convert = [this, described](size_t index, const ValueIds& inputs, Builder& builder) {
      return convert(*described[index], inputs, builder);
    };
    return source;
  }

 private:
  ValueIds convert(const NodeDef& node, const ValueIds& inputs, Builder& builder) {
    const FunctionImporter importer = [&](const std::string& name,
                                          const std::vector<ValueInfo>& known) {
      return at_place(fmt::format("function '{}'", name),
                      [&] { return import_function(name, known); });
    };
    Call call{node, inputs, builder, functions_, importer, filled_};
    // These attributes only repeat the types and the number of the inputs.
    call.attributes.ignore(
        {"N",          "T",         "U",       "Index",    "Taxis",  "Tblock_shape", "Tcrops",
         "Tdim",       "Tidx",      "Tindex",  "Tindices", "TI",     "Tk",           "Tlen",
         "Tmultiples", "Tpaddings", "Tparams", "Tperm",    "Tshape", "T_threshold"});
    ValueIds outputs = find_rule(node.op)(call).values;
    call.attributes.expect_all_read();
    return outputs;
  }

  std::optional<bool> predicate(Nodes& nodes, const std::string& tensor) {
    const std::vector<NodeDef*> needed = nodes.needed({tensor}, {}, false);
    for (const NodeDef* node : needed) {
      if (node->is({"Merge", "Placeholder", "Switch"}) || is_argument(*node)) return std::nullopt;
    }
    Nodes before;
    for (const NodeDef* node : needed) {
      before.add(*node);
      nodes.spend(kCopySteps * node->copy_cost());
    }
    try {
      const Graph graph = import_graph(describe(before), {.outputs = {tensor}});
      const Tensor* value = graph.constant(graph.outputs()[0].value);
      if (value != nullptr && value->size() == 1) return scalar_of(*value) != 0;
    } catch (const Error& error) {
      // The full conversion will meet the error again, and report it with all the others.
      if (error.kind() != ErrorKind::kUnsupported) throw;
    }
    return std::nullopt;
  }

  Graph import_function(const std::string& name, const std::vector<ValueInfo>& arguments) {
    const auto found = functions_.find(name);
    if (found == functions_.end()) fail("the file lacks it");
    Function function = found->second;
    if (function.argument_count != arguments.size()) {
      fail("it takes {} arguments, but is given {}", function.argument_count, arguments.size());
    }
    limits::kNodes.check(copy_cost_ += function.nodes.copy_cost(),
                         "the functions, once for each use");
    limits::kNesting.check(depth_ + 1, "it is recursive, or nested too deeply");
    ++depth_;
    const auto leave = [](int* depth) { --*depth; };
    const std::unique_ptr<int, decltype(leave)> nesting(&depth_);

    Strings inputs;
    std::map<std::string, TensorType> types;
    for (size_t i = 0; i < arguments.size(); ++i) {
      NodeDef& node = function.nodes[i];
      inputs.push_back(node.name + kArgumentSuffix);
      types[inputs.back()] = arguments[i].type;
      node.become_identity(inputs.back());
      if (arguments[i].constant) node.become_constant(arguments[i].constant);
    }
    flatten(function.nodes);
    prune(function.nodes, function.outputs, function.controls, {});
    SourceGraph source = describe(function.nodes);
    source.inputs = std::move(inputs);
    source.outputs = function.outputs;
    source.declared_type = [&](const std::string& tensor) { return types[tensor]; };
    return import_graph(source, {});
  }

  Library& functions_;
  FilledBytes filled_;
  int64_t copy_cost_ = 0;  // The NodeDef::copy_cost() of all nodes that functions have added.
  int depth_ = 0;
};

Strings tensors_of(const std::map<std::string, std::string>& ports) {
  Strings tensors;
  for (const auto& [name, tensor] : ports) tensors.push_back(tensor);
  return tensors;
}

// Returns an empty signature if the model has none, or has several and the user names the outputs.
Signature choose_signature(const Model& model, const ImportOptions& options) {
  const auto standard = model.signatures.find("serving_default");
  if (standard != model.signatures.end()) return standard->second;
  if (model.signatures.size() == 1) return model.signatures.begin()->second;
  if (!options.outputs.empty()) return {};
  if (model.signatures.empty() && model.container == Container::kSavedModel &&
      !model.functions.empty()) {
    fail("the SavedModel has no signature; save it with tf.saved_model.save(..., signatures=...)");
  }
  std::string choices;
  for (const auto& [name, signature] : model.signatures) {
    choices += fmt::format("\n  {}: `outputs={}`", name, join(tensors_of(signature.outputs), ","));
  }
  if (!choices.empty()) fail("the model has several signatures; choose one:{}", choices);
  return {};
}

// The tensor that a user means by a name from the signature, by "node" or by "node:0".
std::string resolve(const std::string& name, const std::map<std::string, std::string>& ports) {
  const auto port = ports.find(name);
  return port != ports.end() ? port->second : tensor_name(node_of(name), index_of(name));
}

// The options in the graph's own names, with the outputs filled in.
ImportOptions resolve(ImportOptions options, const Signature& signature, Nodes& nodes) {
  for (std::string& name : options.inputs) name = resolve(name, signature.inputs);
  for (std::string& name : options.outputs) name = resolve(name, signature.outputs);
  for (auto& [name, dims] : std::exchange(options.shapes, {})) {
    options.shapes[resolve(name, signature.inputs)] = dims;
  }
  if (options.outputs.empty()) options.outputs = tensors_of(signature.outputs);
  if (options.outputs.empty()) options.outputs = find_outputs(nodes);
  return options;
}

// A signature may feed any tensor, such as one behind a parser of examples. Its readers then get a
// placeholder of their own.
void feed_from_placeholders(Nodes& nodes, Signature& signature) {
  for (const auto& [name, type] : signature.input_types) {
    std::string& tensor = signature.inputs[name];
    const NodeDef* writer = nodes.find(tensor);
    if (writer == nullptr || writer->op.starts_with("Placeholder")) continue;
    NodeDef placeholder{
        .name = "signature/" + name, .op = "Placeholder", .recorded_dims = type.dims};
    placeholder.attributes.set("dtype", type.dtype);
    for (NodeDef& node : nodes) {
      nodes.spend(1 + node.inputs.size());
      std::ranges::replace(node.inputs, tensor, placeholder.name);
    }
    tensor = nodes.add(std::move(placeholder)).name;
  }
}

// A placeholder with a default is an input only if the user or the signature says so.
void declare_inputs(Nodes& nodes, const Signature& signature, const ImportOptions& options) {
  Strings named = tensors_of(signature.inputs);
  named.insert(named.end(), options.inputs.begin(), options.inputs.end());
  for (const std::string& tensor : named) {
    NodeDef* node = nodes.find(tensor);
    if (node == nullptr || !node->is({"PlaceholderWithDefault"})) continue;
    node->op = "Placeholder";
    node->inputs.clear();
  }
  clear_training_flags(nodes, named, options.observer);
}

// The placeholders that the outputs read.
Strings inputs_read(Nodes& nodes, const ImportOptions& options) {
  Strings names;
  for (const NodeDef* node : nodes.needed(options.outputs, {}, false)) {
    if (is_input(*node)) names.push_back(node->name);
  }
  return names;
}

void name_ports(Graph& graph, const Signature& signature, const Strings& asked_outputs) {
  // One tensor may have several names, so each output keeps the one that it was asked for by.
  Strings names = asked_outputs;
  if (names.empty()) {
    for (const auto& [name, tensor] : signature.outputs) names.push_back(name);
  }
  auto asked = names.begin();
  edit_ports(graph, [&](Port& port, bool on_input) {
    if (on_input) {
      const auto is_port = [&](const auto& entry) { return entry.second == port.name; };
      const auto found = std::ranges::find_if(signature.inputs, is_port);
      if (found != signature.inputs.end()) port.name = found->first;
    } else if (asked != names.end()) {
      if (signature.outputs.contains(*asked)) port.name = *asked;
      ++asked;
    }
  });
}

std::string checkpoint_prefix(const std::string& file, Container container) {
  if (container == Container::kGraph) return {};
  if (container == Container::kMetaGraph) return fs::path(file).replace_extension(".index");
  return fs::path(file).parent_path() / "variables" / "variables";
}

}  // namespace

ValueId Call::input(size_t index) const {
  if (index >= inputs.size()) fail("it has {} inputs, but needs {}", inputs.size(), index + 1);
  return inputs[index];
}

Floats Call::known_floats(size_t index, std::string_view what) const {
  const Tensor* tensor = b.graph().constant(input(index));
  if (tensor == nullptr) unsupported("{} must be constant", what);
  return to_floats(*tensor);
}

}  // namespace octavo::tensorflow

namespace octavo {

Graph import_tensorflow(const std::string& path, const ImportOptions& options) {
  using namespace tensorflow;
  Model model = parse_model(MappedFile(path).text());
  Signature signature = choose_signature(model, options);
  feed_from_placeholders(model.nodes, signature);
  ImportOptions resolved = resolve(options, signature, model.nodes);
  const Strings inputs_before = inputs_read(model.nodes, resolved);
  declare_inputs(model.nodes, signature, resolved);

  Converter converter(model.functions);
  converter.flatten(model.nodes);
  bind_variables(model.nodes, options.weights.empty() ? checkpoint_prefix(path, model.container)
                                                      : options.weights);
  converter.prune(model.nodes, resolved.outputs, {}, resolved.inputs);

  const Strings still_read = inputs_read(model.nodes, resolved);
  const std::set<std::string> inputs_after(still_read.begin(), still_read.end());
  for (const std::string& name : inputs_before) {
    if (inputs_after.contains(name) || !is_input(*model.nodes.find(name))) continue;
    warn(options.observer, fmt::format("input '{}' is left out: only training uses it", name));
    std::erase(resolved.inputs, name);
    resolved.shapes.erase(name);
  }
  Graph graph = import_graph(converter.describe(model.nodes), resolved);
  name_ports(graph, signature, options.outputs);
  nhwc::mark_layouts(graph);
  return graph;
}

}  // namespace octavo

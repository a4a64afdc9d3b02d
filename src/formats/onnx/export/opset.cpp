#include "formats/onnx/export/opset.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/custom.h"
#include "ops/registry.h"

namespace octavo::onnx {
namespace {

constexpr int64_t kLowestOpset = 17;

template <class T>
std::optional<AttributeDef> attribute_of(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return int64_t{value};
  } else if constexpr (std::is_same_v<T, DType>) {
    return int64_t{code_of(value)};
  } else if constexpr (std::is_same_v<T, Subgraph>) {
    return std::nullopt;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? attribute_of(*value) : std::nullopt;
  } else {
    return value;
  }
}

// A node, and the attributes that its export must state. Leaving out the defaults keeps it valid in
// the opsets from before those attributes were added.
class ExportedNode {
 public:
  ExportedNode(const Graph& graph, const Node& node) : graph_(graph), node_(node) {
    const auto entry = ops::registry().entries().find(type());
    if (entry == ops::registry().entries().end()) {
      unsupported("{} has no ONNX form; export the model that this one was compiled from",
                  node.place());
    }
    const std::vector<Field> fields = node.op.fields();
    const std::vector<Field> defaults = entry->second.defaults.fields();
    for (size_t i = 0; i < fields.size(); ++i) {
      const Field& field = fields[i];
      if (same_value(field, defaults[i]) && !is_required(type(), field.name)) continue;
      const auto value = std::visit([](const auto* p) { return attribute_of(*p); }, field.pointer);
      if (value) attributes.emplace(field.name, *value);
    }
    attributes.erase("captured");
    const Ints dilations = get<Ints>("dilations");
    if (!type().starts_with("Conv") && std::ranges::count(dilations, 1) == std::ssize(dilations)) {
      attributes.erase("dilations");
    }
  }

  std::string_view type() const { return node_.op.name(); }
  bool has(const std::string& name) const { return attributes.contains(name); }
  bool has_input(size_t index) const { return bool(node_.input(index)); }
  const TensorType& input(size_t index) const { return graph_.type(node_.input(index)); }
  const TensorType& output() const { return graph_.type(node_.output()); }

  template <class T>
  T get(const std::string& name) const {
    return has(name) ? std::get<T>(attributes.at(name)) : T();
  }

  bool is_reduction() const { return type().starts_with("Reduce") && type() != "ReduceSum"; }

  // A reduction's axes, if an attribute can give them.
  std::optional<Ints> listed_axes() const {
    const Tensor* axes = graph_.constant(node_.input(1));
    if (has_input(1) && axes == nullptr) return std::nullopt;
    if (axes != nullptr && axes->size() > 0) return to_ints(*axes);
    return has("noop_with_empty_axes") ? std::nullopt : std::optional(Ints());
  }

  // The extents of a Split's parts, if they are known.
  std::optional<Ints> part_sizes() const {
    Dims sizes;
    for (const ValueId id : node_.outputs)
      sizes.push_back(graph_.type(id).dim(get<int64_t>("axis")));
    return to_numbers(sizes);
  }

  // Before opset 22, shape inference counted a last window that starts in the padding.
  bool drops_last_window() const {
    if (!has("ceil_mode") || has("auto_pad")) return false;
    const Ints kernel = get<Ints>("kernel_shape");
    const auto at = [&](const char* name, size_t index, int64_t fallback) {
      return has(name) ? get<Ints>(name).at(index) : fallback;
    };
    for (size_t i = 0; i < kernel.size(); ++i) {
      const Dim in = input(0).dim(2 + static_cast<int64_t>(i));
      if (!in.known()) continue;
      const int64_t padded = in.value() + at("pads", i, 0) + at("pads", i + kernel.size(), 0);
      const int64_t room = padded - (kernel[i] - 1) * at("dilations", i, 1) - 1;
      const int64_t counted = ceil_div(std::max<int64_t>(room, 0), at("strides", i, 1)) + 1;
      if (conflict(counted, output().dim(2 + static_cast<int64_t>(i)))) return true;
    }
    return false;
  }

  AttributeDefs attributes;

 private:
  const Graph& graph_;
  const Node& node_;
};

int64_t opset_for_quantizer(const ExportedNode& node) {
  const bool quantizes = node.type() == "QuantizeLinear";
  const DType integer = (quantizes ? node.output() : node.input(0)).dtype;
  const DType real = (quantizes ? node.input(0) : node.output()).dtype;
  if (is_float(real) && real != node.input(1).dtype) return 23;
  if (size_of(integer) == 2 || node.has("block_size")) return 21;
  return node.input(1).dtype != DType::kFloat32 ? 19 : 0;
}

int64_t opset_for_types(const ExportedNode& node) {
  if (!node.has_input(0)) return 0;
  const std::string_view type = node.type();
  const DType dtype = node.input(0).dtype;
  const bool is_16_bit_float = is_float(dtype) && size_of(dtype) == 2;
  if (type == "Celu" && dtype != DType::kFloat32) return 28;
  if (type == "BitShift" && is_signed_integer(dtype)) return 28;
  if (type == "Mod" && is_float(dtype) && !node.has("fmod")) return 28;
  if (type == "Range" && is_16_bit_float) return 27;
  if (dtype == DType::kBFloat16 && type != "Cast") {
    if (type == "Einsum" || type == "Compress" || type == "ReverseSequence" || type == "Unique") {
      return 28;
    }
    return type == "TopK" ? 24 : 22;
  }
  if (type == "OneHot" && node.output().dtype == DType::kBFloat16) return 28;
  if (type == "ConstantOfShape" && node.output().dtype == DType::kBFloat16) return 20;
  if ((type == "IsInf" && is_16_bit_float) || (node.is_reduction() && dtype == DType::kBool))
    return 20;
  return 0;
}

int64_t opset_for_features(const ExportedNode& node) {
  const std::string_view type = node.type();
  if (type == "LogCumSumExp") return 29;
  if (type == "SpaceToDepth") return node.has("mode") ? 28 : 0;
  if (type == "BitCast" || type == "CumProd") return 26;
  if (type == "RMSNormalization") return 23;
  if (type.ends_with("Pool") && node.drops_last_window()) return 22;
  if (type == "GroupNormalization") return 21;
  if (type == "QuantizeLinear" || type == "DequantizeLinear") return opset_for_quantizer(node);
  if (type == "GridSample") return node.input(0).has_rank() && node.input(0).rank() == 4 ? 0 : 20;
  if (type == "AveragePool") return node.has("dilations") ? 19 : 0;
  if (type == "LpPool") return node.has("dilations") || node.has("ceil_mode") ? 18 : 0;
  if (type == "Pad")
    return node.get<std::string>("mode") == "wrap" ? 19 : node.has_input(3) ? 18 : 0;
  if (type == "Resize") {
    if (node.get<std::string>("coordinate_transformation_mode") == "half_pixel_symmetric")
      return 19;
    return node.has("antialias") || node.has("axes") || node.has("keep_aspect_ratio_policy") ? 18
                                                                                             : 0;
  }
  if (type.starts_with("Scatter")) {
    const auto reduction = node.get<std::string>("reduction");
    return reduction == "mean" ? 29 : reduction == "max" || reduction == "min" ? 18 : 0;
  }
  if (type == "Split") return node.has("num_outputs") && !node.part_sizes() ? 18 : 0;
  if (node.is_reduction()) return node.listed_axes() ? 0 : 18;
  return type.starts_with("Bitwise") ? 18 : 0;
}

NodeForm custom_form(const Node& node, const ops::Custom& op) {
  NodeForm form{node.inputs};
  for (const auto& [name, value] : op.attributes()) {
    form.attributes[name] = std::visit([](const auto& held) { return AttributeDef(held); }, value);
  }
  return form;
}

}  // namespace

int64_t lowest_opset(const Graph& graph) {
  int64_t opset = kLowestOpset;
  for (const Node& node : graph.nodes()) {
    if (node.op.is<ops::Custom>()) continue;
    const ExportedNode exported(graph, node);
    opset = std::max({opset, opset_for_types(exported), opset_for_features(exported)});
    for (const Subgraph& body : node.op.subgraphs()) opset = std::max(opset, lowest_opset(*body));
  }
  return opset;
}

NodeForm form_of(const Graph& graph, const Node& node, int64_t opset) {
  if (const auto* custom = node.op.as<ops::Custom>()) return custom_form(node, *custom);
  const ExportedNode exported(graph, node);
  const std::string_view type = exported.type();
  NodeForm form{node.inputs, exported.attributes};
  if (exported.is_reduction() && opset < 18) {
    const Ints axes = exported.listed_axes().value_or(Ints());
    if (!axes.empty()) form.attributes["axes"] = axes;
    form.attributes.erase("noop_with_empty_axes");
    form.inputs.resize(1);
  } else if (type == "Split") {
    form.attributes.erase("num_outputs");
    if (!node.input(1)) form.appended_input = exported.part_sizes().value_or(Ints());
    if (!node.input(1) && form.appended_input.empty() && opset >= 18) {
      form.attributes["num_outputs"] = int64_t{std::ssize(node.outputs)};
    }
  } else if (type == "GridSample" && opset < 20) {
    if (exported.get<std::string>("mode") == "cubic")
      form.attributes["mode"] = std::string("bicubic");
  } else if (type.starts_with("Conv") && exported.input(1).is_static()) {
    // Optional, but some runtimes do not look at the weights for it.
    const Shape shape = exported.input(1).shape();
    form.attributes["kernel_shape"] = Ints(shape.begin() + 2, shape.end());
  } else if (type == "LSTM" || type == "GRU" || type == "RNN") {
    const Dim hidden = exported.input(2).dim(-1);
    if (hidden.known()) form.attributes["hidden_size"] = hidden.value();
  }
  return form;
}

}  // namespace octavo::onnx

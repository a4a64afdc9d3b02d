#include "session/ports.h"

#include <algorithm>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "ops/nn/quantization.h"

namespace octavo {
namespace {

TensorInfo describe(const Graph& graph, const Port& port, const Node* quantizer_node) {
  const TensorType& type = graph.type(port.value);
  TensorInfo info{.name = port.name, .dtype = type.dtype};
  info.layout = at_place(fmt::format("'{}'", port.name), [&] { return Layout(port.layout); });
  if (const auto& dims = type.has_rank() ? type.dims : port.declared) {
    const bool declared = port.declared && port.declared->size() == dims->size();
    info.shape.emplace();
    for (size_t axis = 0; axis < dims->size(); ++axis) {
      Dimension dimension = to_dimension((*dims)[axis]);
      if (dimension == Dimension() && declared) dimension.name = (*port.declared)[axis].name();
      info.shape->push_back(dimension);
    }
  }
  if (quantizer_node == nullptr) return info;
  const Tensor* scale = graph.constant(quantizer_node->input(1));
  const Tensor* zero_point = graph.constant(quantizer_node->input(2));
  if (scale == nullptr || scale->size() != 1) return info;
  if (zero_point != nullptr && zero_point->size() != 1) return info;
  info.scale = to_floats(*scale)[0];
  if (zero_point != nullptr) info.zero_point = static_cast<int32_t>(to_ints(*zero_point)[0]);
  return info;
}

std::string_view without_output_index(std::string_view name) {
  return name.ends_with(":0") ? name.substr(0, name.size() - 2) : name;
}

}  // namespace

Dim to_dim(const Dimension& dimension) {
  if (!dimension.dynamic()) return dimension.size;
  return dimension.name.empty() ? Dim() : Dim::symbol(dimension.name);
}

Dims dims_from(const PartialShape& shape) {
  Dims dims;
  for (const Dimension& dimension : shape) dims.push_back(to_dim(dimension));
  return dims;
}

Dimension to_dimension(Dim dim) {
  return dim.known() ? Dimension(dim.value()) : Dimension(dim.name());
}

std::vector<TensorInfo> describe_inputs(const Graph& graph) {
  const NodeTest moves = [](const Graph&, const Node& node) {
    return node.op.is_view_or_transpose();
  };
  std::vector<TensorInfo> inputs;
  for (const Port& port : graph.inputs()) {
    const Node* reader = is_integer(graph.type(port.value).dtype)
                             ? find_reader(graph, port.value, ops::DequantizeLinear::kName, moves)
                             : nullptr;
    inputs.push_back(describe(graph, port, reader));
  }
  return inputs;
}

std::vector<TensorInfo> describe_outputs(const Graph& graph) {
  std::vector<TensorInfo> outputs;
  for (const Port& port : graph.outputs()) {
    const Node* node = graph.producer(port.value);
    while (node != nullptr && node->op.is_view_or_transpose())
      node = graph.producer(node->input(0));
    const bool quantized = node != nullptr && node->op.is<ops::QuantizeLinear>();
    outputs.push_back(describe(graph, port, quantized ? node : nullptr));
  }
  return outputs;
}

std::optional<size_t> try_find_tensor(const std::vector<TensorInfo>& tensors,
                                      std::string_view name) {
  if (name.empty() && tensors.size() == 1) return 0;
  auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  if (found == tensors.end()) {
    found = std::ranges::find(tensors, without_output_index(name), [](const TensorInfo& info) {
      return without_output_index(info.name);
    });
  }
  if (found == tensors.end()) return std::nullopt;
  return found - tensors.begin();
}

size_t find_tensor(const std::vector<TensorInfo>& tensors, std::string_view name) {
  if (const auto index = try_find_tensor(tensors, name)) return *index;
  Strings names;
  for (const TensorInfo& info : tensors) names.push_back(info.name);
  if (name.empty()) fail("say which of these is meant: {}", join(names, ", "));
  fail("'{}' is not one of: {}{}", name, join(names, ", "), suggestion(name, names));
}

TensorType declared_type(const TensorInfo& info) {
  return {info.dtype, info.shape ? std::optional(dims_from(*info.shape)) : std::nullopt};
}

std::string to_string(const TensorInfo& info) { return to_string(declared_type(info)); }

Tensor real_values(const Tensor& tensor, const TensorInfo& info) {
  Tensor real = cast(tensor, DType::kFloat32);
  if (info.scale == 0 || !is_integer(tensor.dtype())) return real;
  const auto zero_point = static_cast<float>(info.zero_point);
  for (float& value : real.values<float>()) value = (value - zero_point) * info.scale;
  return real;
}

std::string layout_text(const Layout& layout) {
  if (layout.empty()) return {};
  std::string text = layout.to_string();
  std::string letters = text;
  std::erase_if(letters, [](char c) { return c == '[' || c == ',' || c == ']'; });
  for (const auto name : split(std::string_view(text).substr(1, text.size() - 2), ',')) {
    if (name.size() > 1 && name != "...") return text;
  }
  return letters;
}

int64_t axis_of(const Layout& layout, std::string_view name, int64_t rank) {
  (void)layout.axes(rank);
  return normalize_axis(layout.index_of(name), rank);
}

const Node* find_reader(const Graph& graph, ValueId start, std::string_view op, NodeTest passes) {
  std::set<ValueId> reached = {start};
  for (const Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.inputs, [&](ValueId id) { return reached.contains(id); }))
      continue;
    if (node.op.name() == op) return &node;
    if (passes(graph, node)) reached.insert(node.output());
  }
  return nullptr;
}

}  // namespace octavo

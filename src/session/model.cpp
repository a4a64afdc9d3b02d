#include "octavo/model.h"

#include <algorithm>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/common/metadata/model_info.h"
#include "ir/print.h"
#include "octavo/version.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"
#include "passes/optimize.h"
#include "passes/retype/reshape_inputs.h"
#include "passes/retype/store_fp16.h"
#include "passes/retype/widen_floats.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {
namespace {

// The inputs whose layout has a batch axis, with that axis.
std::vector<std::pair<TensorInfo, int64_t>> batched_inputs(const Model& model) {
  std::vector<std::pair<TensorInfo, int64_t>> batched;
  for (const TensorInfo& input : model.inputs()) {
    if (!input.layout.has("N") || !input.shape) continue;
    batched.emplace_back(input, axis_of(input.layout, "N", std::ssize(*input.shape)));
  }
  if (batched.empty()) fail("no input has a layout with the batch axis N; give one, such as N...");
  return batched;
}

struct SummaryBuilder {
  ModelSummary summary;
  std::map<DType, int64_t> parameters;
  bool quantizes = false;

  void add(const Graph& graph) {
    std::set<const std::byte*> counted;
    for (const Node& node : graph.nodes()) {
      ++summary.operators[std::string(node.op.name())];
      const bool dequantizes = node.op.is<ops::DequantizeLinear>();
      const bool is_integer_product = node.op.is<ops::MatMulInteger, ops::ConvInteger>();
      quantizes |= is_integer_product || (dequantizes && graph.constant(node.input(0)) == nullptr);
      for (const ValueId id : node.inputs) {
        const Tensor* constant = graph.constant(id);
        if (constant == nullptr || !counted.insert(constant->bytes()).second) continue;
        summary.weight_bytes += constant->byte_size();
        // Shapes, indices, scales and zero points are not parameters.
        const bool quantizer = dequantizes || node.op.is<ops::QuantizeLinear>();
        const bool parameter = quantizer            ? id == node.input(0)
                               : is_integer_product ? id == node.input(0) || id == node.input(1)
                                                    : is_float(constant->dtype());
        if (!parameter) continue;
        summary.parameters += constant->size();
        parameters[constant->dtype()] += constant->size();
      }
      for (const Subgraph& body : node.op.subgraphs()) add(*body);
    }
  }

  std::string precision() const {
    if (quantizes) return "int8";
    const auto commonest = std::ranges::max_element(
        parameters, [](const auto& a, const auto& b) { return a.second < b.second; });
    const DType dtype = commonest == parameters.end() ? DType::kFloat32 : commonest->first;
    if (!is_float(dtype)) return fmt::format("int{} weights", 8 * size_of(dtype));
    return fmt::format("{}{}", dtype == DType::kBFloat16 ? "bf" : "fp", 8 * size_of(dtype));
  }
};

}  // namespace

std::string_view version() { return OCTAVO_VERSION; }

Model with_graph(const Model& model, Graph graph, bool prepared) {
  return Internals::make_model({std::move(graph), Internals::of(model).format, prepared});
}

Graph engine_graph(const Model& model) {
  Graph graph = graph_of(model);
  widen_floats(graph);
  if (!Internals::of(model).prepared) optimize(graph);
  return graph;
}

std::vector<TensorInfo> Model::inputs() const { return describe_inputs(state_->graph); }
std::vector<TensorInfo> Model::outputs() const { return describe_outputs(state_->graph); }

const std::map<std::string, std::string>& Model::metadata() const { return state_->graph.metadata; }

std::vector<std::string> Model::class_names() const { return stored_class_names(metadata()); }

void Model::set_class_names(const std::vector<std::string>& names) {
  for (const auto& name : names) {
    if (name.find('\n') != std::string::npos) fail("the class name '{}' is not one line", name);
  }
  Graph graph = state_->graph;
  graph.metadata[kClassNamesKey] = join(names, "\n");
  *this = with_graph(*this, std::move(graph), state_->prepared);
}

void Model::set_layout(std::string_view name, const Layout& layout) {
  Graph graph = state_->graph;
  std::vector<TensorInfo> ports = inputs();
  const size_t input_count = ports.size();
  if (!name.empty()) std::ranges::copy(outputs(), std::back_inserter(ports));
  const size_t index = find_tensor(ports, name);
  if (const auto& shape = ports[index].shape) {
    at_place(fmt::format("'{}'", ports[index].name), [&] { layout.axes(std::ssize(*shape)); });
  }
  const bool is_input = index < input_count;
  Port port = is_input ? graph.inputs()[index] : graph.outputs()[index - input_count];
  port.layout = layout_text(layout);
  is_input ? graph.set_input(index, port) : graph.set_output(index - input_count, port);
  *this = with_graph(*this, std::move(graph), state_->prepared);
}

void Model::reshape(const std::map<std::string, PartialShape>& shapes) {
  const auto all = inputs();
  std::map<std::string, Dims> dims;
  for (const auto& [name, shape] : shapes)
    dims[all[find_tensor(all, name)].name] = dims_from(shape);
  Graph graph = state_->graph;
  reshape_inputs(graph, dims);
  *this = with_graph(*this, std::move(graph));
}

Dimension Model::batch() const {
  Dim batch;
  for (const auto& [input, axis] : batched_inputs(*this)) {
    const Dim own = to_dim((*input.shape)[axis]);
    if (conflict(batch, own)) {
      fail("input '{}' has a batch of {}, but another has {}; check their layouts", input.name,
           to_string(own), to_string(batch));
    }
    batch = merge(batch, own, "the batch");
  }
  return to_dimension(batch);
}

void Model::set_batch(const Dimension& batch) {
  (void)this->batch();
  if (batch.size == 0) fail("the batch must not be 0");
  std::map<std::string, PartialShape> shapes;
  for (auto& [input, axis] : batched_inputs(*this)) {
    (*input.shape)[axis] = batch == Dimension() ? Dimension("batch") : batch;
    shapes[input.name] = *input.shape;
  }
  reshape(shapes);
}

std::string Model::to_text() const { return octavo::to_text(state_->graph); }

Model optimized(const Model& model) {
  return with_graph(model, engine_graph(model), /*prepared=*/true);
}

Model with_float16_weights(const Model& model) {
  Graph graph = engine_graph(model);
  store_fp16(graph, Rounding::kToNearest);
  return with_graph(model, std::move(graph), /*prepared=*/true);
}

ModelSummary summarize(const Model& model) {
  SummaryBuilder builder;
  builder.add(graph_of(model));
  builder.summary.format = Internals::of(model).format;
  builder.summary.precision = builder.precision();
  return builder.summary;
}

}  // namespace octavo

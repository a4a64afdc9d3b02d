#include "quant/placement/float_regions.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "compile/quantizers.h"
#include "ir/extract.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"

namespace octavo {
namespace {

// Returns a text such as: 'a', 'b', 'c' and 2 more
std::string some_of(const Strings& names) {
  constexpr size_t kMaxNames = 3;
  Strings shown;
  for (size_t i = 0; i < std::min(names.size(), kMaxNames); ++i)
    shown.push_back(fmt::format("'{}'", names[i]));
  const size_t rest = names.size() - shown.size();
  return join(shown, ", ") + (rest > 0 ? fmt::format(" and {} more", rest) : "");
}

class Regions {
 public:
  explicit Regions(const Graph& graph) : graph_(graph) {}

  Strings describe() {
    find_residual_streams();
    find_attention();
    find_heads();
    find_wide_tensors();
    return std::move(notes_);
  }

 private:
  bool is_activation(ValueId id) const {
    return id && graph_.type(id).dtype == DType::kFloat32 && !is_real_constant(graph_, id);
  }

  // The layer with weights whose result this is, with or without its bias.
  const Node* layer_behind(ValueId id) const {
    const Node* node = graph_.producer(id);
    if (node == nullptr) return nullptr;
    if (node->op.is<ops::Add>() && !is_activation(node->inputs[1]))
      node = graph_.produced_by<ops::MatMul>(node->inputs[0]);
    if (node == nullptr || !node->op.is<ops::Conv, ops::ConvTranspose, ops::MatMul>())
      return nullptr;
    const Node* fp16_cast = graph_.producer(node->inputs[1]);
    return !is_activation(node->inputs[1]) ||
                   (fp16_cast != nullptr && graph_.constant(fp16_cast->input(0)) != nullptr)
               ? node
               : nullptr;
  }

  // A stream is two or more sums of layers' results, with no quantizer from one to the next.
  void find_residual_streams() {
    std::map<ValueId, const Node*> last_sum;
    for (const Node& node : graph_.nodes()) {
      if (node.op.is<ops::LayerNormalization, ops::RMSNormalization>() ||
          only_selects(graph_, node)) {
        if (last_sum.contains(node.inputs[0])) last_sum[node.output()] = last_sum[node.inputs[0]];
      }
      if (!node.op.is<ops::Add>()) continue;
      for (const size_t side : {0, 1}) {
        const ValueId shortcut = node.inputs[1 - side];
        if (layer_behind(node.inputs[side]) == nullptr || !is_activation(shortcut)) continue;
        last_sum[node.output()] = &node;
        if (last_sum.contains(shortcut)) stream_.insert({last_sum[shortcut], &node});
      }
    }
    Strings names;
    for (const Node& node : graph_.nodes()) {
      if (stream_.contains(&node)) names.push_back(node.name);
    }
    if (names.empty()) return;
    notes_.push_back(fmt::format(
        "The residual stream stays in float through the sums {}, so that its large channels do "
        "not drown the others.",
        some_of(names)));
  }

  // The product of two activations that these scores come from, through scaling and masking.
  const Node* scores_behind(ValueId id, int depth, bool& masked) const {
    const Node* node = graph_.producer(id);
    if (node == nullptr || depth == 0 || layer_behind(id) != nullptr) return nullptr;
    if (node->op.is<ops::MatMul>()) return node;
    const bool masks = node->op.is<ops::Add, ops::Sub, ops::Where>();
    if (!masks && !node->op.is<ops::Mul, ops::Div>() && !only_selects(graph_, *node))
      return nullptr;
    for (const ValueId input : node->inputs) {
      if (const Node* product = scores_behind(input, depth - 1, masked)) {
        masked |= masks;
        return product;
      }
    }
    return nullptr;
  }

  void find_attention() {
    constexpr int kMaxDepth = 6;
    Strings names;
    bool masked = false;
    for (const Node& node : graph_.nodes()) {
      if (node.op.is<ops::Softmax>() && scores_behind(node.inputs[0], kMaxDepth, masked))
        names.push_back(node.name);
    }
    if (names.empty()) return;
    notes_.push_back(fmt::format("Attention stays in float around {}{}.", some_of(names),
                                 masked ? ", so no mask sets a scale" : ""));
  }

  // A head is what lies between the last layers and the outputs.
  void find_heads() {
    std::set<ValueId> needed;
    for (const Port& port : graph_.outputs()) needed.insert(port.value);
    std::set<std::string> types;
    Strings nodes;
    Strings joins;
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      const auto is_needed = [&](ValueId id) { return needed.contains(id) && is_activation(id); };
      if (std::ranges::none_of(node->outputs, is_needed) || stream_.contains(&*node) ||
          layer_behind(node->output()) != nullptr || node->op.is<ops::DequantizeLinear>())
        continue;
      needed.insert(node->inputs.begin(), node->inputs.end());
      if (node->op.is<ops::Concat>() && node->inputs.size() > 1) joins.push_back(node->name);
      if (only_selects(graph_, *node)) continue;
      types.emplace(node->op.name());
      nodes.push_back(node->name);
    }
    std::ranges::reverse(nodes);
    // A lone Softmax or pool after a classifier is not worth a note.
    if (nodes.size() > 2 || (!nodes.empty() && !joins.empty())) {
      notes_.push_back(fmt::format("The head after the last layers stays in float: {} ({}).",
                                   some_of(nodes),
                                   join(Strings(types.begin(), types.end()), ", ")));
    }
    if (joins.empty()) return;
    notes_.push_back(fmt::format(
        "Results are joined in float at {}, so parts with different ranges share no scale.",
        some_of(joins)));
  }

  void find_wide_tensors() {
    Strings names;
    for (const Node& node : graph_.nodes()) {
      if (node.op.is<ops::QuantizeLinear>() && size_of(graph_.type(node.output()).dtype) == 2)
        names.push_back(graph_.value(node.inputs[0]).name);
    }
    if (names.empty()) return;
    notes_.push_back(fmt::format("Layers compute in float where they read a 16-bit tensor: {}.",
                                 some_of(names)));
  }

  const Graph& graph_;
  std::set<const Node*> stream_;
  Strings notes_;
};

// Infers the shapes of the nodes' first inputs and outputs for the inputs of one sample.
MeasuredShapes shapes_for(const Graph& graph, const std::vector<const Node*>& nodes,
                          const std::vector<Tensor>& inputs) {
  Graph fixed;
  Builder builder(fixed);
  std::map<ValueId, ValueId> bound;
  for (size_t i = 0; i < inputs.size(); ++i)
    bound[graph.inputs()[i].value] = fixed.add_input(graph.inputs()[i].name, type_of(inputs[i]));
  ValueIds wanted;
  for (const Node* node : nodes) wanted.insert(wanted.end(), {node->inputs[0], node->output()});
  const ValueIds copies = copy_nodes(graph, std::move(bound), wanted, builder);
  MeasuredShapes shapes;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (fixed.type(copies[i]).is_static()) shapes[wanted[i]] = fixed.type(copies[i]).shape();
  }
  return shapes;
}

}  // namespace

std::vector<LayerDecision> count_float_products(const Graph& graph, const LayerSurvey& survey,
                                                const Samples& samples) {
  std::vector<const Node*> nodes = survey.other_nodes;
  nodes.insert(nodes.end(), survey.activation_products.begin(), survey.activation_products.end());
  MeasuredShapes shapes;
  if (!nodes.empty() && samples.count > 0)
    shapes = at_place(samples.name(0), [&] { return shapes_for(graph, nodes, samples.inputs(0)); });
  std::vector<LayerDecision> products = survey.others;
  products.resize(nodes.size(), {.float_reason = "it multiplies two activations"});
  for (size_t i = 0; i < nodes.size(); ++i)
    products[i] =
        describe_layer(graph, *nodes[i], products[i].float_reason, products[i].precision, shapes);
  return products;
}

Strings describe_float_regions(const Graph& quantized) {
  const auto quantizes = [](const Node& node) { return node.op.is<ops::QuantizeLinear>(); };
  return std::ranges::any_of(quantized.nodes(), quantizes) ? Regions(quantized).describe()
                                                           : Strings();
}

}  // namespace octavo

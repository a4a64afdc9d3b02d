#include "eval/layers/layer_pairs.h"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "compile/functions.h"
#include "compile/quantizers.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/shape.h"
#include "passes/match.h"

namespace octavo {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, node.op.name()) > 0;
}

bool converts(const Node& node) { return node.op.is<ops::QuantizeLinear, ops::DequantizeLinear>(); }
bool multiplies(const Node& node) {
  return is_one_of(node, {"Conv", "ConvTranspose", "MatMul", "Gemm", "LSTM", "GRU", "RNN"});
}

// A graph with the indexes that pairing needs: each value's readers, and whether it is comparable.
class IndexedGraph {
 public:
  explicit IndexedGraph(const Graph& source)
      : graph(source),
        readers_(source.consumers()),
        varies_(source.value_count()),
        selected_(source.value_count()) {
    for (const Port& port : graph.inputs()) {
      varies_[port.value.index] = true;
      values.push_back(port.value);
    }
    for (const Port& port : graph.outputs()) outputs_.insert(port.value);
    for (const Node& node : graph.nodes()) visit(node);
    for (auto& nodes : readers_) {
      std::erase_if(nodes, [](const Node* node) { return reads_only_shape(*node); });
    }
  }

  // Whether the value depends on the elements of an input.
  bool varies(ValueId id) const { return id && varies_[id.index]; }

  const Node* sole_reader(ValueId id) const {
    const auto& nodes = readers_[id.index];
    return nodes.size() == 1 && !outputs_.contains(id) ? nodes[0] : nullptr;
  }

  // Returns the float32 value that the readers see, after any quantizer; or else no value.
  ValueId real_form(ValueId id) const {
    const Node* reader = sole_reader(id);
    const bool quantized = reader != nullptr && reader->op.is<ops::QuantizeLinear>();
    const ValueId stored = quantized ? reader->output() : id;
    for (const Node* node : readers_[stored.index]) {
      if (node->op.is<ops::DequantizeLinear>() && quantized_form(graph, node->output()) == stored) {
        id = node->output();
      }
    }
    const TensorType& type = graph.type(id);
    return type.dtype == DType::kFloat32 && type.has_rank() ? id : ValueId();
  }

  // Returns the constant of a Mul that scales the value's channels before a quantizer, if any.
  ValueId channel_factors(ValueId id) const {
    const Node* mul = sole_reader(id);
    if (mul == nullptr || !mul->op.is<ops::Mul>() || mul->input(0) != id) return {};
    const Tensor* factors = graph.constant(mul->input(1));
    if (factors == nullptr || factors->size() < 2 ||
        std::ranges::max(factors->shape()) != factors->size() ||
        !passes::broadcasts_into(graph, mul->input(1), id) ||
        !std::ranges::all_of(to_floats(*factors), [](float factor) { return factor > 0; })) {
      return {};
    }
    const ValueId real = real_form(mul->output());
    return real && quantized_form(graph, real) ? mul->input(1) : ValueId();
  }

  // The nodes between `end` and the values in `cuts`, in order, and the cuts that they start from.
  struct Segment {
    std::vector<const Node*> nodes;
    std::set<int64_t> starts;
  };
  Segment segment_to(ValueId end, const std::map<ValueId, int64_t>& cuts) const {
    Segment segment;
    std::set<int32_t> seen;
    for (ValueIds pending = {end}; !pending.empty();) {
      const ValueId id = pending.back();
      pending.pop_back();
      if (const auto cut = cuts.find(id); cut != cuts.end()) {
        segment.starts.insert(cut->second);
      } else if (const Node* node = varies(id) ? graph.producer(id) : nullptr) {
        if (!seen.insert(graph.value(id).producer).second) continue;
        pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
      }
    }
    for (const int32_t index : seen) segment.nodes.push_back(&graph.nodes()[index]);
    return segment;
  }

  const Graph& graph;
  ValueIds values;  // The values that can be compared, in order.

 private:
  static bool reads_only_shape(const Node& node) { return node.op.is<ops::ShapeOf>(); }

  void visit(const Node& node) {
    const auto any_input = [&](const std::vector<bool>& marks) {
      return std::ranges::any_of(node.inputs, [&](ValueId id) { return id && marks[id.index]; });
    };
    const bool varying = any_input(varies_) && !reads_only_shape(node);
    const bool selects = is_one_of(
        node, {"NonMaxSuppression", "TopK", "Unique", "ArgMax", "ArgMin", "NonZero", "Compress"});
    const bool selected = any_input(selected_) || (varying && selects);
    for (const ValueId id : node.outputs) {
      varies_[id.index] = varying;
      selected_[id.index] = selected;
      if (varying && !selected) values.push_back(id);
    }
  }

  std::vector<std::vector<const Node*>> readers_;
  std::set<ValueId> outputs_;
  std::vector<bool> varies_;
  std::vector<bool> selected_;  // Whether a value comes after a sort or a selection, such as TopK.
};

// Keyed by the model's float32 value.
using Pairs = std::map<ValueId, LayerPair>;
using Keys = std::map<std::string, ValueId>;

// An unnamed value is keyed by its node's name, as in the models that Octavo writes. If an importer
// made several nodes of one, only the node with the weights may use the name.
Keys by_name(const IndexedGraph& network) {
  std::map<std::string, int> namesakes;
  for (const Node& node : network.graph.nodes()) namesakes[node.name] += converts(node) ? 0 : 1;
  Keys keys;
  for (const ValueId id : network.values) {
    std::string name = network.graph.value(id).name;
    if (const Node* node = network.graph.producer(id); name.empty() && node != nullptr) {
      const bool known = multiplies(*node) || (namesakes[node->name] == 1 && !converts(*node));
      if (known && !node->name.empty()) name = node->name + "_output";
    }
    const auto [entry, added] = keys.emplace(name, id);
    if (!added || name.empty()) entry->second = {};
  }
  // Where ONNX Runtime's integer operators leave no float value, the integers have its name.
  constexpr std::string_view kSuffix = "_quantized";
  for (const ValueId id : network.values) {
    const std::string& name = network.graph.value(id).name;
    if (name.ends_with(kSuffix)) keys.emplace(name.substr(0, name.size() - kSuffix.size()), id);
  }
  return keys;
}

Keys by_id(const IndexedGraph& network) {
  Keys keys;
  for (const ValueId id : network.values) keys[std::to_string(id.index)] = id;
  return keys;
}

// Returns the reference's value, or that after its ReLU or Clip if the model's quantizer clips so.
ValueId counterpart(const IndexedGraph& model, ValueId real, const IndexedGraph& reference,
                    ValueId id) {
  const Node* reader = reference.sole_reader(id);
  if (reader == nullptr || !quantized_form(model.graph, real)) return id;
  const auto clip = unary_function(reference.graph, *reader);
  const auto quantizer = quantizer_of(model.graph, *model.graph.producer(real));
  if (!clip || clip->function != kernels::Unary::kClip || !quantizer) return id;
  const auto level = [&](int64_t stored) {
    return static_cast<float>(stored - quantizer->zero_point) * quantizer->scale;
  };
  const bool within = level(lowest_of(quantizer->dtype())) >= clip->alpha &&
                      level(highest_of(quantizer->dtype()) - 1) <= clip->beta;
  return within ? reader->output() : id;
}

Pairs pairs_by(Keys (*keys_of)(const IndexedGraph&), const IndexedGraph& model,
               const IndexedGraph& reference) {
  const Keys others = keys_of(reference);
  Pairs pairs;
  for (const auto& [key, id] : keys_of(model)) {
    const auto other = others.find(key);
    if (!id || other == others.end() || !other->second) continue;
    const ValueId factors = model.channel_factors(id);
    const ValueId real = model.real_form(factors ? model.sole_reader(id)->output() : id);
    if (!real) continue;
    const ValueId meant =
        factors ? other->second : counterpart(model, real, reference, other->second);
    const LayerPair pair{real, reference.real_form(meant), model.graph.value(id).name, factors};
    if (!pair.reference) continue;
    const auto agree = [](Dim a, Dim b) { return !conflict(a, b); };
    if (!std::ranges::equal(*model.graph.type(pair.value).dims,
                            *reference.graph.type(pair.reference).dims, agree))
      continue;
    // Of several names for one quantized value, the last is meant.
    const auto place = [&](const LayerPair& p) {
      return reference.graph.value(p.reference).producer;
    };
    LayerPair& kept = pairs.emplace(pair.value, pair).first->second;
    if (place(pair) > place(kept)) kept = pair;
  }
  return pairs;
}

// Whether the engine would fuse `reader` with the node that produces `id`. Residual sums would hide
// the error of a weak branch, so they count only if the engine itself is being checked.
bool fuses_with(const IndexedGraph& network, ValueId id, const Node& reader, bool with_sums) {
  const auto is = [](const Node* node, std::string_view op) {
    return node != nullptr && node->op.name() == op;
  };
  if (passes::is_unary(network.graph, reader)) return true;
  if (passes::is_broadcasting(reader.op)) {
    return std::ranges::all_of(reader.inputs, [&](ValueId other) {
      const bool earlier =
          other && network.graph.value(other).producer < network.graph.value(id).producer;
      return other == id || !network.varies(other) || (with_sums && earlier);
    });
  }
  if (is(&reader, "Softmax")) return is(network.sole_reader(reader.output()), "MatMul");
  return is(&reader, "MatMul") && is(network.graph.producer(id), "Softmax");
}

// For two conversions of one network that share no names. Keys the output of each weighted node,
// after its bias and activation, by its weights' shape and its position among nodes of that shape.
Keys by_position(const IndexedGraph& network) {
  std::map<std::string, ValueIds> ends;
  for (ValueId id : network.values) {
    const Node* node = network.graph.producer(id);
    if (node == nullptr || !multiplies(*node) || id != node->output()) continue;
    ValueIds& alike = ends[to_string(network.graph.type(node->input(1)))];
    while ((node = network.sole_reader(id)) != nullptr && !converts(*node) &&
           fuses_with(network, id, *node, /*with_sums=*/false)) {
      id = node->output();
    }
    alike.push_back(id);
  }
  Keys keys;
  for (const auto& [weights, ids] : ends) {
    for (size_t i = 0; i < ids.size(); ++i)
      keys[fmt::format("{} {}/{}", weights, i, ids.size())] = ids[i];
  }
  return keys;
}

bool is_inside_a_layer(const IndexedGraph& network, ValueId id, const Pairs& pairs,
                       bool with_sums) {
  if (quantized_form(network.graph, id)) return false;
  while (const Node* reader = network.sole_reader(id)) {
    if (!fuses_with(network, id, *reader, with_sums)) break;
    id = reader->output();
    if (pairs.contains(id)) return true;
  }
  return false;
}

bool changes_nothing(const Node* node) {
  return node->op.is_view_or_transpose() || node->op.is<ops::DequantizeLinear>();
}

// Ranks a layer's nodes. The highest gives the layer its name and its operator.
int importance(const Graph& graph, const Node& node) {
  if (multiplies(node)) return 5;
  if (node.op.is<ops::DequantizeLinear>()) return -1;
  if (converts(node) || node.op.is_view_or_transpose() ||
      !is_float(graph.type(node.output()).dtype))
    return 0;
  if (passes::is_unary(graph, node)) return 1;
  if (passes::is_broadcasting(node.op)) return 2;
  return is_one_of(node, {"Pad", "Slice", "Split", "Concat", "Gather"}) ? 3 : 4;
}

void describe(const Graph& reference, const std::vector<const Node*>& nodes, LayerPair& pair) {
  for (const Node* node : nodes) {
    if (pair.main == nullptr || importance(reference, *node) >= importance(reference, *pair.main)) {
      pair.main = node;
    }
    if (converts(*node)) continue;
    Strings names = node->fused;
    names.insert(names.begin(), node->name);
    for (const std::string& name : names) {
      if (!name.empty() && std::ranges::count(pair.nodes, name) == 0) pair.nodes.push_back(name);
    }
  }
}

}  // namespace

ValueId quantized_form(const Graph& graph, ValueId real) {
  const Node* node = graph.produced_by<ops::DequantizeLinear>(real);
  const auto one_number = [&](ValueId id) {
    return !id || (graph.constant(id) != nullptr && graph.constant(id)->size() == 1);
  };
  if (node == nullptr || !one_number(node->input(1)) || !one_number(node->input(2))) return {};
  return size_of(graph.type(node->input(0)).dtype) <= 2 ? node->input(0) : ValueId();
}

std::vector<LayerPair> pair_layers(const Graph& model, const Graph& reference) {
  const bool same = &model == &reference;
  const IndexedGraph ours(model);
  const IndexedGraph theirs(reference);
  Pairs pairs = pairs_by(same ? by_id : by_name, ours, theirs);
  if (pairs.size() <= model.inputs().size() + model.outputs().size()) {
    pairs.merge(pairs_by(by_position, ours, theirs));
  }
  std::vector<LayerPair> layers;
  std::map<ValueId, int64_t> cuts;
  std::map<ValueId, int64_t> reference_cuts;
  std::set<const Node*> taken;
  for (const ValueId id : ours.values) {
    const auto found = pairs.find(id);
    if (found == pairs.end() || is_inside_a_layer(ours, id, pairs, same)) continue;
    const IndexedGraph::Segment segment = ours.segment_to(id, cuts);
    if (std::ranges::all_of(segment.nodes, changes_nothing)) continue;
    LayerPair layer = found->second;
    layer.inputs.assign(segment.starts.begin(), segment.starts.end());
    for (const Node* node : segment.nodes) {
      if (node->op.is<ops::QuantizeLinear>() && taken.insert(node).second) {
        layer.quantizers.push_back(node);
      }
    }
    describe(reference, theirs.segment_to(layer.reference, reference_cuts).nodes, layer);
    cuts[id] = reference_cuts[layer.reference] = std::ssize(layers);
    if (const ValueId stored = quantized_form(model, id)) cuts[stored] = std::ssize(layers);
    layers.push_back(std::move(layer));
  }
  return layers;
}

}  // namespace octavo

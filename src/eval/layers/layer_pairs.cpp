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

// A graph, with what the pairing asks of it worked out.
class Network {
 public:
  explicit Network(const Graph& source)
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

  // Whether it depends on the elements of an input.
  bool varies(ValueId id) const { return id && varies_[id.index]; }

  const Node* sole_reader(ValueId id) const {
    const auto& nodes = readers_[id.index];
    return nodes.size() == 1 && !outputs_.contains(id) ? nodes[0] : nullptr;
  }

  // The value as its readers see it, in float32; else no value.
  ValueId real_form(ValueId id) const {
    const Node* reader = sole_reader(id);
    const bool quantized = reader != nullptr && reader->op.is<ops::QuantizeLinear>();
    const ValueId stored = quantized ? reader->output() : id;
    for (const Node* node : readers_[stored.index]) {
      if (node->op.is<ops::DequantizeLinear>() && stored_form(graph, node->output()) == stored) {
        id = node->output();
      }
    }
    const TensorType& type = graph.type(id);
    return type.dtype == DType::kFloat32 && type.has_rank() ? id : ValueId();
  }

  // The constant by which a Mul scales the value's channels on its way to a quantizer; else none.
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
    return real && stored_form(graph, real) ? mul->input(1) : ValueId();
  }

  // The nodes between `end` and the values in `cuts`, in order; and those that it starts from.
  struct Stretch {
    std::vector<const Node*> nodes;
    std::set<int64_t> starts;
  };
  Stretch stretch_to(ValueId end, const std::map<ValueId, int64_t>& cuts) const {
    Stretch stretch;
    std::set<int32_t> seen;
    for (ValueIds pending = {end}; !pending.empty();) {
      const ValueId id = pending.back();
      pending.pop_back();
      if (const auto cut = cuts.find(id); cut != cuts.end()) {
        stretch.starts.insert(cut->second);
      } else if (const Node* node = varies(id) ? graph.producer(id) : nullptr) {
        if (!seen.insert(graph.value(id).producer).second) continue;
        pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
      }
    }
    for (const int32_t index : seen) stretch.nodes.push_back(&graph.nodes()[index]);
    return stretch;
  }

  const Graph& graph;
  ValueIds values;  // Those that can be compared, in order.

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
  std::vector<bool> selected_;
};

// By the model's real value.
using Pairs = std::map<ValueId, LayerPair>;
using Keys = std::map<std::string, ValueId>;

// A value that has lost its name goes by its node's, as in the models that we write. Of several
// nodes that an importer made of one, only that with the weights can stand for it.
Keys by_name(const Network& network) {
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

Keys by_id(const Network& network) {
  Keys keys;
  for (const ValueId id : network.values) keys[std::to_string(id.index)] = id;
  return keys;
}

// The reference's value, or that behind its ReLU or Clip if the model's quantizer does their work.
ValueId counterpart(const Network& model, ValueId real, const Network& reference, ValueId id) {
  const Node* reader = reference.sole_reader(id);
  if (reader == nullptr || !stored_form(model.graph, real)) return id;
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

Pairs pairs_by(Keys (*keys_of)(const Network&), const Network& model, const Network& reference) {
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

// Whether the engine would run `reader` in one step with the node that makes `id`. Residual sums
// would hide the error of a weak branch, so they count only where the engine itself is on trial.
bool continues(const Network& network, ValueId id, const Node& reader, bool with_sums) {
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

// For two conversions of one network that share no names: the results of the nodes with weights,
// with their biases and activations, by their order among those whose weights have that shape.
Keys by_place(const Network& network) {
  std::map<std::string, ValueIds> ends;
  for (ValueId id : network.values) {
    const Node* node = network.graph.producer(id);
    if (node == nullptr || !multiplies(*node) || id != node->output()) continue;
    ValueIds& alike = ends[to_string(network.graph.type(node->input(1)))];
    while ((node = network.sole_reader(id)) != nullptr && !converts(*node) &&
           continues(network, id, *node, /*with_sums=*/false)) {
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

bool is_inside_a_layer(const Network& network, ValueId id, const Pairs& pairs, bool with_sums) {
  if (stored_form(network.graph, id)) return false;
  while (const Node* reader = network.sole_reader(id)) {
    if (!continues(network, id, *reader, with_sums)) break;
    id = reader->output();
    if (pairs.contains(id)) return true;
  }
  return false;
}

bool changes_nothing(const Node* node) {
  return node->op.is_view_or_transpose() || node->op.is<ops::DequantizeLinear>();
}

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

ValueId stored_form(const Graph& graph, ValueId real) {
  const Node* node = graph.produced_by<ops::DequantizeLinear>(real);
  const auto one_number = [&](ValueId id) {
    return !id || (graph.constant(id) != nullptr && graph.constant(id)->size() == 1);
  };
  if (node == nullptr || !one_number(node->input(1)) || !one_number(node->input(2))) return {};
  return size_of(graph.type(node->input(0)).dtype) <= 2 ? node->input(0) : ValueId();
}

std::vector<LayerPair> pair_layers(const Graph& model, const Graph& reference) {
  const bool same = &model == &reference;
  const Network ours(model);
  const Network theirs(reference);
  Pairs pairs = pairs_by(same ? by_id : by_name, ours, theirs);
  if (pairs.size() <= model.inputs().size() + model.outputs().size()) {
    pairs.merge(pairs_by(by_place, ours, theirs));
  }
  std::vector<LayerPair> layers;
  std::map<ValueId, int64_t> cuts;
  std::map<ValueId, int64_t> reference_cuts;
  std::set<const Node*> taken;
  for (const ValueId id : ours.values) {
    const auto found = pairs.find(id);
    if (found == pairs.end() || is_inside_a_layer(ours, id, pairs, same)) continue;
    const Network::Stretch stretch = ours.stretch_to(id, cuts);
    if (std::ranges::all_of(stretch.nodes, changes_nothing)) continue;
    LayerPair layer = found->second;
    layer.inputs.assign(stretch.starts.begin(), stretch.starts.end());
    for (const Node* node : stretch.nodes) {
      if (node->op.is<ops::QuantizeLinear>() && taken.insert(node).second) {
        layer.quantizers.push_back(node);
      }
    }
    describe(reference, theirs.stretch_to(layer.reference, reference_cuts).nodes, layer);
    cuts[id] = reference_cuts[layer.reference] = std::ssize(layers);
    if (const ValueId stored = stored_form(model, id)) cuts[stored] = std::ssize(layers);
    layers.push_back(std::move(layer));
  }
  return layers;
}

}  // namespace octavo

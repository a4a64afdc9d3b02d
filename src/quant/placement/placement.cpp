#include "quant/placement/placement.h"

#include <algorithm>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "compile/functions.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "quant/placement/saturation.h"
#include "quant/qdq/schemes.h"
#include "quant/recipe/words.h"
#include "quant/targets/target_profile.h"
#include "quant/weights/weights.h"

namespace octavo {
namespace {

using quant::Precision;

quant::LayerChoice choice_for(const Graph& graph, const WeightedLayer& layer,
                              const quant::Choices& choices) {
  quant::LayerChoice choice = choices.layer(layer.node->name);
  if (choice.precision == Precision::kFloat16 &&
      !fits_float16(real_constant(graph, layer.weights()))) {
    choice.precision = Precision::kFloat32;
    choice.reason = "its weights are too large for float16";
  }
  if (choice.precision == Precision::kInt8) {
    choice.reason.clear();
  } else if (choice.reason.empty()) {
    const bool is_fp32 = choice.precision == Precision::kFloat32;
    choice.reason = fmt::format("it is set to {}", is_fp32 ? "float" : word_for(choice.precision));
  }
  return choice;
}

// Adds the points that a target needs on the paths from one INT8 convolution to the next, through
// sums, pools and activations, unless it fuses two nodes. `convolved`: the convolutions' outputs.
class TargetPoints {
 public:
  TargetPoints(const Graph& graph, const std::set<ValueId>& convolved, Placement& placement)
      : graph_(graph),
        convolved_(convolved),
        points_(placement.points),
        profile_(profile_of(placement.target)),
        readers_(graph.consumers()),
        available_(convolved) {}

  void run() {
    for (const auto& [id, point] : points_) {
      if (point.for_all) available_.insert(id);
    }
    for (const Node& node : graph_.nodes()) {
      if (works_on_integers(node)) available_.insert(node.outputs.begin(), node.outputs.end());
    }
    for (const auto& entry : points_) wanted_.insert(entry.first);
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      const auto is_wanted = [&](ValueId id) { return wanted_.contains(id); };
      if (!works_on_integers(*node) || std::ranges::none_of(node->outputs, is_wanted)) continue;
      for (const ValueId id : operands(*node)) wanted_.insert(id);
    }
    for (const ValueId id : available_) {
      const bool forced = profile_.quantizes_conv_outputs && convolved_.contains(id) &&
                          graph_.produced_by<ops::Conv>(id) != nullptr;
      if (forced || wanted_.contains(id)) add_point(id, forced);
    }
  }

 private:
  bool is_clip(const Node& node) const {
    const std::optional<kernels::Activation> function = unary_function(graph_, node);
    return function && function->function == kernels::Unary::kClip;
  }

  static std::span<const ValueId> operands(const Node& node) {
    return std::span(node.inputs)
        .first(node.op.is<ops::Add, ops::Mul, ops::Concat>() ? node.inputs.size() : 1);
  }

  // Any activation counts: at worst it runs in float between two quantizers.
  bool has_integer_kernel(const Node& node) const {
    return node.op.is<ops::Add, ops::Mul, ops::AveragePool, ops::GlobalAveragePool>() ||
           only_selects(graph_, node) || unary_function(graph_, node);
  }

  bool works_on_integers(const Node& node) const {
    return has_integer_kernel(node) &&
           std::ranges::all_of(operands(node), [&](ValueId id) { return available_.contains(id); });
  }

  // The one node that reads a value, if the target fuses it into the one that makes the value.
  const Node* fused_reader(ValueId id) const {
    if (graph_.value(id).uses != 1 || readers_[id.index].empty()) return nullptr;
    if (only_selects(graph_, *graph_.producer(id))) return nullptr;
    const Node* reader = readers_[id.index][0];
    if (!profile_.fuses_activations) return is_clip(*reader) ? reader : nullptr;
    if (unary_function(graph_, *reader)) return reader;
    if (!profile_.fuses_residual_sums || !reader->op.is<ops::Add>()) return nullptr;
    // The sum goes into one convolution; only the shortcut is quantized.
    const ValueId first = reader->inputs[0];
    const bool first_fuses = convolved_.contains(first) && graph_.value(first).uses == 1;
    return convolved_.contains(id) && (id == first || !first_fuses) ? reader : nullptr;
  }

  void add_point(ValueId id, bool forced) {
    const Node* reader = fused_reader(id);
    if (reader != nullptr && profile_.fuses_activations) return;
    QuantizationPoint& point = points_[reader != nullptr ? reader->output() : id];
    point.for_all = true;
    point.exclusive |= forced;
    point.covers_clip |= reader != nullptr && !points_.contains(id);
  }

  const Graph& graph_;
  const std::set<ValueId>& convolved_;
  std::map<ValueId, QuantizationPoint>& points_;
  const quant::TargetProfile& profile_;
  std::vector<std::vector<const Node*>> readers_;
  std::set<ValueId> available_;  // The values that the target can compute from integers alone.
  std::set<ValueId> wanted_;     // The values from which it can so compute a layer's input.
};

class PointPlacer {
 public:
  PointPlacer(const Graph& graph, const std::vector<WeightedLayer>& layers, Placement& placement)
      : graph_(graph), readers_(graph.consumers()), points_(placement.points) {
    for (const Port& port : graph.outputs()) outputs_.insert(port.value);
    std::set<ValueId> convolved;
    for (size_t i = 0; i < layers.size(); ++i) {
      const WeightedLayer& layer = layers[i];
      const Precision precision = placement.layers[i].precision;
      if (!is_integer(precision)) continue;
      layer_nodes_.insert(layer.node);
      points_[layer.input()].for_all |= !layer.dense() && graph.producer(layer.input()) != nullptr;
      if (precision == Precision::kInt8 && !layer.dense()) convolved.insert(layer.output());
    }
    if (profile_of(placement.target).quantizes_between_convolutions)
      TargetPoints(graph, convolved, placement).run();
  }

  // Returns the number of groups.
  size_t run() {
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      for (const ValueId id : node->outputs) {
        if (ends_in_quantizers(id)) points_[id].for_all = true;
      }
    }
    for (const auto& entry : points_) parents_[entry.first] = entry.first;
    for (const Node& node : graph_.nodes()) join_across(node);

    std::map<ValueId, size_t> numbers;
    for (auto& [id, point] : points_) {
      point.group = numbers.emplace(root_of(id), numbers.size()).first->second;
      point.observed =
          !std::ranges::all_of(readers_[id.index], [&, value = id](const Node* reader) {
            return reader->op.is<ops::ShapeOf>() ||
                   (passes_on(*reader, value) && root_of(reader->output()) == root_of(value));
          });
      point.observed |= point.exclusive && (outputs_.contains(id) || !passed_on(id));
    }
    return numbers.size();
  }

 private:
  // Whether a node selects from the value, and all that it selects is quantized.
  bool passes_on(const Node& node, ValueId id) const {
    const auto quantized = [&](ValueId output) {
      return points_.contains(output) && points_.at(output).for_all && !outputs_.contains(output);
    };
    return only_selects(graph_, node) && (node.op.is<ops::Concat>() || node.inputs[0] == id) &&
           std::ranges::all_of(node.outputs, quantized);
  }

  bool passed_on(ValueId id) const {
    return std::ranges::any_of(readers_[id.index],
                               [&](const Node* reader) { return passes_on(*reader, id); });
  }

  bool ends_in_quantizers(ValueId id) const {
    if (graph_.type(id).dtype != DType::kFloat32 || outputs_.contains(id) ||
        is_real_constant(graph_, id))
      return false;
    bool read = false;
    for (const Node* reader : readers_[id.index]) {
      if (reader->op.is<ops::ShapeOf>()) continue;
      if (!layer_nodes_.contains(reader) && !passes_on(*reader, id)) return false;
      read = true;
    }
    return read;
  }

  // Puts a selecting node's inputs and outputs in one group, by union-find. A Concat's input that
  // is also read elsewhere keeps its own, narrower range.
  void join_across(const Node& node) {
    if (!only_selects(graph_, node)) return;
    const bool concat = node.op.is<ops::Concat>();
    for (size_t i = 0; i < (concat ? node.inputs.size() : 1); ++i) {
      const ValueId input = node.inputs[i];
      if (!points_.contains(input) || !points_.at(input).for_all ||
          (concat && graph_.value(input).uses > 1))
        continue;
      for (const ValueId output : node.outputs) {
        if (points_.contains(output)) parents_[root_of(output)] = root_of(input);
      }
    }
  }

  ValueId root_of(ValueId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

  const Graph& graph_;
  std::vector<std::vector<const Node*>> readers_;
  std::set<ValueId> outputs_;
  std::set<const Node*> layer_nodes_;
  std::map<ValueId, QuantizationPoint>& points_;
  std::map<ValueId, ValueId> parents_;
};

}  // namespace

Placement place_quantizers(const Graph& graph, const std::vector<WeightedLayer>& layers,
                           const quant::Choices& choices) {
  Placement placement{.target = choices.target};
  for (const WeightedLayer& layer : layers)
    placement.layers.push_back(choice_for(graph, layer, choices));
  placement.groups = PointPlacer(graph, layers, placement).run();
  return placement;
}

std::vector<quant::TensorChoice> group_choices(const Graph& graph,
                                               const std::vector<WeightedLayer>& layers,
                                               const Placement& placement,
                                               const quant::Choices& choices) {
  std::vector<quant::TensorChoice> groups(placement.groups);
  std::vector<bool> known(placement.groups);
  for (const auto& [id, point] : placement.points) {
    const auto found = choices.tensors.find(graph.value(id).name);
    if (found == choices.tensors.end()) continue;
    const quant::TensorChoice& own = found->second;
    quant::TensorChoice& group = groups[point.group];
    const int bits = std::max(group.bits, own.bits);
    if (!known[point.group] || (own.pinned && !group.pinned)) {
      group = own;
    } else if (own.pinned == group.pinned) {
      group.low = std::min(group.low, own.low);
      group.high = std::max(group.high, own.high);
    }
    group.bits = bits;
    known[point.group] = true;
  }
  for (const auto& [id, point] : placement.points) {
    if (!known[point.group]) {
      fail("tensor '{}' has no range; calibrate this model again, for the same `target`",
           graph.value(id).name);
    }
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    if (placement.layers[i].precision == Precision::kInt16)
      groups[placement.points.at(layers[i].input()).group].bits = 16;
  }
  narrow_to_what_is_read(graph, placement, groups);
  return groups;
}

PlacedNetwork place_network(const Graph& graph, const std::vector<WeightedLayer>& layers,
                            const quant::Choices& choices) {
  PlacedNetwork network{graph, layers, place_quantizers(graph, layers, choices)};
  for (const quant::TensorChoice& range : group_choices(graph, layers, network.placement, choices))
    network.quantizers.push_back(quantizer_for(range, choices.scheme));
  return network;
}

void keep_dead_layers_in_float(const Graph& graph, const std::vector<WeightedLayer>& layers,
                               quant::Choices& choices) {
  for (const WeightedLayer& layer : layers) {
    const auto range = choices.tensors.find(graph.value(layer.input()).name);
    if (range == choices.tensors.end() || range->second.low != 0 || range->second.high != 0)
      continue;
    quant::LayerChoice& choice = choices.layers[layer.node->name];
    if (!is_integer(choice.precision)) continue;
    choice.precision = Precision::kFloat32;
    choice.reason = "its input was zero on every calibration sample, so it has no range";
  }
}

}  // namespace octavo

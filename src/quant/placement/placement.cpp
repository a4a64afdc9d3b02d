#include "quant/placement/placement.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "compile/quantizers.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "quant/placement/target_points.h"
#include "quant/weights/nearest.h"

namespace octavo {
namespace {

using quant::Precision;

bool fits_float16(const Graph& graph, ValueId weights) {
  return std::ranges::all_of(to_floats(real_constant(graph, weights)),
                             [](float weight) { return std::fabs(weight) <= kLargestHalf; });
}

quant::LayerChoice choice_for(const Graph& graph, const WeightedLayer& layer,
                              const quant::Choices& choices) {
  const auto found = choices.layers.find(layer.node->name);
  quant::LayerChoice choice = found != choices.layers.end() ? found->second : quant::LayerChoice();
  if (choice.precision == Precision::kFloat16 && !fits_float16(graph, layer.weights())) {
    choice.precision = Precision::kFloat32;
    choice.reason = "its weights are too large for float16";
  }
  if (choice.precision == Precision::kInt8) {
    choice.reason.clear();
  } else if (choice.reason.empty()) {
    choice.reason =
        fmt::format("it is set to {}", choice.precision == Precision::kInt16     ? "int16"
                                       : choice.precision == Precision::kFloat16 ? "fp16"
                                                                                 : "float");
  }
  return choice;
}

class Placer {
 public:
  Placer(const Graph& graph, const std::vector<WeightedLayer>& layers, Placement& placement)
      : graph_(graph), readers_(graph.consumers()), sites_(placement.points) {
    for (const Port& port : graph.outputs()) outputs_.insert(port.value);
    std::set<ValueId> convolved;
    for (size_t i = 0; i < layers.size(); ++i) {
      const WeightedLayer& layer = layers[i];
      const Precision precision = placement.layers[i].precision;
      if (!is_integer(precision)) continue;
      layer_nodes_.insert(layer.node);
      sites_[layer.input()].for_all |= !layer.dense() && graph.producer(layer.input()) != nullptr;
      if (precision == Precision::kInt8 && !layer.dense()) convolved.insert(layer.output());
    }
    add_target_points(graph, convolved, placement);
  }

  // Returns the number of groups.
  size_t run() {
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      for (const ValueId id : node->outputs) {
        if (ends_in_quantizers(id)) sites_[id].for_all = true;
      }
    }
    for (const auto& entry : sites_) leaders_[entry.first] = entry.first;
    for (const Node& node : graph_.nodes()) join_across(node);

    std::map<ValueId, size_t> numbers;
    for (auto& [id, site] : sites_) {
      site.group = numbers.emplace(leader(id), numbers.size()).first->second;
      site.observed = !std::ranges::all_of(readers_[id.index], [&, value = id](const Node* reader) {
        return reader->op.is<ops::ShapeOf>() ||
               (passes_on(*reader, value) && leader(reader->output()) == leader(value));
      });
      site.observed |= site.exclusive && (outputs_.contains(id) || !passed_on(id));
    }
    return numbers.size();
  }

 private:
  // Whether a node selects from the value, and all that it selects is quantized.
  bool passes_on(const Node& node, ValueId id) const {
    const auto quantized = [&](ValueId output) {
      return sites_.contains(output) && sites_.at(output).for_all && !outputs_.contains(output);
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

  // A Concat's input that is also read elsewhere keeps its own, narrower range.
  void join_across(const Node& node) {
    if (!only_selects(graph_, node)) return;
    const bool concat = node.op.is<ops::Concat>();
    for (size_t i = 0; i < (concat ? node.inputs.size() : 1); ++i) {
      const ValueId input = node.inputs[i];
      if (!sites_.contains(input) || !sites_.at(input).for_all ||
          (concat && graph_.value(input).uses > 1))
        continue;
      for (const ValueId output : node.outputs) {
        if (sites_.contains(output)) leaders_[leader(output)] = leader(input);
      }
    }
  }

  ValueId leader(ValueId id) {
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }

  const Graph& graph_;
  std::vector<std::vector<const Node*>> readers_;
  std::set<ValueId> outputs_;
  std::set<const Node*> layer_nodes_;
  std::map<ValueId, QuantizationPoint>& sites_;
  std::map<ValueId, ValueId> leaders_;
};

}  // namespace

Placement place_quantizers(const Graph& graph, const std::vector<WeightedLayer>& layers,
                           const quant::Choices& choices) {
  Placement placement{.target = choices.target};
  for (const WeightedLayer& layer : layers)
    placement.layers.push_back(choice_for(graph, layer, choices));
  placement.groups = Placer(graph, layers, placement).run();
  return placement;
}

std::vector<quant::TensorChoice> group_choices(const Graph& graph,
                                               const std::vector<WeightedLayer>& layers,
                                               const Placement& placement,
                                               const quant::Choices& choices) {
  std::vector<quant::TensorChoice> groups(placement.groups);
  std::vector<bool> known(placement.groups);
  for (const auto& [id, site] : placement.points) {
    const auto found = choices.tensors.find(graph.value(id).name);
    if (found == choices.tensors.end()) continue;
    const quant::TensorChoice& own = found->second;
    quant::TensorChoice& group = groups[site.group];
    const int bits = std::max(group.bits, own.bits);
    if (!known[site.group] || (own.pinned && !group.pinned)) {
      group = own;
    } else if (own.pinned == group.pinned) {
      group.low = std::min(group.low, own.low);
      group.high = std::max(group.high, own.high);
    }
    group.bits = bits;
    known[site.group] = true;
  }
  for (const auto& [id, site] : placement.points) {
    if (!known[site.group]) {
      fail("tensor '{}' has no range; calibrate this model again, for the same `target`",
           graph.value(id).name);
    }
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    if (placement.layers[i].precision == Precision::kInt16)
      groups[placement.points.at(layers[i].input()).group].bits = 16;
  }
  return groups;
}

}  // namespace octavo

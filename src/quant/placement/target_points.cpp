#include "quant/placement/target_points.h"

#include <algorithm>
#include <span>

#include "compile/functions.h"
#include "compile/quantizers.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/movement.h"

namespace octavo {
namespace {

using quant::Target;

class TargetSites {
 public:
  TargetSites(const Graph& graph, const std::set<ValueId>& convolved, Placement& placement)
      : graph_(graph),
        convolved_(convolved),
        sites_(placement.points),
        target_(placement.target),
        readers_(graph.consumers()),
        available_(convolved) {}

  void run() {
    for (const auto& [id, site] : sites_) {
      if (site.for_all) available_.insert(id);
    }
    for (const Node& node : graph_.nodes()) {
      if (works_on_integers(node)) available_.insert(node.outputs.begin(), node.outputs.end());
    }
    for (const auto& entry : sites_) wanted_.insert(entry.first);
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      const auto is_wanted = [&](ValueId id) { return wanted_.contains(id); };
      if (!works_on_integers(*node) || std::ranges::none_of(node->outputs, is_wanted)) continue;
      for (const ValueId id : operands(*node)) wanted_.insert(id);
    }
    for (const ValueId id : available_) {
      // ONNX Runtime's integer convolution has no float output.
      const bool forced = target_ == Target::kOnnxRuntime && convolved_.contains(id) &&
                          graph_.produced_by<ops::Conv>(id) != nullptr;
      if (forced || wanted_.contains(id)) add_site(id, forced);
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
    if (target_ == Target::kOnnxRuntime) return is_clip(*reader) ? reader : nullptr;
    if (unary_function(graph_, *reader)) return reader;
    if (target_ != Target::kTensorRt || !reader->op.is<ops::Add>()) return nullptr;
    // The sum goes into one convolution; only the shortcut is quantized.
    const ValueId first = reader->inputs[0];
    const bool first_fuses = convolved_.contains(first) && graph_.value(first).uses == 1;
    return convolved_.contains(id) && (id == first || !first_fuses) ? reader : nullptr;
  }

  void add_site(ValueId id, bool forced) {
    const Node* reader = fused_reader(id);
    if (reader != nullptr && target_ != Target::kOnnxRuntime) return;
    QuantizationPoint& site = sites_[reader != nullptr ? reader->output() : id];
    site.for_all = true;
    site.exclusive |= forced;
    site.covers_clip |= reader != nullptr && !sites_.contains(id);
  }

  const Graph& graph_;
  const std::set<ValueId>& convolved_;
  std::map<ValueId, QuantizationPoint>& sites_;
  Target target_;
  std::vector<std::vector<const Node*>> readers_;
  std::set<ValueId> available_;  // What the target can compute from integers alone.
  std::set<ValueId> wanted_;     // What leads to a layer's input in that way.
};

}  // namespace

void add_target_points(const Graph& graph, const std::set<ValueId>& convolved,
                       Placement& placement) {
  if (placement.target != Target::kOctavo) TargetSites(graph, convolved, placement).run();
}

}  // namespace octavo

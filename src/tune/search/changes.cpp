#include "tune/search/changes.h"

#include <fmt/core.h>

#include "quant/recipe/words.h"

namespace octavo::tuning {
namespace {

std::string range_text(float low, float high) { return fmt::format("[{:.4g}, {:.4g}]", low, high); }

std::string span_text(int span) { return span == 0 ? "none" : fmt::format("span {}", span); }

}  // namespace

std::vector<Change> list_changes(const SearchSpace& space, const Candidate& candidate) {
  std::vector<Change> changes;
  for (const auto& [index, reason] : candidate.layer_reasons) {
    const SearchSpace::Layer& layer = space.layers[index];
    const quant::LayerChoice& from = space.start.layers.at(layer.name);
    const quant::LayerChoice& to = candidate.choices.layers.at(layer.name);
    if (from.precision != to.precision) {
      changes.push_back({layer.name, "precision", std::string(quant::word_for(from.precision)),
                         std::string(quant::word_for(to.precision)), reason});
    } else if (from.span != to.span) {
      changes.push_back({layer.name, "headroom", span_text(from.span), span_text(to.span), reason});
    } else {
      const float largest = from.weight_limit > 0 ? from.weight_limit : layer.largest_weight;
      changes.push_back({layer.name, "weight_range", range_text(-largest, largest),
                         range_text(-to.weight_limit, to.weight_limit), reason});
    }
  }
  for (const auto& [group, reason] : candidate.range_reasons) {
    const quant::TensorChoice& from = space.range(space.start, group);
    const quant::TensorChoice& to = space.range(candidate.choices, group);
    if (from.low == to.low && from.high == to.high) continue;
    changes.push_back({space.groups[group].front(), "range", range_text(from.low, from.high),
                       range_text(to.low, to.high), reason});
  }
  return changes;
}

}  // namespace octavo::tuning

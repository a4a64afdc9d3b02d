#include "tune/search/search.h"

#include <fmt/core.h>

#include <utility>

#include "base/stopwatch.h"
#include "quant/recipe/words.h"

namespace octavo::tuning {
namespace {

std::string range_text(float low, float high) { return fmt::format("[{:.4g}, {:.4g}]", low, high); }

std::string headroom_text(int int16_depth) {
  return int16_depth == 0 ? "none" : fmt::format("span {}", int16_depth);
}

}  // namespace

Scores Search::measure(const Candidate& candidate, double remaining) {
  constexpr double kWeightOfLast = 0.3;
  expected_ = remaining + 1;
  const Stopwatch watch;
  Scores scores = evaluator_.measure(candidate.choices, candidate.weights);
  seconds_each_ += (measured_ == 0 ? 1 : kWeightOfLast) * (watch.seconds() - seconds_each_);
  expected_ = remaining;
  ++measured_;
  ++candidates_;
  if (!points_.empty()) on_change();
  return scores;
}

void Search::record(std::string label, const Candidate& candidate, Scores scores, bool is_best) {
  points_.push_back(
      {std::move(label), std::move(scores), evaluator_.latency_ms(candidate.choices)});
  if (is_best || points_.size() == 1) {
    best_ = candidate;
    chosen_ = points_.size() - 1;
  }
  on_change();
}

bool Search::improves(const Scores& scores, double sigmas) const {
  const auto rank = [&](const Scores& found) {
    size_t met = 0;
    while (met < goals_.size() && goals_[met].met(found[met], sigmas)) ++met;
    const size_t deciding = met % goals_.size();
    return std::pair(met, -goals_[deciding].shortfall(found[deciding], sigmas));
  };
  return points_.empty() || rank(scores) > rank(best_scores());
}

std::vector<TuneChange> list_changes(const SearchSpace& space, const Candidate& candidate) {
  std::vector<TuneChange> changes;
  for (const auto& [index, reason] : candidate.layer_reasons) {
    const SearchSpace::Layer& layer = space.layers[index];
    const quant::LayerChoice& from = space.start.layers.at(layer.name);
    const quant::LayerChoice& to = candidate.choices.layers.at(layer.name);
    if (from.precision != to.precision) {
      changes.push_back({layer.name, "precision", std::string(quant::word_for(from.precision)),
                         std::string(quant::word_for(to.precision)), reason});
    } else if (from.int16_depth != to.int16_depth) {
      changes.push_back({layer.name, "headroom", headroom_text(from.int16_depth),
                         headroom_text(to.int16_depth), reason});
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

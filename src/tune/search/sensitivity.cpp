#include "tune/search/sensitivity.h"

#include <algorithm>
#include <numeric>

namespace octavo::tuning {
namespace {

// Each element of the outputs is a draw of the noise, so few elements call for more samples.
int64_t sensitivity_samples(int64_t output_size) { return output_size >= 64 ? 8 : 24; }

// The local error is mixed in, to rank layers whose noise does not show, as before an ArgMax.
constexpr double kWeightOfLocalError = 0.01;

Doubles as_shares(Doubles parts) {
  const double total = std::accumulate(parts.begin(), parts.end(), 0.0);
  for (double& part : parts) part = total > 0 ? part / total : 0;
  return parts;
}

}  // namespace

double noise_after_gptq(const RoundingErrors& errors, double initial, double on_grid) {
  if (errors.of_nearest_weights <= 0) return on_grid;
  const double from_inputs = std::min(
      on_grid, initial * errors.of_inputs / (errors.of_inputs + errors.of_nearest_weights));
  return from_inputs + (on_grid - from_inputs) * errors.of_gptq_weights / errors.of_nearest_weights;
}

Choices with_all_layers(const SearchSpace& space, Choices choices,
                        const std::function<void(quant::LayerChoice&)>& change) {
  for (const SearchSpace::Layer& layer : space.layers) change(choices.layers.at(layer.name));
  return choices;
}

SensitivityAnalysis::SensitivityAnalysis(Search& search, const Choices& choices)
    : evaluator_(search.evaluator()),
      samples_(sensitivity_samples(evaluator_.output_size())),
      errors_(evaluator_.local_errors({choices}, samples_)[0]) {
  const SearchSpace& space = search.space();
  const Choices in_float = with_all_layers(space, choices, [](quant::LayerChoice& layer) {
    layer.precision = quant::Precision::kFloat32;
  });
  evaluator_.focus(in_float);
  const double floor = mean_of(evaluator_.noise(in_float, Weights::kNearest, samples_)).value;
  Doubles local;
  for (size_t i = 0; i < space.layers.size(); ++i) {
    const std::string& name = space.layers[i].name;
    Choices alone = in_float;
    alone.layers[name] = choices.layers.at(name);
    shares_.push_back(
        std::max(mean_of(evaluator_.noise(alone, Weights::kNearest, samples_)).value - floor, 0.0));
    local.push_back(errors_[i].nrmsd * errors_[i].nrmsd);
    search.count_trial();
  }
  shares_ = as_shares(shares_);
  local = as_shares(local);
  for (size_t i = 0; i < shares_.size(); ++i) shares_[i] += kWeightOfLocalError * local[i];
  shares_ = as_shares(shares_);
}

std::vector<Doubles> SensitivityAnalysis::shares_under(const std::vector<Choices>& variants) const {
  std::vector<Doubles> all;
  if (variants.empty()) return all;
  for (const std::vector<LocalError>& errors : evaluator_.local_errors(variants, samples_)) {
    Doubles& shares = all.emplace_back(shares_);
    for (size_t i = 0; i < shares.size(); ++i) {
      if (errors_[i].squared > 0) shares[i] *= errors[i].squared / errors_[i].squared;
    }
  }
  return all;
}

}  // namespace octavo::tuning

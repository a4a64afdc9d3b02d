// Sensitivity analysis: estimates each layer's share of the output noise, the normalized squared
// error against the float model. It uses 8 samples, or 24 if the outputs have under 64 elements.
//   share[i] = noise(only layer i quantized) - noise(all layers in float), normalized to sum to 1
// About 1% of the total is shared out by the error at each layer's own output instead. That ranks
// layers whose noise does not show at the outputs, as before an ArgMax.
#pragma once

#include <vector>

#include "tune/search/search.h"

namespace octavo::tuning {

class SensitivityAnalysis {
 public:
  // Runs the network once for each layer. The opposite test, with one layer in float and the rest
  // quantized, would tell far less, because it changes how every later layer rounds.
  SensitivityAnalysis(Search& search, const Choices& choices);

  // Indexed as SearchSpace::layers.
  const Doubles& shares() const { return shares_; }

  // Predicts the shares [variant][layer] under other choices, from the layers' LocalError::squared.
  std::vector<Doubles> shares_under(const std::vector<Choices>& variants) const;

 private:
  Evaluator& evaluator_;
  int64_t samples_;
  std::vector<LocalError> errors_;
  Doubles shares_;
};

// The analysis rounds weights to nearest, which errs several times as much as GPTQ. This predicts a
// layer's share after GPTQ, from two shares under rounding to nearest: `initial` for its starting
// choice, and `on_grid` for the option that is being tried. Only the part that comes from the
// weights shrinks.
double noise_after_gptq(const RoundingErrors& errors, double initial, double on_grid);

// Returns `choices` with `change` applied to every layer of the search space.
Choices with_all_layers(const SearchSpace& space, Choices choices,
                        const std::function<void(quant::LayerChoice&)>& change);

}  // namespace octavo::tuning

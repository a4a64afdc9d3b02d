// First estimates of where a network's noise comes from, on a handful of samples.
#pragma once

#include <vector>

#include "tune/search/search.h"

namespace octavo::tuning {

class SensitivityAnalysis {
 public:
  // Runs the float network with each layer alone quantized. Taking one layer's noise out of the
  // quantized network would tell far less: it changes how everything after it rounds.
  SensitivityAnalysis(Search& search, const Choices& choices);

  // For each layer, its share of the noise.
  const Doubles& shares() const { return shares_; }

  // For each variant, what those would become, going by the layers' local errors.
  std::vector<Doubles> shares_under(const std::vector<Choices>& variants) const;

 private:
  Evaluator& evaluator_;
  int64_t samples_;
  std::vector<LocalError> errors_;
  Doubles shares_;
};

// Screening rounds weights to nearest, which errs several times as much as fitting does. This is a
// layer's noise once it is fitted, from that as it is (`first`) and with its weights on another
// grid.
double fitted_noise(const RoundingErrors& errors, double first, double on_grid);

// `choices` with `change` made to every layer of the subject.
Choices with_all_layers(const SearchSpace& space, Choices choices,
                        const std::function<void(quant::LayerChoice&)>& change);

}  // namespace octavo::tuning

// All that a search can find out about its candidates. Counts are of the first samples.
#pragma once

#include <vector>

#include "tune/search/search_space.h"
#include "tune/statistics/goal.h"

namespace octavo::tuning {

using quant::Choices;
using Doubles = std::vector<double>;

// How far a layer and its activation err when they alone are quantized, on the float network's
// input.
struct LocalError {
  double squared = 0;  // The mean, in the output's own units.
  double nrmsd = 0;
};

class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual int64_t samples() const = 0;

  // The elements in the outputs of one sample.
  virtual int64_t output_size() = 0;

  // Says what the next candidates are small changes to. It changes no result.
  virtual void focus(const Choices& base) = 0;

  // On all samples.
  virtual Scores measure(const Choices& choices, Weights weights) = 0;

  // For each sample, the power of the outputs' error as a share of their own. It needs no labels,
  // and far fewer samples than a task's metric to tell two models apart.
  virtual Doubles noise(const Choices& choices, Weights weights, int64_t count) = 0;

  // For each variant, and each layer of the search's subject, with the weights apart.
  virtual std::vector<std::vector<LocalError>> local_errors(const std::vector<Choices>& variants,
                                                            int64_t count) = 0;

  // Likewise, in microseconds. Other steps count towards the layer after them.
  virtual std::vector<Doubles> layer_costs(const std::vector<Choices>& variants) = 0;

  virtual double latency_ms(const Choices& choices) = 0;
};

}  // namespace octavo::tuning

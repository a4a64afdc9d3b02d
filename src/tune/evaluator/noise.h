// A smooth measure of how far outputs are from the float model's.
#pragma once

#include <span>
#include <vector>

#include "octavo/tensor.h"

namespace octavo::tuning {

// Whether none is negative, and they add up to 1.
bool are_probabilities(std::span<const double> row);

// But for a constant.
double logit_of(double probability);

// Each output's squared error over its typical power, summed. Probabilities are compared as logits:
// a confident sample then says as much as a doubtful one. Integer outputs count by the share of
// their elements that differ, and only where there are no others.
class NoiseMeter {
 public:
  // The float model's outputs on a few samples.
  explicit NoiseMeter(const std::vector<std::vector<Tensor>>& typical);

  double operator()(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference) const;

 private:
  struct Output {
    bool probabilities = true;
    double power = 0;
  };

  std::vector<Output> outputs_;
  bool any_float_ = false;
};

}  // namespace octavo::tuning

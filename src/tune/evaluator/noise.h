// Noise, the search's smooth and label-free measure of how far outputs y are from the float ones r:
//   noise = the sum over outputs of |y - r|² / (the mean of |r|² over a few typical samples)
#pragma once

#include <span>
#include <vector>

#include "octavo/tensor.h"

namespace octavo::tuning {

// Whether no value is negative, and they add up to 1.
bool are_probabilities(std::span<const double> row);

// Returns log(probability), which is the logit up to a constant that all classes share.
double logit_of(double probability);

// Measures the noise of one sample. Probabilities are compared as centred logits, so that a
// confident sample says as much as a doubtful one. Integer outputs count only if there is no float
// output, and then by the share of their elements that differ.
class NoiseMeter {
 public:
  // `typical` holds the float model's outputs on a few samples.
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

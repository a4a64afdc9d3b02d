// The measurements that a search can ask for about a candidate: its quantization choices, and the
// weights that it is built with. A `count` limits a measurement to the first `count` samples.
// `variants` are several sets of choices, and the layers are those of SearchSpace::layers.
#pragma once

#include <vector>

#include "tune/search/search_space.h"
#include "tune/statistics/goal.h"

namespace octavo::tuning {

using quant::Choices;
using Doubles = std::vector<double>;

// The error of one quantized layer with its activation function, given the float network's input.
struct LocalError {
  double squared = 0;  // The mean squared error.
  double nrmsd = 0;    // The RMS error divided by max - min of the float output.
};

class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual int64_t samples() const = 0;  // How many the search scores on.

  // The number of elements in the outputs of one sample.
  virtual int64_t output_size() = 0;

  // A caching hint: the next candidates will be small changes to `base`. It changes no result.
  virtual void focus(const Choices& base) = 0;

  // Scores the metric of each accuracy goal on all samples, beside the float model's score.
  virtual Scores measure(const Choices& choices, Weights weights) = 0;

  // Returns each sample's noise: the outputs' normalized squared error (noise.h). It needs no
  // labels, and far fewer samples than a task's metric to tell two models apart.
  virtual Doubles noise(const Choices& choices, Weights weights, int64_t count) = 0;

  // Returns errors [variant][layer], with weights rounded to nearest.
  virtual std::vector<std::vector<LocalError>> local_errors(const std::vector<Choices>& variants,
                                                            int64_t count) = 0;

  // Returns microseconds [variant][layer]. The time of any other operator is added to the next
  // layer that runs, or to the last layer if none follows.
  virtual std::vector<Doubles> layer_costs(const std::vector<Choices>& variants) = 0;

  virtual double latency_ms(const Choices& choices) = 0;  // The median time of one run.
};

}  // namespace octavo::tuning

// Rounding weights so that their errors cancel in the layer's output.
#pragma once

#include <vector>

#include "quant/weights/headroom.h"
#include "quant/weights/im2col.h"
#include "quant/weights/linear_algebra.h"
#include "quant/weights/weights.h"

namespace octavo {

// What the fitting patches of a layer show of its inputs. It serves for any weights that read them.
class Gptq {
 public:
  Gptq(const WeightedLayer& layer, const Im2colRows& patches, const Algebra& algebra);

  // What the covariances of its inputs take.
  static uint64_t bytes_for(const WeightedLayer& layer);

  // The change of the weights that best undoes the drift of their inputs, by ridge regression, in
  // the form that round() takes.
  using Refit = std::vector<Matrix>;
  Refit refit(const FloatWeights& floats) const;

  // Rounds the weights again, at the scales that they have, one input at a time. Each takes on the
  // errors made so far, as far as its input can stand in for theirs. They aim at the float weights
  // plus `share` of the refit, which may be empty.
  void round(const FloatWeights& floats, const Headroom& headroom, const Refit& refit, float share,
             QuantizedWeights& integers) const;

 private:
  // Some inputs of one group, which are fitted together.
  struct Section {
    int64_t group;
    int64_t first;  // Within a row of weights.
    int64_t size;
    Ints order;                   // By rising variance.
    std::vector<uint8_t> series;  // In that order, each input's values in a row.
    Matrix factor;
  };
  class Rounder;

  void measure(Section& section, const Algebra& algebra) const;
  void for_each_section(FunctionRef<void(size_t index, const Algebra& algebra)> work) const;

  const Im2colRows& patches_;
  const Algebra& algebra_;
  int64_t depth_;
  std::vector<Section> sections_;
};

}  // namespace octavo

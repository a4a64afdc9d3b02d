// Judging the outputs of one run.
#pragma once

#include <vector>

#include "eval/check/closeness.h"
#include "eval/comparison/hints.h"
#include "octavo/check.h"

namespace octavo {

// Real values, in the order of the model's outputs.
struct OutputsOfRun {
  std::vector<Tensor> result;
  std::vector<Tensor> expected;
  ImagePlacement placement;
  std::vector<std::vector<Tensor>> probed;  // The reference's outputs on other inputs, if any.
};

std::vector<OutputCheck> check_outputs(const Model& model, const OutputsOfRun& run,
                                       const ComparisonHints& hints, const Limits& limits,
                                       const CheckOptions& options);

// The `count` best classes, under the model's names for them.
std::vector<ClassScore> best_classes(const Model& model, const Tensor& scores, int64_t count);

}  // namespace octavo

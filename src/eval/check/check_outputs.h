// Judges the outputs of one run for `check`: by their elements, their classes or their boxes.
#pragma once

#include <vector>

#include "eval/check/closeness.h"
#include "eval/comparison/hints.h"
#include "octavo/check.h"

namespace octavo {

// The model's outputs (`result`) and what they should be, dequantized and in the model's order.
struct OutputsOfRun {
  std::vector<Tensor> result;
  std::vector<Tensor> expected;
  ImagePlacement placement;                 // Where the image lies in the model's input.
  std::vector<std::vector<Tensor>> probed;  // The reference's outputs on probe_inputs(), if any.
};

// Returns four variants of the inputs: the elements of each float32 tensor are zeroed, negated,
// shifted cyclically, or shifted and doubled. The reference's outputs on them show which part of an
// output is a constant offset, which SQNR must not count as signal. Empty if no input is float32.
std::vector<std::vector<Tensor>> probe_inputs(const std::vector<Tensor>& inputs);

// Returns a check for each output or part of one, and one for the boxes of a detector that it
// recognises. With `options.detections`, it returns only that for the boxes.
std::vector<OutputCheck> check_outputs(const Model& model, const OutputsOfRun& run,
                                       const ComparisonHints& hints, const Limits& limits,
                                       const CheckOptions& options);

// Returns the `count` best classes, with the model's names for them.
std::vector<ClassScore> best_classes(const Model& model, const Tensor& scores, int64_t count);

}  // namespace octavo

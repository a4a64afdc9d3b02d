// The results of comparing a model with a reference. docs/reference/check.md defines the measures.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "octavo/export.h"
#include "octavo/tensor.h"

namespace OCTAVO_PUBLIC octavo {

// One figure of error, such as "max_error". Lower is better.
struct Measure {
  std::string name;
  double value = 0;
  std::optional<double> limit;  // None if the measure is only for information.

  bool passed() const { return !limit || value <= *limit; }
};

// How one output, or a part of it, compares with the reference's. See docs/reference/verdict.md.
struct OutputComparison {
  std::string name;   // The output's; "detections" for a detector's boxes; or a metric's.
  std::string slice;  // Such as "[:,4:84]"; empty for the whole output.

  // What is compared, which decides the limit: "class_scores", "classes" (class numbers),
  // "detections" (boxes), "values" (any other output), or "metric" (the score on the labels).
  std::string kind;

  // Empty for the samples as they are. Otherwise "streamed" (each run gets the previous one's state
  // outputs as inputs), "30 dB quieter" (for audio), "without outliers", or one of the first two
  // followed by ", without outliers".
  std::string condition;

  std::optional<double> sqnr_db;    // 10 log10(the reference's variance / mean squared error).
  std::optional<double> agreement;  // The percentage of equal classes, or of matching boxes.
  double margin_db = 0;             // Distance from the limit for its kind. Below 0, it fails.
  std::string problem;              // Why it fails; empty if it does not.

  // Returns text such as "'output0'[:,4:84], streamed".
  std::string title() const {
    return "'" + name + "'" + slice + (condition.empty() ? "" : ", " + condition);
  }
};

// The values that reach one QuantizeLinear node, beside the range that it can represent.
struct TensorRange {
  std::string tensor;
  double low = 0;  // What the quantizer can represent.
  double high = 0;
  double min = 0;  // What was seen.
  double max = 0;
  double clipped = 0;  // The percentage of values more than one quantization step outside.

  // Equal bins over the range and a quarter of its width on either side. The first and the last
  // also count all that lies beyond.
  std::vector<int64_t> histogram;
};

// Here a layer is the nodes between values that both models have: typically one node, with or
// without weights, and the bias, activation function and quantizer that follow it. Errors are
// relative, in percent: 100 * RMS(values - reference) / RMS(reference).
struct LayerCheck {
  std::string name;  // The name and `op` are those of its main node in the reference.
  std::string op;
  std::vector<std::string> nodes;  // The names of all its nodes in the reference.
  std::vector<int64_t> inputs;     // The indices of the earlier layers that it reads.
  Shape shape;

  double own_error = 0;          // When it is given the reference's inputs.
  double accumulated_error = 0;  // As the model runs.
  double clipped = 0;            // The most that any of its quantizers clips, in percent.
  std::vector<TensorRange> ranges;

  // Whether own_error is over the limit "layer_error", or there are wrong_channels: channels whose
  // error is far greater than that of the others.
  bool diverges = false;
  std::vector<int64_t> wrong_channels;
  // If it diverges: the ratio values / reference, if one such factor explains most of the error.
  std::optional<double> wrong_factor;
};

// A diagnosis in plain words, with what to do about it.
struct Finding {
  std::string text;
  std::string remedy;
  std::optional<int64_t> layer;  // The layer concerned, such as an index into CheckResult::layers.
};

}  // namespace octavo

// Scores a model on a dataset with metrics, and measures its distance from a reference model.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/comparison.h"
#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/inference.h"
#include "octavo/metric.h"
#include "octavo/progress.h"

namespace OCTAVO_PUBLIC octavo {

// Makes a new metric. It is called more than once, as the model and its reference each need one.
using MetricFactory = std::function<std::unique_ptr<Metric>()>;

struct EvaluateOptions {
  // If this has no value, default_metrics() chooses by the dataset's labels. With a reference,
  // labels that do not fit the model are then dropped with a warning.
  std::optional<std::vector<MetricFactory>> metrics;

  // A model to compare with, on the same samples. Where it has no image options of its own, it
  // takes those of the model.
  std::optional<CompiledModel> reference;

  Observer observer;

  // Says which output the labels are for, and which decoder reads a detector's boxes. It serves to
  // match class names and to compare with the reference, and the default metrics are made with it.
  // Those in `metrics` do not see it: give their options to make_metric().
  MetricOptions scoring;
};

struct Evaluation {
  int64_t samples = 0;
  std::vector<Score> metrics;

  // These four need a reference: its own scores, and the model's distance from it.
  std::vector<Score> reference_metrics;
  std::optional<double> agreement;  // Percent of equal classes or boxes; the lowest in `outputs`.
  std::optional<double> sqnr_db;    // The lowest signal-to-quantization-noise ratio among them.
  std::optional<double> cosine;     // Cosine similarity of all outputs; the mean over samples.

  // For a model that quantizes its inputs: the percentage of their values that lie more than one
  // quantization step outside the range it was calibrated for, in up to 32 of the samples.
  std::optional<double> clipped_inputs;

  // With a reference: the comparison of each output and of the first score, the worst first.
  std::vector<OutputComparison> outputs;
  std::string sqnr_output;  // The title of the output that sqnr_db is from.
  bool collapsed = false;   // An entry of `outputs` is past its accuracy limit.
  std::string problem;      // Which output fails, and why.

  std::string decoder;  // The decoder that read the boxes, if the labels are boxes.
};

// Runs samples in parallel, one on each of the model's threads. The result does not depend on the
// number of threads. Quantized outputs are dequantized before the metrics see them.
Evaluation evaluate(const CompiledModel& model, const Dataset& dataset,
                    const EvaluateOptions& options = {});

// Returns Evaluation::clipped_inputs for one sample. Like evaluate(), it warns if that is over 2%.
std::optional<double> clipped_inputs(const CompiledModel& model, const Sample& sample,
                                     const Observer& observer = {});

}  // namespace octavo

// The verdict stage: compares a quantized graph with the float model on held-out samples.
#pragma once

#include "octavo/quantize.h"
#include "quant/calibration/calibration_set.h"
#include "quant/recipe/recipe_internals.h"

namespace octavo {

// What the comparison needs besides the two models. `options.engine` has its defaults filled in.
// Labels "do not suit" if the default metrics cannot score the model's outputs with them.
struct ComparisonSetup {
  QuantizeOptions options;   // `metrics` is set to an empty list if the labels do not suit.
  uint64_t float_bytes = 0;  // The size of the float model as an ONNX file.
  std::shared_ptr<const Dataset> dataset;  // It may be null, and has no labels if they do not suit.
};

// The result of part 1 of the pipeline, calibrate_model(). The later stages and the tuner only read
// it.
struct CalibratedModel {
  PreparedModel source;
  Recipe recipe;
  CalibrationSet calibration;
  ComparisonSetup comparison;
};

ComparisonSetup set_up_comparison(const PreparedModel& source, QuantizeOptions options);

// Adds the filter's dataset to `setup`. It reads the samples and tries the metrics now, so that a
// bad sample or label is found before the long work.
void add_dataset(const PreparedModel& source, OutlierFilter& filter, const SampleSplit& split,
                 ComparisonSetup& setup);

// Compiles the float model in the form that takes the dataset's samples. To save memory, nothing
// caches the result.
CompiledModel compile_reference(const PreparedModel& source, const QuantizeOptions& options);

// Measures accuracy, size and latency, on the samples at `indices` or else on the held-out ones. If
// there are none, the calibration samples serve. It scores `more_metrics` after the usual ones.
QuantizeResult compare_with_float(const CalibratedModel& model, QuantizedGraph quantized,
                                  const std::optional<Ints>& indices = std::nullopt,
                                  const std::vector<MetricFactory>& more_metrics = {});

// Float fallback ranks the layers in many cheap trials, and measures a few choices exactly.
enum class FallbackTrial : uint8_t { kRanking, kMeasurement };

// Returns the graph's margin in decibels from the accuracy limits (eval/comparison/limits.h), which
// is negative if it fails them. It is measured on the samples that may guide a search:
// SampleSplit::rest, the calibration samples and the outliers. Besides the outliers it takes up to
// 256 samples, and for a large model as few as 24, or 6 for kRanking. `reference` is the float
// model.
double search_margin_db(const CalibratedModel& model, QuantizedGraph quantized, FallbackTrial trial,
                        const CompiledModel& reference, const Observer& observer);

}  // namespace octavo

// Quantizes a trained float model, and compares the result with the original.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/evaluate.h"
#include "octavo/export.h"
#include "octavo/inference.h"
#include "octavo/model.h"
#include "octavo/progress.h"
#include "octavo/recipe.h"

namespace OCTAVO_PUBLIC octavo {

struct QuantizeOptions {
  // The maximum number of calibration samples. Up to 200 others are held out for the comparison: at
  // least a fifth of the dataset or 32, whichever is less, even if that leaves fewer to calibrate
  // on. A dataset with a training split calibrates on that, and holds out from its other samples.
  int64_t samples = 300;

  bool embed = false;  // Applies embed_image_options() to the result.

  std::optional<std::vector<MetricFactory>> metrics;  // As for evaluate().
  CompileOptions engine;
  Observer observer;

  RecipeOptions settings;
  std::optional<Recipe> recipe;  // Replaces calibration. The settings override it.

  // The most bytes that the process is to hold, or 0 for no limit. A tight limit means fewer
  // threads, and fewer samples for fitting the weights. One that is too low throws.
  uint64_t memory_limit = 0;

  MetricOptions scoring;  // As for evaluate().
};

// What became of one layer with weights.
struct QuantizedLayer {
  std::string name;
  std::string op;
  double share = 0;          // Of the model's multiplications, attention included, in percent.
  std::string float_reason;  // Why it is not INT8; empty if it is.
  std::string precision;     // "int8", "int16", "fp16" or "fp32".
};

struct ModelCost {
  uint64_t bytes = 0;     // As an ONNX file.
  double latency_ms = 0;  // The median, in Octavo's engine on this CPU. NaN if it was too noisy.
};

struct QuantizeResult {
  Model model;
  Recipe recipe;  // With the same samples, it gives the same model again.

  int64_t calibration_samples = 0;
  int64_t held_out_samples = 0;           // 0 if the dataset's only sample had to serve twice.
  std::vector<int64_t> held_out_indices;  // Into the dataset.
  std::vector<std::string> outliers;      // The names of extreme samples, which were held out.

  // The quantized model on the held-out samples, with the float model as its reference.
  Evaluation evaluation;
  bool collapsed = false;             // It is too far from the float model to be of use.
  std::vector<std::string> suspects;  // With no_fallback: keeping these in float ends the collapse.

  ModelCost float_cost;
  ModelCost quantized_cost;
  CompileOptions engine;  // What the latencies were measured with.

  std::vector<QuantizedLayer> layers;
  double int8_share = 0;           // The sum of the shares of the INT8 layers.
  std::vector<std::string> notes;  // On how it was calibrated, and on what stays in float and why.

  MetricOptions scoring;  // As in the options, for the report.
};

// Calibrates and quantizes a float model, then measures the two side by side. If any output is less
// than 5 dB clear of its limit (OutputComparison::margin_db), it tries calibrating on the outliers
// too, and then keeping the most sensitive layers in float, unless settings.no_fallback forbids the
// latter. A collapse is reported in the result, not thrown.
QuantizeResult quantize(const Model& model, const Dataset& dataset,
                        const QuantizeOptions& options = {});

// Quantizes by options.recipe, without samples. Weights are rounded to nearest, and only size
// and latency are measured. The precision "fp16" needs no recipe.
QuantizeResult quantize(const Model& model, const QuantizeOptions& options);

}  // namespace octavo

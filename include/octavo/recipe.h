// Calibration measures the range of a model's tensors on samples. It gives a recipe, which records
// how to quantize that model. docs/reference/recipes.md describes both.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/inference.h"
#include "octavo/model.h"
#include "octavo/progress.h"

namespace OCTAVO_PUBLIC octavo {

// How a model is to be quantized, with the values that the command line takes. An empty field has
// the recipe's value, if a recipe is given, and otherwise the first value that is listed here. If
// `target` is not the recipe's, an empty scheme is the new target's default.
struct RecipeOptions {
  std::string method;  // For ranges: "auto", "minmax", "trimmed", "percentile", "kl" or "mse".
  std::optional<double> threshold;  // Percent of samples ("trimmed") or values ("percentile") kept.

  // How a range maps to integers: "asymmetric", "symmetric" (the default for TensorRT),
  // "symmetric-uint8" or "power-of-two".
  std::string scheme;
  std::string target;     // What runs the result: "octavo", "onnxruntime", "openvino", "tensorrt".
  std::string precision;  // Of the layers that are not left in float: "int8", "int16" or "fp16".
  bool per_tensor_weights = false;  // One scale for a layer's weights, not one for each channel.

  // The tensors that get 16 bits, and the layers that stay in float. These are patterns, in which *
  // stands for any text and ? for one character. Each must match something.
  std::vector<std::string> int16_tensors;
  std::vector<std::string> ignore_layer_types;
  std::vector<std::string> ignore_layer_names;

  // Quantizes even the layers that would be left in float automatically: those that cost too much
  // accuracy, and those of an audio front end, which computes a spectrum.
  bool no_fallback = false;
};

// One model's statistics, ranges, precisions and preprocessing. It never changes, and copies are
// cheap.
class Recipe {
 public:
  int64_t samples() const;  // How many it was calibrated on.

  // The ranges of the tensors that are quantized, in the order of the graph. Of tensors that share
  // a range, only the first is listed.
  struct Range {
    std::string tensor;
    float low = 0;
    float high = 0;
    int bits = 8;
  };
  std::vector<Range> ranges() const;

  // `model` with the image options that were used in calibrating. Throws if the recipe is for
  // another model, or a user has given the model other options.
  Model with_image_options(const Model& model) const;

  std::string to_yaml() const;
  void save(const std::string& path) const;  // Writes the whole file or none of it.

 private:
  friend struct RecipeInternals;
  struct OCTAVO_PRIVATE State;
  explicit Recipe(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

Recipe read_recipe(const std::string& path);

// Merges the recipes of a dataset's parts, which must have the same settings. The result is exactly
// that of the whole if the parts ran on one instruction set, left out the outliers that the whole
// would (see shards.h), and did not have to fill a fixed batch. Warns if parts overlap.
Recipe merge_recipes(const std::vector<Recipe>& recipes, const Observer& observer = {});

struct CalibrateOptions {
  int64_t samples = 0;  // The most to use, chosen by a hash of their contents. 0 means all.
  RecipeOptions settings;
  CompileOptions engine;
  uint64_t memory_limit = 0;  // The most bytes that the process is to hold; 0 for no limit.
  Observer observer;
};

// Runs a float model on the samples. A sample with a NaN or an infinity throws, and an outlier is
// named in a warning and left out: a sample whose largest magnitude in a float input is over 8
// times the 90th percentile of that figure over all samples.
Recipe calibrate(const Model& model, const Dataset& dataset, const CalibrateOptions& options = {});

// Quantizes a model with its weights rounded to nearest. quantize() with samples is more accurate.
Model apply_recipe(const Model& model, const Recipe& recipe, const Observer& observer = {});

}  // namespace octavo

// Checks a model's outputs, and optionally each of its layers, against the expected ones.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "octavo/comparison.h"
#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/inference.h"
#include "octavo/metric.h"
#include "octavo/model.h"
#include "octavo/progress.h"

namespace OCTAVO_PUBLIC octavo {

struct CheckOptions {
  std::optional<Sample> input;  // Without one, random_inputs() with this seed.
  uint32_t seed = 0;

  // What to compare with: at most one of these, or else the model itself on the reference
  // interpreter. `expected` is keyed by output name, but for a model with one output, a single
  // tensor may have any name.
  std::optional<Model> reference;
  std::map<std::string, Tensor> expected;

  // In percent, by the names in docs/reference/check.md, such as "max_error". Unset limits have
  // defaults, wider if a model is quantized. check() throws for a limit that is unknown, or that
  // applies to nothing in this check.
  std::map<std::string, double> limits;

  // The required top-1 class of the first output that holds class scores or one class number.
  std::optional<int64_t> expected_class;
  int64_t top = 5;  // How many of the highest-scoring classes to list.

  // Compares only the boxes that these options decode from the outputs, and not their elements. An
  // SSD's table [1, 1, n, 7] is matched row by row even without this.
  std::optional<MetricOptions> detections;

  bool layers = false;  // Also compares each layer, to find where a difference arises.
  CompileOptions engine;
  Observer observer;
};

struct ClassScore {
  int64_t index = 0;
  float score = 0;
  std::string name;
};

// An output, or one slice of an output that mixes large values with small ones.
struct OutputCheck {
  std::string name;   // The output's, or "detections" for the boxes that are decoded from them.
  std::string slice;  // Such as "[:,4:84]"; empty for the whole output.
  Shape shape;        // Of the whole output, even for a slice.
  bool passed = false;
  std::vector<Measure> measures;
  std::string problem;  // A failure that no measure shows, such as a wrong shape or top class.
  std::vector<ClassScore> top;           // The best classes, if the output is one list of scores.
  std::vector<ClassScore> expected_top;  // The same, of the expected output.
};

struct CheckResult {
  bool passed = false;  // Whether every output passed, and no layer diverges.
  std::string against;  // What it was compared with: "interpreter", "reference" or "expected".
  std::map<std::string, double> limits;  // This and `engine` have their defaults filled in.
  CompileOptions engine;

  std::vector<OutputCheck> outputs;
  std::vector<LayerCheck> layers;          // Empty without CheckOptions::layers.
  std::optional<int64_t> first_diverging;  // An index into `layers`.
  std::vector<Finding> findings;           // The most important first.

  // What was compared, by output name. Quantized outputs have been dequantized.
  std::map<std::string, Tensor> result;
  std::map<std::string, Tensor> expected;
};

CheckResult check(const Model& model, const CheckOptions& options = {});

enum class CheckFile {
  kResult,    // The model's outputs, as .npz. A path that ends in .npy needs a single output.
  kExpected,  // The expected outputs, in the same form.
  kCsv,       // A row for each measure of each output and layer.
};

void save_check(const std::string& path, const CheckResult& result, CheckFile file);

}  // namespace octavo

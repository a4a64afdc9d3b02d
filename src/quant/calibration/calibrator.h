#pragma once

#include <optional>

#include "octavo/recipe.h"
#include "quant/quantize_graph.h"
#include "quant/recipe/recipe.h"
#include "quant/samples/holdout.h"
#include "quant/samples/memory_plan.h"
#include "quant/samples/outlier_filter.h"
#include "quant/samples/state_feedback.h"

namespace octavo {

enum class Outliers : uint8_t { kHoldOut, kCalibrate };

// Takes a model and samples to the graph, the recipe and the samples that the quantizer works on,
// and its result back to a model.
class Calibrator {
 public:
  // Refuses whatever can be refused without running the model. The dataset may be null, and must
  // outlive this. `work` is for the plan of memory.
  Calibrator(const Model& model, const Dataset* dataset, const CalibrateOptions& options,
             const std::optional<Recipe>& given, Work work = Work::kCalibrating);

  // Optimized, and with the image options of the recipe.
  const Model& float_model() const { return float_model_; }
  bool takes_images() const { return takes_images_; }

  // With unique names. A fixed batch is opened, where the model allows it, so that each sample is
  // run alone and the batch size changes nothing.
  const Graph& graph() const { return graph_; }

  // Null without a dataset.
  OutlierFilter* filter() const { return filter_.get(); }
  const QuantizerOptions& quantizer_options() const { return quantizer_options_; }

  // Returns the indices of the outliers. With kHoldOut they move to the held-out samples, unless a
  // recipe was given that has calibrated on them. Without a recipe, it gathers the statistics and
  // chooses the ranges. Call it once.
  std::set<int64_t> calibrate(SampleSplit& split, Outliers policy = Outliers::kHoldOut);

  // Sentences for the report, on what calibration did unasked.
  Strings notes() const;

  // Complete once it was given or calibrated.
  const Recipe& recipe() const { return *recipe_; }

  // In whole batches, where graph() fixes their size. Every sample is in one, with its real
  // states. A model of waveforms also gets a quieter copy of each, after all the originals.
  Samples samples(Ints wanted) const;

  // A quantized graph() with the batch of the model. Throws if it breaks a rule of the target.
  Model model_of(Graph quantized) const;

 private:
  void open_batch(const Model& source);
  void finish_recipe();
  bool recipe_covers(const std::set<int64_t>& outliers) const;

  const Dataset* dataset_;
  Model float_model_;
  bool takes_images_ = false;
  Graph graph_;
  std::map<std::string, PartialShape> fixed_shapes_;  // Of the inputs whose batch was opened.
  std::unique_ptr<OutlierFilter> filter_;
  StateFeedback states_;
  std::set<size_t> waveform_inputs_;
  QuantizerOptions quantizer_options_;
  quant::Recipe draft_;
  std::optional<Recipe> recipe_;
};

}  // namespace octavo

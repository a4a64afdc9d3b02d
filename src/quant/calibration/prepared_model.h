// The first stage of the pipeline: turns the user's model into the graph that the quantizer works
// on, and refuses whatever can be refused without running it.
#pragma once

#include "octavo/recipe.h"
#include "passes/analysis/audio_front_end.h"
#include "quant/network/quantized_graph.h"
#include "quant/samples/memory_plan.h"

namespace octavo {

struct PreparedModel {
  Model original;   // The user's model, with its image preprocessing options filled in.
  Model optimized;  // The float model that a result is compared with.

  // The optimized graph, with unique names. A fixed batch size is made variable where the model
  // allows it, so that each sample runs alone and the batch size cannot change the result.
  Graph graph;
  std::map<std::string, PartialShape> fixed_shapes;  // The input shapes to restore, if any.

  AudioFrontEnd audio_front_end;  // Waveform inputs, and the layers near them that need float.
  bool takes_images = false;      // Whether the samples are images, which need preprocessing.
  bool has_recipe = false;  // Whether a recipe was given, so that no statistics are collected.
  QuantizerOptions options;
};

// The dataset may be null. `work` says which stages must fit in the memory limit.
PreparedModel prepare_model(const Model& model, const Dataset* dataset,
                            const CalibrateOptions& options,
                            const std::optional<Recipe>& recipe = {},
                            Work work = Work::kCalibrating);

// Wraps `quantized`, the quantized form of `source.graph`, as a model with the original batch size.
// Throws if the graph breaks a rule of the target.
Model quantized_model(const PreparedModel& source, Graph quantized, quant::Target target);

}  // namespace octavo

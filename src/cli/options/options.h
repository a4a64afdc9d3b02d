// The options that several commands share, and what they stand for.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cli/options/arguments.h"
#include "octavo/dataset.h"
#include "octavo/evaluate.h"
#include "octavo/inference.h"
#include "octavo/model.h"

namespace octavo::cli {

// A command's own groups, followed by those that every command has.
std::vector<OptionGroup> with_common_options(std::vector<OptionGroup> own);

// Those of the latter that mean something without a model.
OptionGroup modelless_options();

OptionGroup data_options();

// By its layout, or else by its shape.
bool takes_images(const TensorInfo& input);

// --raw, which every command that reads samples has.
Option raw_option();
std::optional<RawFormat> raw_format(const Arguments& arguments);

// Everything that the options say of a model once it is read, but for --embed.
void configure_model(Model& model, const Arguments& arguments);

// MODEL, read and configured. The second also applies --embed.
Model load_unembedded_model(const Arguments& arguments);
Model load_model(const Arguments& arguments);

// --reference, cut and configured as MODEL is.
Model load_reference(const Arguments& arguments);

CompileOptions compile_options(const Arguments& arguments);

// `samples` is as in DatasetOptions.
std::shared_ptr<Dataset> open_data(const Arguments& arguments, int64_t samples,
                                   DatasetUse use = DatasetUse::kScoring);

// None if the options leave the choice to the labels.
std::optional<std::vector<MetricFactory>> chosen_metrics(const Arguments& arguments,
                                                         const Model& model, LabelKind labels);

// Reports the layouts that are guessed for the sample's images, and options that it leaves unused.
void report_assumptions(const Model& model, const Sample& sample, const Arguments& arguments);

// Reports the options that go unused where there is no sample.
void report_random_input(const Arguments& arguments);

// --metric-output, --decoder and their like.
MetricOptions scoring_options(const Arguments& arguments, const Model& model);

}  // namespace octavo::cli

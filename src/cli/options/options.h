// The groups of options that several commands share, and the functions that turn their values into
// models, datasets and the library's option structs.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cli/options/arguments.h"
#include "octavo/evaluate.h"

namespace octavo::cli {

// Returns a command's own groups, followed by the model, image, graph and general options.
std::vector<OptionGroup> with_common_options(std::vector<OptionGroup> own);

// The general options of a command that takes no model.
OptionGroup modelless_options();

OptionGroup data_options();  // --data, and the options on its labels and its metrics.

// --raw, which says what headerless .bin files hold. Every command that reads samples has it.
Option raw_option();
std::optional<RawFormat> raw_format(const Arguments& arguments);

// Applies every option that changes a model after it has been read, except --embed.
void configure_model(Model& model, const Arguments& arguments);

// Reads and configures the operand MODEL. Only load_model() applies --embed, which builds the image
// preprocessing into the graph.
Model load_unembedded_model(const Arguments& arguments);
Model load_model(const Arguments& arguments);

// Reads --reference, with the same --inputs, --outputs, --shape and configure_model() as MODEL.
Model load_reference(const Arguments& arguments);

CompileOptions compile_options(const Arguments& arguments);

// Opens --data, with at most `samples` samples, spread over the set; 0 takes all.
std::shared_ptr<Dataset> open_data(const Arguments& arguments, int64_t samples,
                                   DatasetUse use = DatasetUse::kScoring);

// Returns the metrics that the options ask for, or no value if the library is to choose them.
std::optional<std::vector<MetricFactory>> chosen_metrics(const Arguments& arguments,
                                                         const Model& model, LabelKind labels);

// Reports the layouts that are guessed for the sample's images, and refuses options that do not
// apply to such a sample.
void report_assumptions(const Model& model, const Sample& sample, const Arguments& arguments);

// Warns of the options that have no effect when the input is random.
void report_random_input(const Arguments& arguments);

// Reads --metric-output, --decoder, --score-threshold, --nms-threshold and --ignore-label.
MetricOptions scoring_options(const Arguments& arguments, const Model& model);

}  // namespace octavo::cli

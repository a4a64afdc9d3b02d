// Combines the comparisons of a model's outputs into its verdict: whether it has collapsed.
#pragma once

#include "eval/comparison/comparator.h"
#include "octavo/evaluate.h"

namespace octavo {

// Collects what the reference's graph and metadata, the labels and the user's options say about the
// outputs, in the order of the model's outputs.
ComparisonHints comparison_hints(const CompiledModel& model, const CompiledModel& reference,
                                 LabelKind labels, const MetricOptions& scoring);

// Appends the comparison of the main labelled score to evaluation.outputs, if it is informative.
void add_labelled_score(Evaluation& evaluation, LabelKind labels, bool higher_is_better);

// Sorts evaluation.outputs, worst first, and sets the headline figures and the verdict from them.
void conclude(Evaluation& evaluation);

// Returns the worst output's margin from its limit (comparison/limits.h). Call conclude() first.
double margin_db(const Evaluation& evaluation);

// As the public evaluate(), which uses Estimate::kLenient.
Evaluation evaluate(const CompiledModel& model, const Dataset& dataset,
                    const EvaluateOptions& options, Estimate estimate);

}  // namespace octavo

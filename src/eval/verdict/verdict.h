// From the comparison of each output to the verdict on a model.
#pragma once

#include "eval/comparison/comparator.h"
#include "octavo/evaluate.h"

namespace octavo {

// What the reference's graph and metadata, the labels and the user's options say of the outputs.
// They are in the model's order.
ComparisonHints comparison_hints(const CompiledModel& model, const CompiledModel& reference,
                                 LabelKind labels, const MetricOptions& scoring);

// Adds the main labelled score to evaluation.outputs, if there is one that can tell.
void add_labelled_score(Evaluation& evaluation, LabelKind labels, bool higher_is_better);

// Sorts evaluation.outputs, worst first, and sets the figures and the verdict that follow from
// them.
void conclude(Evaluation& evaluation);

// That of the worst output, once concluded.
double margin_db(const Evaluation& evaluation);

// evaluate(), for a search.
Evaluation evaluate(const CompiledModel& model, const Dataset& dataset,
                    const EvaluateOptions& options, Estimate estimate);

}  // namespace octavo

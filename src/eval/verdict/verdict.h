// Combines the comparisons of a model's outputs into its verdict: whether it has "collapsed",
// which means that an output is past its accuracy limit (comparison/limits.h).
#pragma once

#include "eval/comparison/comparator.h"
#include "octavo/evaluate.h"

namespace octavo {

class DatasetRunner;

// Collects what the reference's graph, both models' metadata (the model's wins), the labels and the
// user's options say about the outputs, in the order of the model's outputs.
ComparisonHints comparison_hints(const CompiledModel& model, const CompiledModel& reference,
                                 LabelKind labels, const MetricOptions& scoring);

// Compares two models under conditions that they will meet, and that samples seldom show:
// - Streamed. Each model's states are fed back from its own outputs, so errors add up over time.
// - 30 dB quieter. The waveforms are run at their own level and at that one, and judged together.
// It runs the dataset's first samples in order. Empty for a model without states or waveforms.
std::vector<OutputComparison> compare_under_conditions(const DatasetRunner& runners,
                                                       const Dataset& dataset,
                                                       const ComparisonHints& hints,
                                                       Estimate estimate, const Observer& observer);

// Judges the first of evaluation.metrics against the reference's, and appends that to its outputs.
// Does nothing if the metric uses no labels, or if judge_score() in limits.h cannot tell.
void add_labelled_score(Evaluation& evaluation, LabelKind labels, bool higher_is_better);

// Sorts evaluation.outputs, worst first. Sets its lowest SQNR and agreement, and the verdict.
void conclude(Evaluation& evaluation);

// Returns the worst output's distance from its limit, negative if past it. Call conclude() first.
double margin_db(const Evaluation& evaluation);

// Like the public evaluate(), which always passes Estimate::kLenient (comparison/limits.h).
Evaluation evaluate(const CompiledModel& model, const Dataset& dataset,
                    const EvaluateOptions& options, Estimate estimate);

}  // namespace octavo

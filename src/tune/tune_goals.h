// Turns the options of tune() into goals, and the scores on the held-out samples into verdicts.
#pragma once

#include "octavo/tune.h"
#include "quant/verdict/comparison.h"
#include "tune/statistics/goal.h"

namespace octavo {

// Throws for options that are out of bounds, or goals that need labels which the data lacks.
void check_tune_options(const TuneOptions& options, const Dataset& dataset);

// Returns the goals. Throws if the metric of one gives no score on `probe`, a few trial samples.
std::vector<tuning::Goal> goals_of(const TuneOptions& options, const CalibratedModel& model,
                                   const Dataset& probe);

// Returns the extra metrics that evaluate() must score for take_verdicts(). `samples` is the number
// that it will evaluate. `goals` must outlive the result.
std::vector<MetricFactory> verdict_metrics(const std::vector<tuning::Goal>& goals, int64_t samples);

// Removes those scores from the evaluation, and returns the verdict on each goal.
std::vector<TuneVerdict> take_verdicts(const std::vector<tuning::Goal>& goals,
                                       Evaluation& evaluation);

}  // namespace octavo

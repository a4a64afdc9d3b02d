// From the options of tune() to goals, and from the held-out samples to verdicts.
#pragma once

#include <vector>

#include "octavo/tune.h"
#include "quant/quantize_job.h"
#include "tune/statistics/goal.h"

namespace octavo {

// Throws for options that are out of bounds, or goals that need labels which the data lacks.
void check_tune_options(const TuneOptions& options, const Dataset& dataset);

// It tries their metrics on `probe`, and throws if one does not apply to the model.
std::vector<tuning::Goal> goals_of(const TuneOptions& options, const QuantizeJob& job,
                                   const Dataset& probe);

// What evaluate() has to score besides, for take_verdicts().
std::vector<MetricFactory> verdict_metrics(const std::vector<tuning::Goal>& goals, int64_t samples);

// Takes those scores out of the evaluation again.
std::vector<TuneVerdict> take_verdicts(const std::vector<tuning::Goal>& goals,
                                       Evaluation& evaluation);

}  // namespace octavo

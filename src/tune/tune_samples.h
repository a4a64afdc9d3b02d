// Which samples a search may see, and how it gets them.
#pragma once

#include "octavo/tune.h"
#include "quant/samples/holdout.h"
#include "tune/evaluator/engine_evaluator.h"

namespace octavo {

// Samples that a recipe has seen are the last to be held out.
SampleSplit split_for_tuning(const Dataset& dataset, const TuneOptions& options,
                             const Observer& observer);

// A few samples, chosen without reading any.
SampleSplit hasty_split(const Dataset& dataset);

// Those that did not calibrate, and after them the others if these are too few.
Ints samples_to_search(const SampleSplit& split);

// The dataset's samples, in its order, as `graph` takes them. It must outlive the result.
tuning::EvaluationSet evaluation_set_of(const Graph& graph, const Dataset& dataset, int64_t unseen);

}  // namespace octavo

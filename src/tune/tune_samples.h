// Splits the samples for tune(), and feeds the search with those that it may see.
#pragma once

#include "octavo/tune.h"
#include "quant/samples/holdout.h"
#include "tune/evaluator/engine_evaluator.h"

namespace octavo {

// By default, half of the samples are held out, if possible none that calibrated the given recipe.
// Of the others, a third calibrate, or 64 if that is more, up to `options.quantize.samples`.
// If the dataset has a training split and other samples, only training samples calibrate. No
// training sample is held out, unless `options.holdout` exceeds the number of the others.
SampleSplit split_for_tuning(const Dataset& dataset, const TuneOptions& options,
                             const Observer& observer);

// For when time has run out: picks up to 16 samples without reading them, and makes them
// calibration and held-out samples in turn.
SampleSplit quick_split(const Dataset& dataset);

// Returns the samples on which the search scores: `split.rest`, which neither calibrate nor are
// held out, followed by the calibration samples if `rest` is the shorter list.
Ints samples_to_search(const SampleSplit& split);

// Returns the dataset's samples as `graph` takes them. The dataset must outlive the result.
// `held_out` is the number of other samples on which the verdict will be taken.
tuning::EvaluationSet evaluation_set_of(const Graph& graph, const Dataset& dataset,
                                        int64_t held_out);

}  // namespace octavo

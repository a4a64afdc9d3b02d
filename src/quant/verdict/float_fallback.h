// The last stage: if the verdict is poor, keeps the few layers that cause it in float. This
// connects the search of fallback/fallback.h to real models, for both quantize() and tune().
#pragma once

#include "quant/fallback/fallback.h"
#include "quant/network/reconstructed_network.h"
#include "quant/verdict/comparison.h"

namespace octavo {

// Whether the result fails the accuracy limits (it has "collapsed"), or passes by under 5 dB.
bool is_poor(const QuantizeResult& result);

// Returns the layers to keep in float, or none if that would not help. `current` is the graph to
// improve on, `poor` is its result, and `build` makes it with more layers in float: cheaply for
// kRanking, and else as the final model will be. Of the held-out samples, which give the verdict,
// the search sees only outliers that were set aside.
Strings find_float_layers(
    const CalibratedModel& model, const QuantizeResult& poor, QuantizedGraph current,
    FunctionRef<QuantizedGraph(const quant::LayerNames&, FallbackTrial)> build,
    const Observer& observer);

// Returns `first`, the result for `network`, or a better one with some layers in float. A recipe
// that tuning or an earlier fallback has changed is left alone. With the setting no_fallback, it
// only names the layers that would mend a collapse, in the result's `suspects`.
QuantizeResult with_float_fallback(const CalibratedModel& model,
                                   const ReconstructedNetwork& network, QuantizeResult first);

}  // namespace octavo

#pragma once

#include "base/threads/thread_pool.h"
#include "quant/quantize_graph.h"
#include "quant/recipe/choices.h"

namespace octavo {

// One scale serves a whole tensor of activations, so a channel that is much weaker than the
// strongest gets few steps. Where it measurably helps, this scales channels up where they are made
// and down again in the weights that read them. The float results stay the same.
//
// It brings the ranges up to date, and leaves tensors with pinned ones alone. Throws, naming the
// sample, if a layer's input is not finite.
void equalize_channels(Graph& graph, quant::Choices& choices, const Samples& samples,
                       const QuantizerOptions& options, ThreadPool& pool);

}  // namespace octavo

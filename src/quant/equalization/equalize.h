// Channel equalization, as in cross-layer equalization (Nagel et al. 2019) and SmoothQuant (Xiao et
// al. 2023). An activation x has one quantization scale, so a channel that is much weaker than the
// strongest gets few levels. Each channel c is therefore multiplied by an equalization scale
// s[c] > 0 where it is produced, and divided by it in the weights W [out, in] that read it:
//
//   W x = (W diag(s)⁻¹) (diag(s) x)
//
// The float results stay the same. s is folded into the producer's weights, or else takes a Mul.
#pragma once

#include "base/threads/thread_pool.h"
#include "quant/equalization/channel_scales.h"
#include "quant/network/quantized_graph.h"
#include "quant/recipe/choices.h"
#include "quant/runner/subgraph_runner.h"

namespace octavo {

// Returns the tensors that equalization must observe. `choices` does not need any ranges yet.
std::vector<Probe> equalization_probes(const Graph& graph, const quant::Choices& choices);

// Each such tensor's statistics on each sample. The key is its Probe's `value` and `map_rank`.
using ChannelObservations = std::map<std::pair<ValueId, int64_t>, std::vector<ChannelSample>>;

// Equalizes the tensors whose estimated error it lowers enough, and updates their ranges in
// `choices`. With fewer than 12 samples it changes nothing. It skips a tensor with a pinned (fixed)
// range, and those that share its scales. It runs the samples, unless `known` has observations of
// every tensor. Throws, naming the sample, if an integer layer's input is not finite.
void equalize_channels(Graph& graph, quant::Choices& choices, const Samples& samples,
                       const QuantizerOptions& options, ThreadPool& pool,
                       ChannelObservations known = {});

}  // namespace octavo

// The stages of lower(), in order.
#pragma once

#include "ir/graph.h"

namespace octavo {

// Makes one step of attention, with the transposes around it.
void fuse_attention(Graph& graph);

// Spells out quantizers of activations that have a scale for each channel as arithmetic, with the
// same results, for the elementwise chains to take.
void expand_channel_quantizers(Graph& graph);

// Turns int8 activations into uint8 ones, and moves quantizers across the operators that only
// select elements, so that those work on bytes and equal pairs of quantizers cancel.
void move_quantizers(Graph& graph);

// Splits LSTM, GRU and RNN into a dense layer over all the steps at once, and the engine's
// recurrence. Those with peepholes, clipping or unusual activations stay as they are.
void split_recurrences(Graph& graph);

// Replaces convolutions, dense layers and pools with the engine's, each between transposes to
// channels last and back. They take in the DequantizeLinear nodes before them.
void lower_layers(Graph& graph);

// Replaces sums, means and norms with the engine's. Their axes are final only once transposes are
// gone.
void lower_reductions(Graph& graph);

// Moves biases, residual sums, activations and quantizers into the layers before them.
void fuse_epilogues(Graph& graph);

// Lets the layers whose outputs are concatenated by channel write into the result.
void fuse_concats(Graph& graph);

// Gathers the elementwise operators that are left into chains.
void fuse_elementwise(Graph& graph);

// Turns chains that map one byte to another, as in other tools' quantized activations, into tables.
void make_lookup_tables(Graph& graph);

}  // namespace octavo

// The passes of lower() (compile/compile.h), in the order in which they run.
#pragma once

#include "ir/graph.h"

namespace octavo {

// Dequantizes the constant parameters of a batch normalization, and turns it into a Mul and an Add.
void expand_batch_norms(Graph& graph);

// Fuses attention, with the transposes around it, into one operator.
void fuse_attention(Graph& graph);

// Rewrites per-channel 8-bit quantizers of activations as elementwise arithmetic with the same
// results, which fuse_elementwise() can then fuse.
void expand_channel_quantizers(Graph& graph);

// Turns int8 activations into uint8 ones. Moves quantizers across the operators that only select
// elements, so that those operators work on uint8, and equal pairs of quantizers cancel. A pair of
// 16-bit quantizers becomes rounding in float32.
void move_quantizers(Graph& graph);

// Splits an LSTM, a GRU or an RNN into a dense layer over all time steps, and an engine::Recurrent.
// A layer stays as it is if it has peepholes, clipping, input_forget or other than the default
// activations, or if its weights are neither float32 constants nor dequantized from constants.
void split_recurrences(Graph& graph);

// Replaces convolutions, dense layers, 8-bit MatMuls, pools and DepthToSpace with the engine's
// operators where those can run them. Those with spatial axes go between transposes to channels
// last and back. A layer whose input and weights are both 8-bit absorbs their DequantizeLinear
// nodes and works on integers, unless its accumulators could overflow.
void lower_layers(Graph& graph);

// Merges the transposes that have only reshapes between them.
void merge_transposes(Graph& graph);

// Moves activations and quantizers from after a pixel shuffle to before it, where a layer can fuse
// them. The shuffle absorbs a transpose to channels first that follows it.
void hoist_over_pixel_shuffles(Graph& graph);

// Lets attention read q, k and v in place if they are slices of a wider tensor. Lets it compute in
// int16 if its result reaches only 8-bit quantizers.
void refine_attention(Graph& graph);

// Moves uint8 quantizers into the layer normalizations, softmaxes and attentions beside them.
void fuse_row_quantizers(Graph& graph);

// Replaces float32 sums, means and norms over adjacent axes with engine::Reduce. It runs after
// remove_transposes(), which can change their axes.
void lower_reductions(Graph& graph);

// Moves biases, residual sums, activations and quantizers into the layers before them.
void fuse_epilogues(Graph& graph);

// Reorders a convolution's output channels, so that the pixel shuffle after it copies whole pixels.
void reorder_for_pixel_shuffles(Graph& graph);

// Removes a Concat along channels, by letting the layers before it write straight into its output.
// Every input must come from a Conv or a Dense that has no other reader.
void fuse_concats(Graph& graph);

// Fuses the remaining elementwise operators into engine::FusedElementwise nodes.
void fuse_elementwise(Graph& graph);

// Turns each fused elementwise node that maps one uint8 to another into a lookup table. Other
// tools' quantized activations have that form.
void make_lookup_tables(Graph& graph);

// Turns each fused elementwise node that only scales, shifts, adds and clamps into engine::Affine,
// which reads the inputs of a Concat before it in place.
void fuse_affine(Graph& graph);

}  // namespace octavo

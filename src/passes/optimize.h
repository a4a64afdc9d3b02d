// Simplifying a graph into the forms on which the compiler and the quantizer rely.
#pragma once

#include "ir/graph.h"

namespace octavo {

// Optimizes a graph and its control-flow subgraphs. The results stay the same, apart from rounding,
// and so do the inputs, outputs and metadata. Quantized weights stay quantized. The graph still
// consists of ordinary operators, in these canonical forms wherever the rules of passes/rules.h
// apply (padding, for one, cannot join a Conv whose auto_pad is SAME):
//
// - Constants are folded; no-ops and repeated work are gone; a Reshape's new shape is a constant
//   wherever the symbolic dimensions allow.
// - A dense layer is MatMul(x, W[K,N]) and then Add(y, bias[N]). Other matrix products are MatMul,
//   and MatMul(s * A, B) of two activations and a scalar becomes Mul(MatMul(A, B), s).
// - Sum, Mean, Max and Min have become binary operators, Clip or Relu. A constant is the second
//   operand of a commutative operator, and has no leading axes of 1.
// - Batch normalisation and other constant scales and shifts are part of the layer beside them, or
//   else at most one Mul and one Add. Zero padding is part of the Conv after it.
// - Activation functions, normalisations and global average pools that exporters spell out are
//   single operators.
// - Transposes are as few as remove_transposes() can make them, and a shuffle of channels is one
//   Gather.
void optimize(Graph& graph);

}  // namespace octavo

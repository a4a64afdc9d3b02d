// The rewrite rules (ir/rewriter.h) that optimize() applies, listed by the file that defines them.
#pragma once

#include "ir/rewriter.h"

namespace octavo::passes {

// simplify.cpp: removes work that need not be done at run time.
ValueIds fold_constants(Rewriter& r, const Node& node);
ValueIds drop_no_op(Rewriter& r, const Node& node);
// Drops an Expand or ConstantOfShape whose reader broadcasts anyway, or else moves the expansion
// after the reader if that lets the reader fold to a constant.
ValueIds delay_expansion(Rewriter& r, const Node& node);
ValueIds inline_constant_if(Rewriter& r, const Node& node);
// Merges chains of reshapes and of transposes, makes shapes constant, and folds both into weights.
ValueIds simplify_view(Rewriter& r, const Node& node);

// merge_duplicates.cpp: common subexpression elimination. These rules remember the nodes that they
// have seen, so each serves for one sweep.
Rule duplicate_merger();
// Reuses an earlier value that holds the same symbolic shape, and folds an Equal on a shape.
Rule dimension_sharer();

// canonicalize.cpp: Sum, Mean, Max and Min become binary operators, and a constant becomes the
// second operand of a commutative one. Float clamps become one Clip or Relu. A mean over all
// spatial axes becomes a GlobalAveragePool.
ValueIds canonicalize_arithmetic(Rewriter& r, const Node& node);
ValueIds canonicalize_clip(Rewriter& r, const Node& node);
ValueIds recognize_global_pool(Rewriter& r, const Node& node);

// matrix_products.cpp: Gemm becomes MatMul, and so does an Einsum that is one matrix product. A
// scalar factor on an operand of a MatMul of two activations moves to its result.
ValueIds canonicalize_matrix_product(Rewriter& r, const Node& node);

// fold_affine.cpp: constant scales and shifts go into the layer before them, or else merge.
ValueIds fold_affine(Rewriter& r, const Node& node);

// fold_padding.cpp: zero padding goes into the convolution or pool after it.
ValueIds fold_padding(Rewriter& r, const Node& node);

// fold_into_conv.cpp: scales, shifts and channel orders go into the Conv after them.
ValueIds fold_into_conv(Rewriter& r, const Node& node);

// fold_channel_scales.cpp: where a depthwise Conv's input is quantized with a scale for each
// channel, it gets one scale. A Mul before it and the Conv's weights make up the difference.
ValueIds fold_channel_scales(Rewriter& r, const Node& node);

// recognize_activations.cpp: a spelt-out activation function becomes one operator.
ValueIds recognize_activation(Rewriter& r, const Node& node);

// recognize_normalizations.cpp: the same for softmax, and layer and RMS normalization.
ValueIds recognize_normalization(Rewriter& r, const Node& node);

// recognize_channel_gather.cpp: reshapes, transposes and slices that only permute or select
// channels, such as a channel shuffle, become one Gather, or one Slice if the channels are
// consecutive.
ValueIds recognize_channel_gather(Rewriter& r, const Node& node);

}  // namespace octavo::passes

// The image operators of TensorFlow and TFLite, in Octavo's dialect. They take and give channels
// last (N, spatial..., C): each wraps a channels-first operator in Transposes, which a later pass
// cancels. All of them check what they are given, and throw for what they cannot express.
#pragma once

#include <string>

#include "ir/builder.h"
#include "ops/nn/window.h"

namespace octavo::nhwc {

// Whether `op` is one of the usual operators that treat each element by itself.
bool works_on_elements(const Op& op);

// Transposes a tensor of this rank.
ValueId to_first(Builder& b, ValueId x, int64_t rank = 4);
ValueId to_last(Builder& b, ValueId x, int64_t rank = 4);

// Padding "SAME" or "VALID". The lists have one entry for each spatial axis, or none.
ops::Window window(bool same, Ints strides, Ints dilations = {}, Ints kernel = {});

// Transposes weights. Those behind a DequantizeLinear stay behind one, with its axis moved.
ValueId transpose_weights(Builder& b, ValueId weights, const Ints& perm);

// From [height, width, channels, multiplier] or [1, height, width, channels * multiplier], as
// `leading_one` says, to [channels * multiplier, 1, height, width]; likewise kept quantized.
ValueId depthwise_weights(Builder& b, ValueId weights, bool leading_one);

// `weights` are as Conv takes them, [out, in / groups, kernel...]. The number of groups follows
// from the channels of `x`; where those are unknown it is `groups`. `bias` may be no value.
ValueId conv(Builder& b, ValueId x, ValueId weights, ValueId bias, ops::Window window,
             int64_t groups = 1);

// `weights` are as ConvTranspose takes them, [in, out, kernel...]. `output_shape` is the whole
// shape of the result, and `window` that of the convolution which leads from there back to `x`.
ValueId conv_transpose(Builder& b, ValueId x, ValueId weights, ValueId bias, ValueId output_shape,
                       ops::Window window);

// `op` is a MaxPool, AveragePool or LpPool.
ValueId pool(Builder& b, ValueId x, Op op, int64_t rank = 4);

// x / (bias + alpha * (sum of squares over 2 * radius + 1 channels)) ^ beta
ValueId local_response(Builder& b, ValueId x, int64_t radius, float bias, float alpha, float beta);

// `mode` is "nearest", "linear" or "cubic"; `size` holds the new height and width.
ValueId resize(Builder& b, ValueId x, ValueId size, const std::string& mode, bool align_corners,
               bool half_pixel_centers);

ValueId depth_to_space(Builder& b, ValueId x, int64_t block);
ValueId space_to_depth(Builder& b, ValueId x, int64_t block);

// `block` must be constant; `paddings` and `crops` are [spatial axes, 2].
ValueId space_to_batch(Builder& b, ValueId x, ValueId block, ValueId paddings);

// Where `x` is an unpadded convolution of a space_to_batch(), perhaps with a bias or other work on
// single elements after it, the result is the dilated convolution that the three stand for.
ValueId batch_to_space(Builder& b, ValueId x, ValueId block, ValueId crops);

// Gives the layout "NHWC" to each port that is an image to one of the operators above, with only
// work on single elements in between.
void mark_layouts(Graph& graph);

}  // namespace octavo::nhwc

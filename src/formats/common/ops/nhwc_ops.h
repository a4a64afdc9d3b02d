// Builds the image operators of TensorFlow and TFLite from Octavo's. They take and return channels
// last (N, spatial..., C): most wrap a channels-first operator in Transposes, which a later pass
// cancels where it can. Operands are checked, and what cannot be expressed throws.
#pragma once

#include <string>

#include "ir/builder.h"
#include "ops/nn/window.h"
#include "ops/vision/resize.h"

namespace octavo::nhwc {

// Whether `op` is in a fixed list of common elementwise operators. It is false for rarer ones.
bool is_elementwise(const Op& op);

// These transpose a tensor of this rank to channels first, and to channels last.
ValueId to_first(Builder& b, ValueId x, int64_t rank = 4);
ValueId to_last(Builder& b, ValueId x, int64_t rank = 4);

// A window with padding "SAME" if `same`, or else "VALID". Each list is empty or has an entry per
// spatial axis.
ops::Window window(bool same, Ints strides, Ints dilations = {}, Ints kernel = {});

// Transposes weights. Quantized ones stay integers behind a DequantizeLinear, whose axis moves.
ValueId transpose_weights(Builder& b, ValueId weights, const Ints& perm);

// Rearranges [height, width, channels, multiplier], or with `leading_one` [1, height, width,
// channels * multiplier], to [channels * multiplier, 1, height, width]. Quantized weights stay
// integers.
ValueId depthwise_weights(Builder& b, ValueId weights, bool leading_one);

// `weights` are as Conv takes them, [out, in / groups, kernel...]. The number of groups follows
// from the channels of `x`; where those are unknown it is `groups`. `bias` is optional.
ValueId conv(Builder& b, ValueId x, ValueId weights, ValueId bias, ops::Window window,
             int64_t groups = 1);

// `weights` are as ConvTranspose takes them, [in, out, kernel...]. `output_shape` is the whole
// shape of the result, and `window` is that of the forward convolution from that shape to the shape
// of `x`.
ValueId conv_transpose(Builder& b, ValueId x, ValueId weights, ValueId bias, ValueId output_shape,
                       ops::Window window);

// `op` is a MaxPool, AveragePool or LpPool, and `rank` is that of `x`.
ValueId pool(Builder& b, ValueId x, Op op, int64_t rank = 4);

// x / (bias + alpha * (sum of squares over 2 * radius + 1 channels)) ^ beta
ValueId local_response(Builder& b, ValueId x, int64_t radius, float bias, float alpha, float beta);

// `mode` is "nearest", "linear" or "cubic"; `size` holds the new height and width. At most one flag
// may be set: align_corners aligns the corner pixels' centres, half_pixel_centers the edges.
ValueId resize(Builder& b, ValueId x, ValueId size, const std::string& mode, bool align_corners,
               bool half_pixel_centers);

ValueId depth_to_space(Builder& b, ValueId x, int64_t block);
ValueId space_to_depth(Builder& b, ValueId x, int64_t block);

// `block` must be constant; `paddings` and `crops` are [spatial axes, 2].
ValueId space_to_batch(Builder& b, ValueId x, ValueId block, ValueId paddings);

// TensorFlow writes a dilated convolution as space_to_batch(), an unpadded convolution, perhaps
// elementwise nodes, and batch_to_space(). Where `x` ends that pattern, this builds the dilated
// Conv; otherwise it rearranges the blocks.
ValueId batch_to_space(Builder& b, ValueId x, ValueId block, ValueId crops);

// How TensorFlow and TFLite pick pixels in nearest-neighbour resizing. They multiply an index by
// input / output in float32, while ONNX divides it by output / input, so ties may round apart.
struct NearestRule {
  bool align_corners = false;
  bool half_pixel_centers = false;
};

// Returns, for each output index of an axis, its unrounded position in the input as float32.
// `input` and `output` are the axis's sizes, as float32 scalars.
ValueId source_positions(Builder& b, ValueId input, ValueId output, NearestRule rule);

// Returns sizes[index] as a float32 scalar.
ValueId size_at(Builder& b, ValueId sizes, int64_t index);

// Whether `op`, on axes 2 and 3, is known to pick the pixels that `rule` does. `x` is [N, H, W, C],
// and `size` is int64 [2].
bool picks_same_pixels(const Builder& b, ValueId x, ValueId size, const ops::Resize& op,
                       NearestRule rule);

// Resizes by `rule` exactly: computes the indices in the graph, and gathers rows and then columns.
ValueId gather_nearest(Builder& b, ValueId x, ValueId size, NearestRule rule);

// Gives the layout "NHWC" to each graph input or output that a convolution, a pooling, Resize, LRN,
// DepthToSpace or SpaceToDepth reads or writes through to_first() or to_last() of rank 4, with only
// elementwise nodes, Pad, Concat or Softmax in between.
void mark_layouts(Graph& graph);

}  // namespace octavo::nhwc

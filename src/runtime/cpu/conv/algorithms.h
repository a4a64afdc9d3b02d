// The algorithms for an engine::Conv or an engine::Dense. linear.cpp chooses a depthwise one if it
// applies, then Winograd, and otherwise the GEMM. Each function packs the layer's weights.
#pragma once

#include "runtime/cpu/conv/geometry.h"
#include "runtime/cpu/prepare_context.h"

namespace octavo {

// Takes any layer, integer or float.
OpKernel prepare_gemm_conv(const PrepareContext& node, const ConvGeometry& geometry);

// These two take a convolution with several groups, each of one input and one output channel. The
// first is for integer layers, and the second for float layers.
OpKernel prepare_depthwise_conv(const PrepareContext& node, const ConvGeometry& geometry);
OpKernel prepare_float_depthwise_conv(const PrepareContext& node, const ConvGeometry& geometry);

// Takes an integer depthwise convolution. Returns nullopt unless the CPU is an x86 without VNNI,
// and the window and the channels are such that it is faster than prepare_depthwise_conv().
std::optional<OpKernel> prepare_indirect_depthwise_conv(const PrepareContext& node,
                                                        const ConvGeometry& geometry);

// Takes an ungrouped convolution, integer or float, that is 3x3 with stride and dilation 1 in
// height and width. A volume's window may have any depth. Returns nullopt for any other layer, or
// for so few channels or pixels that a GEMM is faster. An integer layer also gets nullopt unless
// uses_integer_winograd() holds, and its weights are int8 and small enough for exact results.
std::optional<OpKernel> prepare_winograd_conv(const PrepareContext& node,
                                              const ConvGeometry& geometry);

}  // namespace octavo

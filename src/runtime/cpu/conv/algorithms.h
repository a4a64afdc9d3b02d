// The algorithms for an engine::Conv or an engine::Dense, among which linear.cpp chooses.
#pragma once

#include "runtime/cpu/conv/geometry.h"
#include "runtime/cpu/prepare_context.h"

namespace octavo {

OpKernel prepare_gemm_conv(const PrepareContext& node, const ConvGeometry& geometry);
OpKernel prepare_depthwise_conv(const PrepareContext& node, const ConvGeometry& geometry);
OpKernel prepare_float_depthwise_conv(const PrepareContext& node, const ConvGeometry& geometry);

// Returns nullopt if a direct GEMM is faster, or if Winograd would not be exact for the weights.
std::optional<OpKernel> prepare_winograd_conv(const PrepareContext& node,
                                              const ConvGeometry& geometry);

}  // namespace octavo

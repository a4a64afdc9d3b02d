// The epilogue of a convolution or a dense layer: the elementwise work that is applied to each
// accumulator while it is still in the cache. It has these stages, each optional, in this order:
//
//   v = accumulator * scale                  for an integer layer; kDynamicScale reads the scale
//                                            from an input, in each run
//   v = v + bias                             kBias
//   v = dequantize(quantize(v))              kRequantizedResidual
//   v = v + residual                         kResidual or kRequantizedResidual
//   v = activation(v)                        kActivation
//   v = v * multipliers[channel]             kMultipliers
//   v = clamp(v, low, high)                  kClamp
//   y = quantize(v)                          kQuantize
//   store y in a slice of a wider tensor     kConcat
//
// The compiler fuses a node into a layer by appending a stage (compile/fuse_epilogues.cpp).
#pragma once

#include "kernels/kernels.h"
#include "runtime/engine_attributes.h"

namespace octavo::engine {

struct Epilogue {
  enum class Stage : uint8_t {
    kDynamicScale,
    kBias,
    kRequantizedResidual,
    kResidual,
    kActivation,
    kMultipliers,
    kClamp,
    kQuantize,
    kConcat,
  };

  // Whether the stage can be fused after those that this epilogue has. The stages run in the order
  // above, but kRequantizedResidual needs and absorbs a uint8 kQuantize, and kMultipliers turns an
  // earlier clamp into the activation. Otherwise the order must be kept, and a dynamic scale
  // excludes kActivation, kMultipliers and kQuantize.
  bool can_append(Stage stage) const;

  bool has_activation() const { return activation.function != kernels::Unary::kIdentity; }
  bool has_clamp() const;

  // These stages read inputs of the layer: see Linear::Input in runtime/engine_ops.h.
  bool has_dynamic_scale = false;
  bool has_bias = false;
  bool has_residual = false;
  bool has_multipliers = false;

  // For kRequantizedResidual. Other tools quantize a layer's result before they add the residual.
  // To give the same bytes, the epilogue clamps it to these real bounds and rounds it to a multiple
  // of this scale. A scale of 0 leaves the stage out.
  float intermediate_scale = 0;
  kernels::Bounds intermediate_bounds;
  Quantizer residual;
  kernels::Activation activation;
  kernels::Bounds clamp;
  Quantizer output;  // Float32 or uint8. Int32 stands for the accumulators themselves.
  // The number of channels of the concatenation, or 0, and the first that this layer writes.
  int64_t concat_channels = 0;
  int64_t concat_offset = 0;

  OCTAVO_FIELDS(has_dynamic_scale, has_bias, has_residual, has_multipliers, intermediate_scale,
                intermediate_bounds.low, intermediate_bounds.high, residual, activation.function,
                activation.alpha, activation.beta, clamp.low, clamp.high, output, concat_channels,
                concat_offset)
};

}  // namespace octavo::engine

// Runs an engine::Epilogue (runtime/epilogue.h) on tiles of a layer's accumulators: the scaling,
// residual, activation and quantization that turn them into outputs. It folds the constants once,
// into the microkernel's arguments. After int32 accumulators, it may approximate Swish and GELU.
#pragma once

#include "kernels/kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {

// The output is [pixels][channels].
class EpilogueKernel {
 public:
  // Each list has one value for each channel, or is empty.
  struct Factors {
    Floats scales;       // The real value of one unit of an int32 accumulator. Empty for float.
    Floats biases;       // Real values that are added after scaling.
    Floats multipliers;  // Applied after the activation, before quantizing.
  };

  EpilogueKernel(const kernels::Kernels& kernels, const engine::Epilogue& epilogue,
                 int64_t channels, Factors factors);

  // An epilogue that only scales the accumulators and converts them to the output's type.
  EpilogueKernel(const kernels::Kernels& kernels, const Quantizer& output, int64_t channels,
                 Floats scales);

  struct Tile {
    std::byte* accumulators;
    int64_t accumulator_stride;
    int64_t first_pixel;
    int64_t pixels;
    int64_t first_channel;
    int64_t channels;
  };

  // `output` and `residual` point at the whole tensors, and the tile may be overwritten. For a
  // float output, `scales` may replace Factors::scales; it must end in kMaxLanes floats of padding.
  void apply(const Tile& tile, std::byte* output, const std::byte* residual = nullptr,
             const float* scales = nullptr) const {
    kernels_.epilogue(args_for(tile, output, residual, scales));
  }
  // Returns the arguments that apply() would pass on. With them, a GEMM or depthwise microkernel
  // can requantize from its registers.
  kernels::EpilogueArgs args_for(const Tile& tile, std::byte* output, const std::byte* residual,
                                 const float* scales) const;

  // If the epilogue only clamps floats, a microkernel can do that and write the output itself.
  // direct_output() then returns where, and apply() is not called.
  struct DirectOutput {
    std::byte* first;
    int64_t stride;
    kernels::Bounds bounds;
  };
  std::optional<DirectOutput> direct_output(std::byte* output, int64_t pixel,
                                            int64_t channel) const;

 private:
  void divide_factors(float unit);
  void fold_output_scale(const engine::Epilogue& epilogue, int64_t channels);
  void fold_multipliers();
  void approximate_activation();

  const kernels::Kernels& kernels_;
  kernels::EpilogueArgs args_{};
  Factors factors_;
  Floats highs_;
  int64_t output_offset_;
  int64_t output_size_;
  int64_t residual_size_;
};

}  // namespace octavo

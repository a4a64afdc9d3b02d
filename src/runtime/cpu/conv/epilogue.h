#pragma once

#include "kernels/kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {

// The constant part of an epilogue, for an output of [pixels][channels].
class EpilogueKernel {
 public:
  // One value for each channel, or none.
  struct Factors {
    Floats sum_scales;   // The real value of one unit of an int32 sum. None for float sums.
    Floats biases;       // Real values to add after that.
    Floats multipliers;  // Of the activated values, before they become bytes.
  };

  EpilogueKernel(const kernels::Kernels& kernels, const engine::Epilogue& epilogue,
                 int64_t channels, Factors factors);

  // With nothing but a conversion.
  EpilogueKernel(const kernels::Kernels& kernels, const Quantizer& output, int64_t channels,
                 Floats sum_scales);

  struct Tile {
    std::byte* sums;
    int64_t sums_stride;
    int64_t first_pixel;
    int64_t pixels;
    int64_t first_channel;
    int64_t channels;
  };

  // `sum_scales`, with a vector to spare, replace the constant ones of a float output.
  void finish(const Tile& tile, std::byte* output, const std::byte* residual = nullptr,
              const float* sum_scales = nullptr) const;

  // Where a kernel may put float sums itself, if finishing is no more than clamping them.
  struct Shortcut {
    std::byte* first;
    int64_t stride;
    kernels::Bounds bounds;
  };
  std::optional<Shortcut> shortcut(std::byte* output, int64_t pixel, int64_t channel) const;

 private:
  void count_in_steps(float step);
  void aim_at_bytes(const engine::Epilogue& epilogue, int64_t channels);
  void quicken_activation();

  const kernels::Kernels& kernels_;
  kernels::EpilogueArgs args_{};
  Factors factors_;
  int64_t output_offset_;
  int64_t output_size_;
  int64_t residual_size_;
};

}  // namespace octavo

// The weights of a dense layer or a convolution, packed for the fastest exact kind of product.
#pragma once

#include "kernels/headroom.h"
#include "kernels/pack.h"
#include "runtime/cpu/conv/layer.h"

namespace octavo {

struct GemmWeights {
  BiasAndEpilogue ends;
  kernels::Dot dot;
  int64_t span = 1;
  int64_t taps_per_run;         // Neighbours along the width that are read as one.
  int64_t run_lanes;            // Of the input.
  kernels::PanelLayout layout;  // Of one group. Its depth counts the lanes of offsets too.
  std::shared_ptr<std::byte> panels;
  std::vector<kernels::Excess> excess;  // For each group and panel; empty if none has any.

  // Of an input element as the kernel reads it.
  int64_t element_bytes() const {
    return dot == kernels::Dot::kFloat ? 4 : dot == kernels::Dot::kWords ? 2 : 1;
  }
  std::string_view kernel_name() const;
};

GemmWeights pack_gemm_weights(const PrepareContext& binding, const LayerGeometry& geometry);

}  // namespace octavo

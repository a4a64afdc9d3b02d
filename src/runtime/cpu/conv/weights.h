// A layer's weights before they are packed.
#pragma once

#include "kernels/gemm/gemm_kernel.h"
#include "runtime/cpu/conv/geometry.h"
#include "runtime/cpu/prepare_context.h"

namespace octavo {

// The weights as [output][input][tap], by strides in elements; a tap is one position of the window.
// Integer weights have their zero points subtracted. They are int8 if they then fit, else int16.
struct LayerWeights {
  LayerWeights(const PrepareContext& node, const ConvGeometry& geometry);

  kernels::WeightMatrix matrix() const {
    const int64_t size = element_bytes(values.dtype());
    return {values.bytes(), input_stride * size, output_stride * size};
  }

  // Returns the layer as a direct product, whose rows are its output pixels.
  kernels::GemmProblem gemm_problem(const ConvGeometry& g) const;

  // Returns one element of integer `values`.
  int16_t integer(int64_t index) const {
    return values.dtype() == DType::kInt8
               ? int16_t{reinterpret_cast<const int8_t*>(values.bytes())[index]}
               : reinterpret_cast<const int16_t*>(values.bytes())[index];
  }

  // Returns the sum of each output's integer weights, modulo 2^32.
  std::vector<uint32_t> sums(int64_t outputs) const;

  // For a convolution's int8 weights: sums the positive weights of each output, and apart from them
  // the negative ones, and returns the greatest magnitude among those sums.
  int64_t max_one_sided_norm() const;

  Tensor values;
  int64_t output_stride;
  int64_t input_stride;
};

}  // namespace octavo

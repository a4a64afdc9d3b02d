// GPTQ (Frantar et al. 2022), which is Babai's nearest-plane rounding, with a ridge correction.
//
// X [n, in] holds a layer's im2col rows, and H = cov(X) + damping = L Lᵀ, with L lower triangular.
// If a row of W [out, in] is rounded with errors e, its output errs with variance |Lᵀe|²; the bias
// corrects the mean. The weights are rounded from last to first, each to minimize its own term:
//
//   (L[k][k] e[k] + the sum over j > k of L[j][k] e[j])²
//
// The ridge correction undoes the error in X that earlier quantized layers cause. Let c be the
// covariance of X with the output error that follows from it, and solve L z = c. The variance is
// then |Lᵀe - z|² plus a constant. So ridge regression only moves the target of term k from 0 to
// z[k], and the damping is its ridge.
#pragma once

#include <vector>

#include "quant/weights/headroom.h"
#include "quant/weights/im2col.h"
#include "quant/weights/linear_algebra.h"
#include "quant/weights/weights.h"

namespace octavo {

// Factorizes H once, from the training rows (im2col.h). H depends only on the layer's inputs, so
// one object can round the layer's weights several times, with different scales or headroom.
class Gptq {
 public:
  Gptq(const WeightedLayer& layer, const Im2colRows& im2col, const Algebra& algebra);

  // Returns the memory that H takes.
  static uint64_t bytes_for(const WeightedLayer& layer);

  using Targets = std::vector<Matrix>;

  // Returns the targets z: for each diagonal block of H, a matrix [in, out].
  Targets ridge_targets(const FloatWeights& floats) const;

  // Replaces `integers`, which were rounded to nearest, keeping their scales and the bounds of
  // `headroom`, which prevent int16 overflow. It applies the fraction `share` of the ridge
  // correction in `targets`, or none if that is empty.
  void round(const FloatWeights& floats, const Headroom& headroom, const Targets& targets,
             float share, QuantizedWeights& integers) const;

 private:
  // H is approximated as block diagonal. A block covers consecutive inputs of one Conv group.
  struct Block {
    int64_t group;
    int64_t first;  // Within a row of weights.
    int64_t size;
    Ints order;                       // The inputs by rising variance (GPTQ's "act-order").
    std::vector<uint8_t> transposed;  // Xᵀ [size, n], in that order.
    Matrix cholesky;                  // L
  };
  class Rounder;

  void factorize(Block& block, const Algebra& algebra) const;
  void for_each_block(FunctionRef<void(size_t index, const Algebra& algebra)> work) const;

  const Im2colRows& im2col_;
  const Algebra& algebra_;
  int64_t depth_;
  std::vector<Block> blocks_;
};

}  // namespace octavo

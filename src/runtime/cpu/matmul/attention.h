// What the float and the integer op kernels of engine::Attention share.
#pragma once

#include <array>

#include "kernels/gemm/gemm_kernel.h"
#include "runtime/cpu/matmul/matrices.h"
#include "runtime/cpu/strided_walk.h"
#include "runtime/engine_ops.h"

namespace octavo {

// The inputs and the output of an attention, as one matrix for each head.
class AttentionHeads {
 public:
  static constexpr size_t kOutput = engine::Attention::kInputCount;

  AttentionHeads(const PrepareContext& node, const engine::Attention& op);

  // `which` is an Attention::Input, or kOutput. An input that is left out broadcasts like a scalar.
  const Matrices& operator[](size_t which) const { return operands_[which]; }

  int64_t count() const { return element_count(heads_.shape); }
  int64_t queries() const { return operands_[kOutput].rows; }
  int64_t keys() const { return operands_[engine::Attention::kV].rows; }
  int64_t flops() const;

  // The byte offset of a row of one head.
  int64_t offset(size_t which, int64_t head, int64_t row = 0) const {
    return operands_[which].offset + heads_.offset(which, head, heads_.shape.size()) +
           row * operands_[which].row_stride;
  }

 private:
  std::array<Matrices, kOutput + 1> operands_;
  StridedWalk heads_;
};

// Multiplies up to kMaxStridedRows evenly spaced rows by all the panels of a packed matrix.
void multiply_all_panels(const kernels::GemmKernel& gemm, const std::byte* rows, int64_t row_stride,
                         int64_t count, const std::byte* packed, std::byte* accumulators,
                         int64_t accumulator_stride);

// Attention on int16. Returns nothing for shapes at which float is faster or int16 is too coarse,
// and if q broadcasts over the queries, or k, the bias or the mask over the keys.
std::optional<OpKernel> prepare_integer_attention(const PrepareContext& node,
                                                  const AttentionHeads& heads);

}  // namespace octavo

#include "quant/weights/gptq.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/vectorized.h"

namespace octavo {
namespace {

// The cost grows with the cube of a block's size, and beyond this size the error hardly falls.
constexpr int64_t kMaxBlockSize = 1152;

// The covariance of the inputs X with the output errors E Wᵀ can be had in two orders. Each of
// these returns it as a matrix [in, out], from Xᵀ [in, n], the input errors E [n, in] and Wᵀ [in,
// out].
struct RidgeOperands {
  Algebra::UInt8Matrix inputs;
  Algebra::UInt8Matrix errors;
  kernels::WeightMatrix weights;
  int64_t outputs;
};

// Xᵀ (E Wᵀ) takes two float products over all rows.
Matrix through_output_errors(const RidgeOperands& operands, const Algebra& algebra) {
  const auto& [inputs, errors, weights, outputs] = operands;
  Matrix output_errors = algebra.multiply(errors, weights, outputs);
  output_errors.centre_columns(Im2colRows::kInputErrorUnit / static_cast<float>(errors.rows));
  return algebra.multiply(inputs, output_errors.submatrix(), outputs);
}

// (Xᵀ E) Wᵀ takes one exact integer product over all rows, and a small float one.
Matrix through_input_errors(const RidgeOperands& operands, const Algebra& algebra) {
  constexpr int64_t kSlice = 512;  // Of the inner dimension, which bounds the memory for packing.
  const Algebra::UInt8Matrix& inputs = operands.inputs;
  const Algebra::UInt8Matrix& errors = operands.errors;
  const int64_t size = inputs.rows;
  Matrix covariance(size, size);
  std::vector<int32_t> error_totals(size);
  std::vector<int8_t> slice(kSlice * size);
  for (int64_t first = 0; first < errors.rows; first += kSlice) {
    const int64_t count = std::min(kSlice, errors.rows - first);
    vectorized([&, size] {
      int32_t* __restrict totals = error_totals.data();
      for (int64_t n = 0; n < count; ++n) {
        const uint8_t* from = errors.first + (first + n) * errors.stride;
        int8_t* __restrict to = &slice[n * size];
        for (int64_t k = 0; k < size; ++k) {
          to[k] = static_cast<int8_t>(from[k] - 128);
          totals[k] += from[k] - 128;
        }
      }
    });
    algebra.accumulate({kernels::Dot::kInt8,
                        size,
                        count,
                        size,
                        inputs.first + first,
                        inputs.stride,
                        {reinterpret_cast<const std::byte*>(slice.data()), size, 1},
                        covariance[0],
                        covariance.stride()});
  }
  const double share = 1.0 / static_cast<double>(errors.rows);
  algebra.pool().parallel_for(size, [&](int64_t i, int) {
    const uint8_t* series = inputs.first + i * inputs.stride;
    const double mean = share * std::accumulate(series, series + inputs.depth, 0);
    float* row = covariance[i];
    for (int64_t k = 0; k < size; ++k) {
      row[k] = static_cast<float>((std::bit_cast<int32_t>(row[k]) - mean * error_totals[k]) *
                                  share * Im2colRows::kInputErrorUnit);
    }
  });
  Matrix result(size, operands.outputs);
  kernels::WeightMatrix weights = operands.weights;
  for (int64_t first = 0; first < size; first += kSlice) {
    weights.first = operands.weights.first + first * weights.channel_stride;
    algebra.accumulate({kernels::Dot::kFloat, size, std::min(kSlice, size - first),
                        operands.outputs, covariance[0] + first, covariance.stride(), weights,
                        result[0], result.stride()});
  }
  return result;
}

}  // namespace

// Rounds the weights of one block in all rows of its group, a panel of columns at a time.
class Gptq::Rounder {
 public:
  Rounder(const Block& block, const FloatWeights& floats, const Headroom& headroom,
          QuantizedWeights& integers)
      : block_(block),
        headroom_(headroom),
        rows_(floats.layer.outputs),
        length_(floats.layer.depth()),
        exact_(floats.row(block.group * rows_).data()),
        scales_(&integers.scales[block.group * rows_]),
        integers_(&integers.matrix.values<int8_t>()[block.group * rows_ * length_]),
        errors_(rows_, block.size) {}

  void run(const Matrix* targets, float share, const Algebra& algebra) {
    const Matrix& cholesky = block_.cholesky;
    for (int64_t first = (block_.size - 1) / kAlgebraBlock * kAlgebraBlock; first >= 0;
         first -= kAlgebraBlock) {
      const int64_t end = std::min(first + kAlgebraBlock, block_.size);
      Matrix carried(rows_, end - first);
      for (int64_t k = first; targets != nullptr && k < end; ++k) {
        const float* wanted = (*targets)[k];
        for (int64_t row = 0; row < rows_; ++row)
          carried[row][k - first] = -share * wanted[row] / scales_[row];
      }
      algebra.accumulate({kernels::Dot::kFloat, rows_, block_.size - end, end - first,
                          errors_[0] + end, errors_.stride(), cholesky.submatrix(end, first),
                          carried[0], carried.stride()});
      constexpr int64_t kTaskRows = 16;
      algebra.pool().parallel_for(ceil_div(rows_, kTaskRows), [&](int64_t task, int) {
        const int64_t last = std::min((task + 1) * kTaskRows, rows_);
        vectorized([&] {
          for (int64_t k = end - 1; k >= first; --k) {
            for (int64_t row = task * kTaskRows; row < last; ++row)
              round_weight(row, k, cholesky[k] + first, k - first, carried[row]);
          }
        });
      });
    }
  }

 private:
  // Rounds weight k of a row. `cholesky` (row k of L) and `carried` (the sums over j > k) start at
  // the panel's first column, and weight k is at index `at` in them.
  void round_weight(int64_t row, int64_t k, const float* cholesky, int64_t at,
                    float* __restrict carried) {
    const int64_t place = block_.first + block_.order[k];
    const float exact = exact_[row * length_ + place] / scales_[row];
    const std::span integers(integers_ + row * length_, length_);
    integers[place] = headroom_.nearest(exact - carried[at] / cholesky[at], integers, place);
    const float error = errors_[row][k] = static_cast<float>(integers[place]) - exact;
    for (int64_t j = 0; j < at; ++j) carried[j] += error * cholesky[j];
  }

  const Block& block_;
  const Headroom& headroom_;
  int64_t rows_;
  int64_t length_;
  const float* exact_;
  const float* scales_;
  int8_t* integers_;
  Matrix errors_;  // e, in quantization steps and in the block's order.
};

uint64_t Gptq::bytes_for(const WeightedLayer& layer) {
  return sizeof(float) * layer.groups * layer.depth() * std::min(layer.depth(), kMaxBlockSize);
}

Gptq::Gptq(const WeightedLayer& layer, const Im2colRows& im2col, const Algebra& algebra)
    : im2col_(im2col), algebra_(algebra), depth_(layer.depth()) {
  const int64_t block_size = ceil_div(depth_, ceil_div(depth_, kMaxBlockSize));
  for (int64_t group = 0; group < layer.groups; ++group) {
    for (int64_t first = 0; first < depth_; first += block_size)
      blocks_.push_back({group, first, std::min(block_size, depth_ - first)});
  }
  for_each_block([&](size_t index, const Algebra& tools) { factorize(blocks_[index], tools); });
}

// The blocks of one group run in turn, since a headroom bound may straddle two of them.
void Gptq::for_each_block(FunctionRef<void(size_t, const Algebra&)> work) const {
  const int64_t groups = blocks_.back().group + 1;
  const size_t each = blocks_.size() / groups;
  algebra_.for_each(groups, [&](int64_t group, const Algebra& tools) {
    for (size_t i = 0; i < each; ++i) work(group * each + i, tools);
  });
}

// Computes L. The inputs that vary most come last in the order, and so are rounded first, while
// many weights are left to correct their errors.
void Gptq::factorize(Block& block, const Algebra& algebra) const {
  const int64_t count = im2col_.training;
  const int64_t length = round_up(count, Algebra::kSeriesAlignment);
  std::vector<uint8_t> transposed(block.size * length);
  Ints variances(block.size);
  algebra.pool().parallel_for(ceil_div(block.size, kAlgebraBlock), [&](int64_t task, int) {
    const int64_t first = task * kAlgebraBlock;
    const int64_t end = std::min(first + kAlgebraBlock, block.size);
    algebra.kernels().transpose(
        {1, im2col_.inputs.bytes() + im2col_.offset(block.group) + block.first + first, depth_,
         reinterpret_cast<std::byte*>(&transposed[first * length]), length, count, end - first});
    vectorized([&] {
      for (int64_t k = first; k < end; ++k) {
        const uint8_t* row = &transposed[k * length];
        const int64_t total = std::accumulate(row, row + length, 0U);
        variances[k] = count * std::inner_product(row, row + length, row, 0U) - total * total;
      }
    });
  });
  block.order = iota(block.size);
  std::ranges::stable_sort(block.order, {}, [&](int64_t k) { return variances[k]; });
  block.transposed.reserve(transposed.size());
  for (const int64_t k : block.order) {
    block.transposed.insert(block.transposed.end(), transposed.begin() + k * length,
                            transposed.begin() + (k + 1) * length);
  }
  Matrix& covariance = block.cholesky = algebra.covariance(block.transposed, count);

  // Few rows for many inputs show correlations that are only chance, and an input that hardly
  // varied here may vary on other data. Damping keeps errors from being piled onto either. 1/12 is
  // the variance of rounding.
  double mean_variance = 0;
  for (int64_t k = 0; k < block.size; ++k)
    mean_variance += covariance[k][k] / static_cast<double>(block.size);
  const double inputs_per_row = static_cast<double>(block.size) / static_cast<double>(count);
  for (int64_t k = 0; k < block.size; ++k) {
    covariance[k][k] +=
        static_cast<float>(inputs_per_row * (covariance[k][k] / 4 + mean_variance / 20) + 1.0 / 12);
  }
  algebra.factorize(covariance);
}

// Each block corrects only the error of its own inputs.
Gptq::Targets Gptq::ridge_targets(const FloatWeights& floats) const {
  const int64_t rows = floats.layer.outputs;
  const int64_t count = im2col_.training;
  Targets targets(blocks_.size());
  for_each_block([&](size_t index, const Algebra& algebra) {
    const Block& block = blocks_[index];
    const RidgeOperands operands{
        {block.transposed.data(), block.size, count, round_up(count, Algebra::kSeriesAlignment)},
        {&im2col_.input_errors.values<uint8_t>()[im2col_.offset(block.group) + block.first], count,
         block.size, depth_},
        by_columns(&floats.row(block.group * rows)[block.first], depth_),
        rows};
    // An integer multiplication counts as half of a float one, on every CPU.
    const bool is_wide = block.size * (count / 2 + rows) < 2 * count * rows;
    targets[index] = is_wide ? through_input_errors(operands, algebra)
                             : through_output_errors(operands, algebra);
    algebra.solve(block.cholesky, targets[index]);
  });
  return targets;
}

void Gptq::round(const FloatWeights& floats, const Headroom& headroom, const Targets& targets,
                 float share, QuantizedWeights& integers) const {
  for_each_block([&](size_t index, const Algebra& algebra) {
    Rounder(blocks_[index], floats, headroom, integers)
        .run(targets.empty() ? nullptr : &targets[index], share, algebra);
  });
}

}  // namespace octavo

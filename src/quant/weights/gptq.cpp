// With errors e in a row of weights and inputs of covariance L L^T, the output errs with variance
// |L^T e|^2; the bias takes care of its mean. L is lower triangular, so term k of that sum,
//
//   (L[k][k] e[k] + the sum over j > k of L[j][k] e[j])^2,
//
// is settled by choosing e[k] once the later errors are known. This is Babai's nearest-plane
// rounding, which the literature on quantization knows as GPTQ.
//
// If the inputs have drifted from the float network's, and c is their covariance with the output's
// drift, the variance is |L^T e - z|^2 plus a constant, where L z = c. So the least-squares refit
// only moves each term's target, and the damping of the covariance is its ridge.

#include "quant/weights/gptq.h"

#include <algorithm>
#include <numeric>

namespace octavo {
namespace {

using kernels::kLaneBytes;

// The cost grows with the cube of the number of weights that are fitted together, and beyond
// this many the error hardly falls.
constexpr int64_t kMaxTogether = 1152;

}  // namespace

// Rounds one section of all rows of its group.
class Gptq::Rounder {
 public:
  Rounder(const Section& section, const FloatWeights& floats, const Headroom& headroom,
          QuantizedWeights& integers)
      : section_(section),
        headroom_(headroom),
        rows_(floats.layer.outputs),
        length_(floats.layer.depth()),
        exact_(floats.row(section.group * rows_).data()),
        scales_(&integers.scales[section.group * rows_]),
        integers_(&integers.matrix.values<int8_t>()[section.group * rows_ * length_]),
        errors_(rows_, section.size) {}

  void run(const Matrix* targets, float share, const Algebra& algebra) {
    const Matrix& factor = section_.factor;
    for (int64_t first = (section_.size - 1) / kAlgebraBlock * kAlgebraBlock; first >= 0;
         first -= kAlgebraBlock) {
      const int64_t end = std::min(first + kAlgebraBlock, section_.size);
      Matrix carried(rows_, end - first);
      for (int64_t k = first; targets != nullptr && k < end; ++k) {
        for (int64_t row = 0; row < rows_; ++row)
          carried[row][k - first] = -share * (*targets)[k][row] / scales_[row];
      }
      algebra.accumulate({kernels::Dot::kFloat, rows_, section_.size - end, end - first,
                          errors_[0] + end, errors_.stride(), factor.lanes(end, first), carried[0],
                          carried.stride()});
      constexpr int64_t kTaskRows = 16;
      algebra.pool().parallel_for(ceil_div(rows_, kTaskRows), [&](int64_t task, int) {
        const int64_t last = std::min((task + 1) * kTaskRows, rows_);
        for (int64_t k = end - 1; k >= first; --k) {
          for (int64_t row = task * kTaskRows; row < last; ++row)
            settle(row, k, factor[k] + first, k - first, carried[row]);
        }
      });
    }
  }

 private:
  // Rounds one weight. `factor` and `carried` start at the block's first column, `at` before its
  // own.
  void settle(int64_t row, int64_t k, const float* factor, int64_t at, float* __restrict carried) {
    const int64_t place = section_.first + section_.order[k];
    const float exact = exact_[row * length_ + place] / scales_[row];
    const std::span integers(integers_ + row * length_, length_);
    integers[place] = headroom_.nearest(exact - carried[at] / factor[at], integers, place);
    const float error = errors_[row][k] = static_cast<float>(integers[place]) - exact;
    for (int64_t j = 0; j < at; ++j) carried[j] += error * factor[j];
  }

  const Section& section_;
  const Headroom& headroom_;
  int64_t rows_;
  int64_t length_;
  const float* exact_;
  const float* scales_;
  int8_t* integers_;
  Matrix errors_;  // In steps, and in the section's order.
};

uint64_t Gptq::bytes_for(const WeightedLayer& layer) {
  return sizeof(float) * layer.groups * layer.depth() * std::min(layer.depth(), kMaxTogether);
}

Gptq::Gptq(const WeightedLayer& layer, const Im2colRows& patches, const Algebra& algebra)
    : patches_(patches), algebra_(algebra), depth_(layer.depth()) {
  const int64_t piece = ceil_div(depth_, ceil_div(depth_, kMaxTogether));
  for (int64_t group = 0; group < layer.groups; ++group) {
    for (int64_t first = 0; first < depth_; first += piece)
      sections_.push_back({group, first, std::min(piece, depth_ - first)});
  }
  for_each_section([&](size_t index, const Algebra& tools) { measure(sections_[index], tools); });
}

// The sections of one group take turns, since a bound on headroom may straddle two.
void Gptq::for_each_section(FunctionRef<void(size_t, const Algebra&)> work) const {
  const int64_t groups = sections_.back().group + 1;
  const size_t each = sections_.size() / groups;
  algebra_.for_each(groups, [&](int64_t group, const Algebra& tools) {
    for (size_t i = 0; i < each; ++i) work(group * each + i, tools);
  });
}

// The inputs that vary most come last in the order, and so are rounded first, while there are still
// many to make up for them.
void Gptq::measure(Section& section, const Algebra& algebra) const {
  const int64_t count = patches_.fitting;
  const int64_t length = round_up(count, kLaneBytes);
  std::vector<uint8_t> series(section.size * length);
  algebra.kernels().transpose({1, patches_.inputs.bytes() + section.group * depth_ + section.first,
                               patches_.width(), reinterpret_cast<std::byte*>(series.data()),
                               length, count, section.size});
  Ints spreads;
  for (auto row = series.begin(); row != series.end(); row += length) {
    const int64_t total = std::accumulate(row, row + length, 0U);
    spreads.push_back(count * std::inner_product(row, row + length, row, 0U) - total * total);
  }
  section.order = iota(section.size);
  std::ranges::stable_sort(section.order, {}, [&](int64_t k) { return spreads[k]; });
  section.series.reserve(series.size());
  for (const int64_t k : section.order) {
    section.series.insert(section.series.end(), series.begin() + k * length,
                          series.begin() + (k + 1) * length);
  }
  Matrix& covariance = section.factor = algebra.covariance(section.series, count);

  // Few patches for many inputs show correlations that are only chance, and an input that hardly
  // varied here may do so on other data. Damping keeps errors from being piled onto either. A
  // twelfth is the variance of rounding.
  double mean_variance = 0;
  for (int64_t k = 0; k < section.size; ++k)
    mean_variance += covariance[k][k] / static_cast<double>(section.size);
  const double doubt = static_cast<double>(section.size) / static_cast<double>(count);
  for (int64_t k = 0; k < section.size; ++k) {
    covariance[k][k] +=
        static_cast<float>(doubt * (covariance[k][k] / 4 + mean_variance / 20) + 1.0 / 12);
  }
  algebra.factorize(covariance);
}

// Each section answers for the drift of its own inputs.
Gptq::Refit Gptq::refit(const FloatWeights& floats) const {
  const int64_t rows = floats.layer.outputs;
  const int64_t count = patches_.fitting;
  Refit targets(sections_.size());
  for_each_section([&](size_t index, const Algebra& algebra) {
    const Section& section = sections_[index];
    Matrix drift = algebra.multiply(
        {&patches_.drift.values<uint8_t>()[section.group * depth_ + section.first], count,
         section.size, patches_.width()},
        by_columns(&floats.row(section.group * rows)[section.first], depth_), rows);
    drift.centre_columns(Im2colRows::kDriftUnit / static_cast<float>(count));
    targets[index] =
        algebra.multiply({section.series.data(), section.size, count, round_up(count, kLaneBytes)},
                         drift.lanes(), rows);
    algebra.solve(section.factor, targets[index]);
  });
  return targets;
}

void Gptq::round(const FloatWeights& floats, const Headroom& headroom, const Refit& refit,
                 float share, QuantizedWeights& integers) const {
  for_each_section([&](size_t index, const Algebra& algebra) {
    Rounder(sections_[index], floats, headroom, integers)
        .run(refit.empty() ? nullptr : &refit[index], share, algebra);
  });
}

}  // namespace octavo

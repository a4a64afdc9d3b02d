#include "kernels/gemm/gemm_kernel.h"

#include <cstring>
#include <type_traits>

namespace octavo::kernels {
namespace {

// Writes [K group][column][kr]. Row channel * taps + tap of `rows` has the weights of all columns.
// `kr` is a std::integral_constant in the usual case, so that the inner loop vectorizes.
template <class From, class To>
void interleave(const GemmKernel& gemm, const GemmProblem& problem, const WeightMatrix& rows,
                int64_t width, auto kr, To* __restrict to) {
  static constexpr std::array<From, 64> kZeros{};
  const int64_t panel_stride = round_up(width, gemm.column_multiple) * kr;
  std::array<const From*, 64> from;
  for (int64_t first_tap = 0; first_tap < problem.taps; first_tap += gemm.segment_taps) {
    int64_t tap = first_tap;
    int64_t channel = 0;
    for (int64_t group = 0; group < gemm.segment_groups(); ++group, to += panel_stride) {
      for (int64_t i = 0; i < kr; ++i) {
        const int64_t offset = (channel * problem.taps + tap) * rows.channel_stride;
        const bool padding = tap >= first_tap + gemm.segment_taps;
        from[i] = padding ? kZeros.data() : reinterpret_cast<const From*>(rows.first + offset);
        if (++channel < problem.channels) continue;
        channel = 0;
        ++tap;
      }
      for (int64_t c = 0; c < width; ++c) {
        for (int64_t i = 0; i < kr; ++i) to[c * kr + i] = from[i][c];
      }
    }
  }
}

template <class From, class To>
void interleave(const GemmKernel& gemm, const GemmProblem& problem, const WeightMatrix& rows,
                int64_t width, std::byte* to) {
  using UsualKr = std::integral_constant<int64_t, kLaneBytes / sizeof(To)>;
  auto* panel = reinterpret_cast<To*>(to);
  gemm.kr == UsualKr() ? interleave<From>(gemm, problem, rows, width, UsualKr(), panel)
                       : interleave<From>(gemm, problem, rows, width, gemm.kr, panel);
}

}  // namespace

GemmKernel::GemmKernel(const CpuInfo& cpu, const GemmProblem& problem, const GemmTraits& traits)
    : GemmTraits(traits),
      kernels_(cpu.kernels),
      problem_(problem),
      segment_groups_(ceil_div(segment_taps * problem.channels, kr)),
      padded_columns_(round_up(problem.columns, column_multiple)),
      column_bytes_(segments() * column_bytes(segment_groups_)) {}

double GemmKernel::total_cost() const {
  constexpr double kByteCost = 1.15;  // From the L3 cache, as measured on AMD's Zen 5.
  if (problem_.rows == 0) return cost();
  return cost() + kByteCost * (static_cast<double>(column_bytes_) + side_bytes_) /
                      static_cast<double>(problem_.rows * problem_.taps *
                                          std::max<int64_t>(problem_.channels, 1));
}

void GemmKernel::pack_panel(const WeightMatrix& weights, int64_t width, std::byte* to) const {
  const int64_t size = bytes_of(problem_.weight_type);
  const int64_t group_bytes = kr * bytes_of(weight_type);
  const int64_t stride = round_up(width, column_multiple) * group_bytes;
  if (width * group_bytes < stride) std::memset(to, 0, segments() * segment_groups_ * stride);
  WeightMatrix rows = weights;
  std::unique_ptr<std::byte[]> transposed;
  if (weights.column_stride != size) {
    // If each K group is already in one piece, one transposition of whole groups is the packing.
    if (problem_.taps == 1 && problem_.channels % kr == 0 && kr * size == group_bytes &&
        group_bytes == sizeof(uint32_t)) {
      return kernels_.transpose(
          {group_bytes, weights.first, weights.column_stride, to, stride, width, segment_groups_});
    }
    const int64_t k = problem_.channels * problem_.taps;
    transposed = std::make_unique_for_overwrite<std::byte[]>(k * width * size);
    rows = {transposed.get(), width * size, size};
    kernels_.transpose(
        {size, weights.first, weights.column_stride, transposed.get(), width * size, width, k});
  }
  if (size == 4) return interleave<float, float>(*this, problem_, rows, width, to);
  if (size == 2) return interleave<int16_t, int16_t>(*this, problem_, rows, width, to);
  weight_type == Element::kInt16 ? interleave<int8_t, int16_t>(*this, problem_, rows, width, to)
                                 : interleave<int8_t, int8_t>(*this, problem_, rows, width, to);
}

void GemmKernel::pack(const WeightMatrix& weights, std::byte* to) const {
  for (int64_t group = 0; group < problem_.groups; ++group) {
    for (int64_t panel = 0; panel < panels(); ++panel) {
      pack_panel(weights.from_column(group * problem_.columns + panel * nr), columns(panel),
                 to + panel_offset(panel, group));
    }
  }
}

void run_strided(const GemmKernel& gemm, const StridedBlock& block) {
  std::array<const std::byte*, kMaxStridedRows> rows;
  for (int64_t r = 0; r < block.rows; ++r) rows[r] = block.first_row + r * block.row_stride;
  const KSegment segment{0, gemm.segment_groups()};
  gemm.run({rows.data(), block.rows, &segment, 1, block.panel, block.columns,
            block.accumulate ? block.accumulators : kZeroBias.data(),
            block.accumulate ? block.accumulator_stride : 0, block.accumulators,
            block.accumulator_stride});
}

}  // namespace octavo::kernels

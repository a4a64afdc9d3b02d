// ReduceMax, ReduceMin, ArgMax and ArgMin of floats, over adjacent axes. As in the reference
// interpreter, NaN propagates through a reduction, and counts as the largest value for an index.

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ops/operands.h"
#include "ops/tensor/reduce.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

constexpr int64_t kBlockColumns = 512;

// The input as [outer][length][inner], with the reduced axes in the middle.
struct Lines {
  Lines(const Shape& x, int64_t first_axis, int64_t end_axis)
      : outer(element_count(x, 0, first_axis)),
        length(element_count(x, first_axis, end_axis)),
        inner(element_count(x, end_axis, std::ssize(x))) {}

  // Calls body(x, output, columns, scratch) for blocks of adjacent lines. It passes the first
  // input element, the index of the first result, and the number of lines.
  template <class Body>
  void for_blocks(const KernelContext& context, const Body& body) const {
    const int64_t blocks = ceil_div(inner, kBlockColumns);
    context.for_ranges(outer * blocks, length * std::min(inner, kBlockColumns) * kFloatBytes,
                       [&](int64_t begin, int64_t end, std::byte* scratch) {
                         for (int64_t task = begin; task < end; ++task) {
                           const int64_t row = task / blocks;
                           const int64_t column = task % blocks * kBlockColumns;
                           body(context.input<float>(0) + row * length * inner + column,
                                row * inner + column, std::min(kBlockColumns, inner - column),
                                scratch);
                         }
                       });
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

template <bool kMax>
OpKernel extreme_values(const kernels::Kernels& kernels, const Lines& lines) {
  const auto run = [=, &kernels](const KernelContext& context) {
    lines.for_blocks(context, [&](const float* x, int64_t output, int64_t columns, std::byte*) {
      float* __restrict y = context.output<float>() + output;
      if (lines.inner == 1) {
        const kernels::Extremes extremes = kernels.extremes(x, lines.length);
        *y = kMax ? extremes.high : extremes.low;
        if (extremes.finite) return;
      }
      std::copy_n(x, columns, y);
      for (int64_t i = 1; i < lines.length; ++i) {
        x += lines.inner;
        for (int64_t c = 0; c < columns; ++c) {
          const float other = kMax ? std::max(y[c], x[c]) : std::min(y[c], x[c]);
          y[c] = std::isnan(x[c]) ? x[c] : other;
        }
      }
    });
  };
  return {run, "extreme", lines.outer * lines.length * lines.inner};
}

bool below(float a, float b) { return !std::isnan(a) && !(a >= b); }

template <bool kMax>
OpKernel extreme_indices(const Lines& lines) {
  const auto run = [=](const KernelContext& context) {
    lines.for_blocks(context,
                     [&](const float* x, int64_t output, int64_t columns, std::byte* scratch) {
                       auto* best = reinterpret_cast<float*>(scratch);
                       int64_t* y = context.output<int64_t>() + output;
                       std::copy_n(x, columns, best);
                       std::fill_n(y, columns, 0);
                       for (int64_t i = 1; i < lines.length; ++i) {
                         x += lines.inner;
                         for (int64_t c = 0; c < columns; ++c) {
                           if (!(kMax ? below(best[c], x[c]) : below(x[c], best[c]))) continue;
                           best[c] = x[c];
                           y[c] = i;
                         }
                       }
                     });
  };
  return {run, "extreme", lines.outer * lines.length * lines.inner, kBlockColumns * kFloatBytes};
}

bool has_floats(const PrepareContext& node) {
  return node.dtype(0) == DType::kFloat32 && element_count(node.shape(0)) > 0;
}

}  // namespace

std::optional<OpKernel> prepare_min_max(const PrepareContext& node) {
  if (!has_floats(node) || !node.constant_from(1)) return std::nullopt;
  const auto* largest = node.op.as<ops::ReduceMax>();
  const Shape x = node.shape(0);
  Ints axes = ops::normalize_axes(to_ints(node.constant(1)), std::ssize(x));
  const ops::Reduction& reduction =
      largest ? largest->reduction : node.op.as<ops::ReduceMin>()->reduction;
  if (axes.empty() && !reduction.noop_with_empty_axes) axes = iota(std::ssize(x));
  if (axes.empty()) return std::nullopt;
  const auto [first, last] = std::ranges::minmax(axes);
  if (last - first + 1 != std::ssize(axes)) return std::nullopt;
  return (largest ? extreme_values<true> : extreme_values<false>)(node.cpu.kernels,
                                                                  Lines(x, first, last + 1));
}

std::optional<OpKernel> prepare_arg_min_max(const PrepareContext& node) {
  const auto* largest = node.op.as<ops::ArgMax>();
  const auto* smallest = node.op.as<ops::ArgMin>();
  if (!has_floats(node) || (largest ? largest->select_last_index : smallest->select_last_index))
    return std::nullopt;
  const Shape x = node.shape(0);
  const int64_t axis = normalize_axis(largest ? largest->axis : smallest->axis, std::ssize(x));
  return (largest ? extreme_indices<true> : extreme_indices<false>)(Lines(x, axis, axis + 1));
}

}  // namespace octavo

// The largest or the smallest float along adjacent axes, or its index. As in the reference, NaN
// passes through a reduction, and is the largest value for an index.

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ops/operands.h"
#include "ops/tensor/reduce.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

using kernels::kLaneBytes;

constexpr int64_t kBlockColumns = 512;

// The input as [outer][length][inner], with the reduced axes in the middle.
struct Lines {
  Lines(const Shape& x, int64_t first_axis, int64_t end_axis)
      : outer(element_count(x, 0, first_axis)),
        length(element_count(x, first_axis, end_axis)),
        inner(element_count(x, end_axis, std::ssize(x))) {}

  // Calls body(x, output, columns, scratch) for blocks of adjacent lines: with the first element,
  // the index of the first result, and how many there are.
  template <class Body>
  void for_blocks(const KernelContext& frame, const Body& body) const {
    const int64_t blocks = ceil_div(inner, kBlockColumns);
    frame.for_ranges(outer * blocks, length * std::min(inner, kBlockColumns) * kLaneBytes,
                     [&](int64_t begin, int64_t end, std::byte* scratch) {
                       for (int64_t task = begin; task < end; ++task) {
                         const int64_t row = task / blocks;
                         const int64_t column = task % blocks * kBlockColumns;
                         body(frame.input<float>(0) + row * length * inner + column,
                              row * inner + column, std::min(kBlockColumns, inner - column),
                              scratch);
                       }
                     });
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

template <bool kLargest>
OpKernel extreme_values(const kernels::Kernels& kernels, const Lines& lines) {
  const auto run = [=, &kernels](const KernelContext& frame) {
    lines.for_blocks(frame, [&](const float* x, int64_t output, int64_t columns, std::byte*) {
      float* __restrict y = frame.output<float>() + output;
      if (lines.inner == 1) {
        const kernels::Extremes extremes = kernels.extremes(x, lines.length);
        *y = kLargest ? extremes.high : extremes.low;
        if (extremes.finite) return;
      }
      std::copy_n(x, columns, y);
      for (int64_t i = 1; i < lines.length; ++i) {
        x += lines.inner;
        for (int64_t c = 0; c < columns; ++c) {
          const float other = kLargest ? std::max(y[c], x[c]) : std::min(y[c], x[c]);
          y[c] = std::isnan(x[c]) ? x[c] : other;
        }
      }
    });
  };
  return {run, "extreme", lines.outer * lines.length * lines.inner};
}

bool below(float a, float b) { return !std::isnan(a) && !(a >= b); }

template <bool kLargest>
OpKernel extreme_indices(const Lines& lines) {
  const auto run = [=](const KernelContext& frame) {
    lines.for_blocks(frame,
                     [&](const float* x, int64_t output, int64_t columns, std::byte* scratch) {
                       auto* records = reinterpret_cast<float*>(scratch);
                       int64_t* y = frame.output<int64_t>() + output;
                       std::copy_n(x, columns, records);
                       std::fill_n(y, columns, 0);
                       for (int64_t i = 1; i < lines.length; ++i) {
                         x += lines.inner;
                         for (int64_t c = 0; c < columns; ++c) {
                           if (!(kLargest ? below(records[c], x[c]) : below(x[c], records[c])))
                             continue;
                           records[c] = x[c];
                           y[c] = i;
                         }
                       }
                     });
  };
  return {run, "extreme", lines.outer * lines.length * lines.inner, kBlockColumns * kLaneBytes};
}

bool has_floats(const PrepareContext& binding) {
  return binding.dtype(0) == DType::kFloat32 && element_count(binding.shape(0)) > 0;
}

}  // namespace

std::optional<OpKernel> prepare_extreme_value(const PrepareContext& binding) {
  if (!has_floats(binding) || !binding.constant_from(1)) return std::nullopt;
  const auto* largest = binding.op.as<ops::ReduceMax>();
  const Shape x = binding.shape(0);
  Ints axes = ops::normalize_axes(to_ints(binding.constant(1)), std::ssize(x));
  const ops::Reduction& reduction =
      largest ? largest->reduction : binding.op.as<ops::ReduceMin>()->reduction;
  if (axes.empty() && !reduction.noop_with_empty_axes) axes = iota(std::ssize(x));
  if (axes.empty()) return std::nullopt;
  const auto [first, last] = std::ranges::minmax(axes);
  if (last - first + 1 != std::ssize(axes)) return std::nullopt;
  return (largest ? extreme_values<true> : extreme_values<false>)(binding.kernels,
                                                                  Lines(x, first, last + 1));
}

std::optional<OpKernel> prepare_extreme_index(const PrepareContext& binding) {
  const auto* largest = binding.op.as<ops::ArgMax>();
  const auto* smallest = binding.op.as<ops::ArgMin>();
  if (!has_floats(binding) || (largest ? largest->select_last_index : smallest->select_last_index))
    return std::nullopt;
  const Shape x = binding.shape(0);
  const int64_t axis = normalize_axis(largest ? largest->axis : smallest->axis, std::ssize(x));
  return (largest ? extreme_indices<true> : extreme_indices<false>)(Lines(x, axis, axis + 1));
}

}  // namespace octavo

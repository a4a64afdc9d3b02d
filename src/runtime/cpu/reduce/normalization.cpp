// Softmax, LogSoftmax, and layer, RMS, group and instance normalization of floats, row by row.

#include "ops/nn/normalization.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

using kernels::Binary;

bool all_float(const PrepareContext& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.has(i) && node.dtype(i) != DType::kFloat32) return false;
  }
  return node.outputs.size() == 1;
}

// A function of one row. y may be x.
using RowFunction = void (*)(const kernels::Kernels&, const float* x, float* y, int64_t length);

void softmax_row(const kernels::Kernels& kernels, const float* x, float* y, int64_t length) {
  kernels.softmax({x, y, length, 1});
}

void log_softmax_row(const kernels::Kernels& kernels, const float* x, float* y, int64_t length) {
  const kernels::Extremes extremes = kernels.extremes(x, length);
  const float peak = extremes.finite ? extremes.high : *std::max_element(x, x + length);
  kernels.binary({Binary::kSub, x, false, &peak, true, y, length});
  std::array<float, 256> powers;
  // The peak's own 1 is left out of the sum, where it would swallow the rest if they are tiny.
  const int64_t top = std::find(y, y + length, 0.0F) - y;
  double rest = 0;
  for (int64_t done = 0; done < length; done += std::ssize(powers)) {
    const int64_t count = std::min<int64_t>(std::ssize(powers), length - done);
    kernels.unary({kernels::Unary::kExp}, y + done, powers.data(), count);
    if (top >= done && top < done + count) powers[top - done] = 0;
    rest += kernels.sum(powers.data(), count);
  }
  const auto logarithm = static_cast<float>(std::log1p(rest));
  kernels.binary({Binary::kSub, y, false, &logarithm, true, y, length});
}

// Handles an axis that is not the last, by transposing blocks of columns into rows and back.
OpKernel softmax_across(const kernels::Kernels& kernels, RowFunction function, int64_t outer,
                        int64_t length, int64_t inner) {
  constexpr int64_t kColumns = 64;
  const int64_t blocks = ceil_div(inner, kColumns);
  const auto run = [=, &kernels](const KernelContext& context) {
    context.for_each(outer * blocks, [&](int64_t task, std::byte* scratch) {
      const int64_t first = task % blocks * kColumns;
      const int64_t columns = std::min(kColumns, inner - first);
      const int64_t offset = (task / blocks * length * inner + first) * kFloatBytes;
      kernels.transpose({kFloatBytes, context.input(0) + offset, inner * kFloatBytes, scratch,
                         length * kFloatBytes, length, columns});
      for (int64_t c = 0; c < columns; ++c) {
        float* row = reinterpret_cast<float*>(scratch) + c * length;
        function(kernels, row, row, length);
      }
      kernels.transpose({kFloatBytes, scratch, length * kFloatBytes, context.output() + offset,
                         inner * kFloatBytes, columns, length});
    });
  };
  return {run, "softmax", 3 * outer * length * inner, kColumns * length * kFloatBytes, 0, {0}};
}

}  // namespace

std::optional<OpKernel> prepare_softmax(const PrepareContext& node) {
  if (!all_float(node)) return std::nullopt;
  const Shape x = node.shape(0);
  const auto* plain = node.op.as<ops::Softmax>();
  const RowFunction function = plain ? softmax_row : log_softmax_row;
  const int64_t axis =
      normalize_axis(plain ? plain->axis : node.op.as<ops::LogSoftmax>()->axis, std::ssize(x));
  const int64_t rows = element_count(x, 0, axis);
  const int64_t length = x[axis];
  const int64_t inner = element_count(x, axis + 1, std::ssize(x));
  if (inner > 1) return softmax_across(node.cpu.kernels, function, rows, length, inner);
  const auto run = [=, &kernels = node.cpu.kernels](const KernelContext& context) {
    context.for_ranges(rows, length * kFloatBytes, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t at = begin * length; at < end * length; at += length) {
        function(kernels, context.input<float>(0) + at, context.output<float>() + at, length);
      }
    });
  };
  return OpKernel{run, "softmax", 3 * rows * length, 0, 0, {0}};
}

std::optional<OpKernel> prepare_layer_normalization(const PrepareContext& node) {
  if (!all_float(node)) return std::nullopt;
  const auto* layer = node.op.as<ops::LayerNormalization>();
  const auto* root_mean_square = node.op.as<ops::RMSNormalization>();
  const Shape x = node.shape(0);
  const int64_t axis = normalize_axis(layer ? layer->axis : root_mean_square->axis, std::ssize(x));
  const int64_t rows = element_count(x, 0, axis);
  const int64_t length = element_count(x, axis, std::ssize(x));
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (!node.has(i)) continue;
    const Shape shape = node.shape(i);
    const int64_t leading = std::max<int64_t>(std::ssize(shape) - (std::ssize(x) - axis), 0);
    if (element_count(shape) != length || element_count(shape, 0, leading) != 1)
      return std::nullopt;
  }
  const float epsilon = layer ? layer->epsilon : root_mean_square->epsilon;
  const auto run = [=, center = layer != nullptr,
                    &kernels = node.cpu.kernels](const KernelContext& context) {
    context.for_ranges(rows, length * kFloatBytes, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t at = begin * length; at < end * length; at += length) {
        kernels.normalize({context.input<float>(0) + at, context.output<float>() + at, length,
                           epsilon, center, context.input<float>(1), context.input<float>(2)});
      }
    });
  };
  return OpKernel{run, "normalize", 8 * rows * length, 0, 0, {0}};
}

std::optional<OpKernel> prepare_group_normalization(const PrepareContext& node) {
  if (!all_float(node) || node.shape(0).size() < 2) return std::nullopt;
  const auto* grouped = node.op.as<ops::GroupNormalization>();
  const Shape x = node.shape(0);
  const int64_t groups = grouped ? grouped->num_groups : x[1];
  const int64_t members = x[1] / groups;
  const int64_t area = element_count(x, 2, std::ssize(x));
  const float epsilon =
      grouped ? grouped->epsilon : node.op.as<ops::InstanceNormalization>()->epsilon;
  const auto run = [=, batch = x[0], &kernels = node.cpu.kernels](const KernelContext& context) {
    context.for_each(batch * groups, [&](int64_t task, std::byte*) {
      float* y = context.output<float>() + task * members * area;
      kernels.normalize(
          {context.input<float>(0) + task * members * area, y, members * area, epsilon, true});
      for (int64_t c = task % groups * members; c < (task % groups + 1) * members; ++c, y += area) {
        kernels.binary({Binary::kMul, y, false, context.input<float>(1) + c, true, y, area});
        kernels.binary({Binary::kAdd, y, false, context.input<float>(2) + c, true, y, area});
      }
    });
  };
  return OpKernel{run, "normalize", 8 * element_count(x), 0, 0, {0}};
}

}  // namespace octavo

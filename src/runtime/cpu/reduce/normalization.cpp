// Softmax, LogSoftmax, and layer, RMS, group and instance normalization, row by row.

#include "ops/nn/normalization.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/quantized_rows.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using kernels::Binary;
using kernels::Element;

constexpr int64_t kMaxBlockRows = 64;

// The rows that go through the stages of a kernel together, and stay in the L1 cache meanwhile.
int64_t block_rows(int64_t length) { return std::clamp<int64_t>(4096 / length, 1, kMaxBlockRows); }

// Calls body(first element, rows, scratch) for each block of rows, in parallel.
void for_each_block(const KernelContext& context, int64_t rows, int64_t length,
                    FunctionRef<void(int64_t, int64_t, std::byte*)> body) {
  const int64_t block = block_rows(length);
  context.for_ranges(ceil_div(rows, block), block * length * kFloatBytes,
                     [&](int64_t begin, int64_t end, std::byte* scratch) {
                       for (int64_t row = begin * block; row < end * block; row += block)
                         body(row * length, std::min(block, rows - row), scratch);
                     });
}

// Arguments that turn rows of `length` elements at `x` into the output's, from element `first` on.
kernels::AffineArgs to_output(const KernelContext& context, const Quantizer& output, int64_t first,
                              int64_t rows, int64_t length, const kernels::InputRows& x) {
  kernels::AffineArgs args = writing(output);
  args.rows = rows;
  args.columns = length;
  args.x = x;
  args.y.first = context.output() + first * bytes_of(args.y.element);
  args.y.stride = length * bytes_of(args.y.element);
  return args;
}

kernels::InputRows float_rows(const float* x, int64_t length) {
  return {Element::kFloat, reinterpret_cast<const std::byte*>(x), length * kFloatBytes};
}

OpKernel normalize_rows(const PrepareContext& node, const engine::Normalize& op, int64_t length) {
  const int64_t rows = count_of(node.outputs[0].type) / length;
  const auto run = [=, &kernels = node.cpu.kernels](const KernelContext& context) {
    // The scale and the bias, in units of the output's scale.
    std::array parameters = {context.input<float>(1), context.input<float>(2)};
    auto* scaled = reinterpret_cast<float*>(context.shared_scratch);
    for (const float*& values : parameters) {
      if (values == nullptr || op.output.scale == 1) continue;
      kernels.binary({Binary::kDiv, values, false, &op.output.scale, true, scaled, length});
      values = std::exchange(scaled, scaled + length);
    }
    for_each_block(context, rows, length, [&](int64_t first, int64_t count, std::byte* scratch) {
      const float* x = as_floats(kernels, op.input, context.input(0), first, count * length,
                                 reinterpret_cast<float*>(scratch));
      std::array<kernels::RowFactors, kMaxBlockRows> factors;
      kernels.standardize({x, count, length, op.epsilon, op.center, factors.data()});
      kernels::AffineArgs args =
          to_output(context, op.output, first, count, length, float_rows(x, length));
      args.row_factors = factors.data();
      args.scales = parameters[0];
      args.biases = parameters[1];
      kernels.affine(args);
    });
  };
  OpKernel kernel{run, "normalize", 8 * rows * length};
  if (op.input.spec.is_quantized())
    kernel.worker_scratch = block_rows(length) * length * kFloatBytes;
  if (op.output.scale != 1) kernel.shared_scratch = 2 * length * kFloatBytes;
  if (op.input.dtype() == op.output.dtype()) kernel.overwritable = {0};
  return kernel;
}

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

// The softmax down each column of a matrix, with a column in each SIMD lane. y may be x, and both
// have `stride` floats between rows. `spare` has room for a row.
void softmax_columns(const kernels::Kernels& kernels, const float* x, float* y, int64_t rows,
                     int64_t columns, int64_t stride, float* spare) {
  const auto apply = [&](Binary function, const float* a, const float* b, float* to) {
    kernels.binary({function, a, false, b, false, to, columns});
  };
  const auto reduce = [&](Binary function, const float* values) {
    std::copy_n(values, columns, spare);
    for (int64_t r = 1; r < rows; ++r) apply(function, spare, values + r * stride, spare);
  };
  reduce(Binary::kMax, x);
  for (int64_t at = 0; at < rows * stride; at += stride) {
    apply(Binary::kSub, x + at, spare, y + at);
    kernels.unary({kernels::Unary::kExp}, y + at, y + at, columns);
  }
  reduce(Binary::kAdd, y);
  kernels.unary({kernels::Unary::kReciprocal}, spare, spare, columns);
  for (int64_t at = 0; at < rows * stride; at += stride) apply(Binary::kMul, y + at, spare, y + at);
}

// Handles a short axis, whose reductions would take longer than its exponentials. If it is the last
// axis, blocks of rows are transposed into columns and back.
OpKernel short_softmax(const kernels::Kernels& kernels, int64_t outer, int64_t length,
                       int64_t inner) {
  constexpr int64_t kColumns = 240;
  const int64_t total = inner > 1 ? inner : outer;
  const int64_t blocks = ceil_div(total, kColumns);
  const auto run = [=, &kernels](const KernelContext& context) {
    context.for_each((inner > 1 ? outer : 1) * blocks, [&](int64_t task, std::byte* scratch) {
      const int64_t first = task % blocks * kColumns;
      const int64_t columns = std::min(kColumns, total - first);
      auto* spare = reinterpret_cast<float*>(scratch);
      if (inner > 1) {
        const int64_t at = task / blocks * length * inner + first;
        return softmax_columns(kernels, context.input<float>(0) + at, context.output<float>() + at,
                               length, columns, inner, spare);
      }
      constexpr int64_t kStride = kColumns * kFloatBytes;
      const int64_t row_bytes = length * kFloatBytes;
      kernels.transpose({kFloatBytes, context.input(0) + first * row_bytes, row_bytes,
                         scratch + kStride, kStride, columns, length});
      softmax_columns(kernels, spare + kColumns, spare + kColumns, length, columns, kColumns,
                      spare);
      kernels.transpose({kFloatBytes, scratch + kStride, kStride,
                         context.output() + first * row_bytes, row_bytes, length, columns});
    });
  };
  return {run, "softmax", 3 * outer * length * inner, (length + 1) * kColumns * kFloatBytes,
          0,   {0}};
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
  // The choice must not depend on the batch, since the two ways add in different orders.
  const int64_t per_image = axis == 0 ? 0 : element_count(x, 1, std::ssize(x)) / length;
  if (plain != nullptr && length <= 24 && (inner > 1 ? inner : per_image) >= 64)
    return short_softmax(node.cpu.kernels, rows, length, inner);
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

std::optional<OpKernel> prepare_quantized_softmax(const PrepareContext& node) {
  const engine::Softmax op = *node.op.as<engine::Softmax>();
  const int64_t length = node.shape(0).back();
  const int64_t rows = count_of(node.outputs[0].type) / length;
  // Within these limits, neither a weight's rounding nor that of the sum moves a result by a level.
  const bool in_int16 = length <= 256 && op.output.scale >= 0x1p-12F;
  const int64_t stride = round_up(length, 2 * kernels::kMaxLanes) * bytes_of(Element::kInt16);
  ScratchLayout layout;
  layout.reserve(block_rows(length) * length * kFloatBytes);
  const int64_t weights_at = layout.reserve(block_rows(length) * stride);
  const auto run = [=, &kernels = node.cpu.kernels](const KernelContext& context) {
    for_each_block(context, rows, length, [&](int64_t first, int64_t count, std::byte* scratch) {
      auto* buffer = reinterpret_cast<float*>(scratch);
      const float* x =
          as_floats(kernels, op.input, context.input(0), first, count * length, buffer);
      std::array<kernels::RowFactors, kMaxBlockRows> factors;
      kernels::InputRows weights = float_rows(buffer, length);
      if (in_int16) {
        weights = {Element::kInt16, scratch + weights_at, stride};
        kernels.integer_softmax({.rows = count,
                                 .count = length,
                                 .scores = float_rows(x, length),
                                 .shift = -1,
                                 .scale = 1,
                                 .weights = scratch + weights_at,
                                 .weights_stride = stride,
                                 .max_total = INT32_MAX,
                                 .factors = factors.data(),
                                 .empty_scale = NAN});
      }
      for (int64_t r = 0; r < count; ++r) {
        if (!in_int16) softmax_row(kernels, x + r * length, buffer + r * length, length);
        factors[r] = {0, (in_int16 ? factors[r].scale : 1) / op.output.scale};
      }
      kernels::AffineArgs args = to_output(context, op.output, first, count, length, weights);
      args.row_factors = factors.data();
      kernels.affine(args);
    });
  };
  return OpKernel{run, "softmax", 3 * rows * length, layout.size()};
}

std::optional<OpKernel> prepare_normalize(const PrepareContext& node) {
  return normalize_rows(node, *node.op.as<engine::Normalize>(), node.shape(0).back());
}

std::optional<OpKernel> prepare_layer_normalization(const PrepareContext& node) {
  if (!all_float(node)) return std::nullopt;
  const auto* layer = node.op.as<ops::LayerNormalization>();
  const auto* root_mean_square = node.op.as<ops::RMSNormalization>();
  const Shape x = node.shape(0);
  const int64_t axis = normalize_axis(layer ? layer->axis : root_mean_square->axis, std::ssize(x));
  const int64_t length = element_count(x, axis, std::ssize(x));
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (!node.has(i)) continue;
    const Shape shape = node.shape(i);
    const int64_t leading = std::max<int64_t>(std::ssize(shape) - (std::ssize(x) - axis), 0);
    if (element_count(shape) != length || element_count(shape, 0, leading) != 1)
      return std::nullopt;
  }
  const float epsilon = layer ? layer->epsilon : root_mean_square->epsilon;
  return normalize_rows(node, {epsilon, layer != nullptr}, length);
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
      int64_t first = task * members * area;
      const auto* values = context.input<float>(0);
      kernels::RowFactors factors;
      kernels.standardize({values + first, 1, members * area, epsilon, true, &factors});
      for (int64_t c = task % groups * members; c < (task % groups + 1) * members; ++c) {
        const kernels::RowFactors own{factors.offset, factors.scale * context.input<float>(1)[c]};
        kernels::AffineArgs args =
            to_output(context, {}, first, 1, area, float_rows(values + first, area));
        args.row_factors = &own;
        kernels.affine(args);
        float* y = context.output<float>() + std::exchange(first, first + area);
        kernels.binary({Binary::kAdd, y, false, context.input<float>(2) + c, true, y, area});
      }
    });
  };
  return OpKernel{run, "normalize", 8 * element_count(x), 0, 0, {0}};
}

}  // namespace octavo

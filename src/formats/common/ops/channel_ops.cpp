#include "formats/common/ops/channel_ops.h"

#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"

namespace octavo::channels {

ValueId aligned(Builder& b, ValueId operand, ValueId x, int64_t axis) {
  const int64_t own = b.type(operand).rank();
  if (own == 0) return operand;
  const int64_t rank = b.type(x).rank();
  const int64_t missing = rank - normalize_axis(axis, rank) - own;
  if (missing < 0) {
    fail("{} does not fit {} from axis {} on", to_string(b.type(operand)), to_string(b.type(x)),
         axis);
  }
  const Ints axes = arrays::axis_range(own, own + missing);
  return axes.empty() ? operand : b.add(ops::Unsqueeze{}, {operand, b.ints(axes)});
}

ValueId shuffle(Builder& b, ValueId x, int64_t axis, int64_t groups) {
  const Dim extent = b.type(x).dim(axis);
  const int64_t count = TensorType{.dims = Dims{extent}}.shape()[0];
  if (groups < 1 || count % groups != 0) {
    fail("{} channels cannot be split into {} groups", count, groups);
  }
  const auto integer = [&](int64_t value) { return b.constant(Tensor::scalar(value)); };
  ValueId order = b.add(ops::Range{}, {integer(0), integer(count), integer(1)});
  order = b.add(ops::Transpose{}, {arrays::reshape(b, order, b.ints({groups, count / groups}))});
  return b.add(ops::Gather{.axis = axis}, {x, arrays::reshape(b, order, b.ints({count}))});
}

ValueId divide_by_sqrt(Builder& b, ValueId x, ValueId sum, float epsilon, Epsilon epsilon_mode) {
  const ValueId guard = b.scalar(epsilon, b.type(x).dtype);
  if (epsilon_mode == Epsilon::kInsideRoot) sum = b.add(ops::Add{}, {sum, guard});
  if (epsilon_mode == Epsilon::kMinSum) sum = b.add(ops::Max{}, {sum, guard});
  ValueId root = b.add(ops::Sqrt{}, {sum});
  if (epsilon_mode == Epsilon::kOutsideRoot) root = b.add(ops::Add{}, {root, guard});
  return b.add(ops::Div{}, {x, root});
}

ValueId standardize(Builder& b, ValueId x, const Ints& axes, float epsilon,
                    std::optional<Epsilon> epsilon_mode) {
  const auto mean = [&](ValueId value) {
    return axes.empty() ? value : b.add(ops::ReduceMean{}, {value, b.ints(axes)});
  };
  x = b.add(ops::Sub{}, {x, mean(x)});
  return epsilon_mode
             ? divide_by_sqrt(b, x, mean(b.add(ops::Mul{}, {x, x})), epsilon, *epsilon_mode)
             : x;
}

ValueId spatial_lrn(Builder& b, ValueId x, int64_t size, float bias, float alpha, float beta) {
  if (size % 2 != 1) unsupported("a window of {} is not supported, only odd sizes", size);
  const size_t rank = axes_from(b, x, 2).size();
  const ops::Window window{.kernel_shape = Ints(rank, size), .pads = Ints(2 * rank, size / 2)};
  const ValueId mean = b.add(ops::AveragePool{.window = window, .count_include_pad = true},
                             {b.add(ops::Mul{}, {x, x})});
  const ValueId base =
      b.add(ops::Add{}, {b.add(ops::Mul{}, {mean, b.scalar(alpha)}), b.scalar(bias)});
  return b.add(ops::Mul{}, {x, b.add(ops::Pow{}, {base, b.scalar(-beta)})});
}

Ints axes_from(const Builder& b, ValueId x, int64_t first) {
  return arrays::axis_range(first, b.type(x).rank());
}

}  // namespace octavo::channels

#include "ops/elementwise/elementwise.h"

#include <bit>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided_copy.h"

namespace octavo::ops {

void infer_same(InferContext& c, Kinds kinds) {
  c.expect_inputs(1, 1);
  expect_kind(c, 0, kinds);
  c.set(0, c.type(0));
}

void map_elements(RunContext& c, FunctionRef<double(double)> function) {
  std::vector<double> values = to_doubles(c.input(0));
  for (double& value : values) value = function(value);
  c.set_doubles(0, values);
}

void map_elements(RunContext& c, FunctionRef<double(double)> function,
                  FunctionRef<int64_t(int64_t)> exact) {
  if (is_float(c.input(0).dtype())) return map_elements(c, function);
  Ints values = to_ints(c.input(0));
  for (int64_t& value : values) value = exact(value);
  c.set_ints(0, values);
}

void for_each_row(const Shape& shape, std::initializer_list<Shape> operands,
                  FunctionRef<void(BroadcastRow)> visit) {
  OCTAVO_ASSERT(operands.size() <= BroadcastRow::kMaxOperands);
  if (element_count(shape) == 0) return;
  std::vector<Ints> strides;
  for (const Shape& operand : operands) strides.push_back(broadcast_strides(operand, shape));

  // A row spans trailing axes for as long as every operand's stride stays regular.
  BroadcastRow row;
  Shape outer = shape;
  for (; !outer.empty(); outer.pop_back()) {
    const size_t axis = outer.size() - 1;
    bool joins = true;
    for (size_t k = 0; k < strides.size(); ++k) {
      if (row.count == 1) row.strides[k] = strides[k][axis];
      joins = joins && strides[k][axis] == row.strides[k] * row.count;
    }
    if (!joins && shape[axis] != 1) break;
    row.count *= shape[axis];
  }

  Ints index(outer.size(), 0);
  do {
    for (size_t k = 0; k < strides.size(); ++k) {
      row.offsets[k] = 0;
      for (size_t a = 0; a < outer.size(); ++a) row.offsets[k] += index[a] * strides[k][a];
    }
    visit(row);
    row.first += row.count;
  } while (next_index(index, outer));
}

Tensor filled(const Shape& shape, const Tensor& value) {
  return gather_strided(value, {element_count(shape)}, {0}).reshaped(shape);
}

Tensor take(const Tensor& source, int64_t axis, const Ints& positions, const Tensor& fill) {
  const AxisView view(source.shape(), axis);
  Shape shape = source.shape();
  shape[normalize_axis(axis, source.rank())] = std::ssize(positions);
  Tensor result = fill ? filled(shape, fill) : Tensor(source.dtype(), shape);
  if (result.size() == 0) return result;

  // Consecutive positions are copied as one.
  struct Run {
    size_t to, from, bytes;
  };
  const size_t slice = view.inner * size_of(source.dtype());
  std::vector<Run> runs;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] < 0) continue;
    if (i > 0 && positions[i] > 0 && positions[i] == positions[i - 1] + 1) {
      runs.back().bytes += slice;
    } else {
      runs.push_back({i * slice, positions[i] * slice, slice});
    }
  }
  for (int64_t o = 0; o < view.outer; ++o) {
    std::byte* to = result.bytes() + o * positions.size() * slice;
    const std::byte* from = source.bytes() + o * view.extent * slice;
    for (const Run& run : runs) copy_bytes(to + run.to, from + run.from, run.bytes);
  }
  return result;
}

Ints order_keys(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) {
    Ints keys = to_ints(tensor);
    if (tensor.dtype() != DType::kUInt64) return keys;
    for (int64_t& key : keys) key ^= INT64_MIN;
    return keys;
  }
  Ints keys;
  keys.reserve(tensor.size());
  for (const double value : to_doubles(tensor)) {
    const auto magnitude = std::isnan(value) ? INT64_MAX : std::bit_cast<int64_t>(std::fabs(value));
    keys.push_back(value < 0 ? -magnitude : magnitude);
  }
  return keys;
}

}  // namespace octavo::ops

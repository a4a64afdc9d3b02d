// FakeQuantize, which rounds to `levels` steps over one range and maps those onto another.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/openvino/layer.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"

namespace octavo::openvino {
namespace {

constexpr int64_t kByteLevels = 256;

ValueId by_formula(const Layer& l, int64_t levels) {
  Builder& b = l.b;
  const auto apply = [&](Op op, ValueId x, ValueId y) { return b.add(std::move(op), {x, y}); };
  const ValueId x = l.input();
  const ValueId steps = b.scalar(static_cast<double>(levels - 1), l.type().dtype);
  const ValueId share = apply(ops::Div{}, apply(ops::Sub{}, x, l.input(1)),
                              apply(ops::Sub{}, l.input(2), l.input(1)));
  const ValueId level = b.add(ops::Round{}, {apply(ops::Mul{}, share, steps)});
  const ValueId step = apply(ops::Div{}, apply(ops::Sub{}, l.input(4), l.input(3)), steps);
  const ValueId inside = apply(ops::Add{}, apply(ops::Mul{}, level, step), l.input(3));
  const ValueId below = apply(ops::LessOrEqual{}, x, apply(ops::Min{}, l.input(1), l.input(2)));
  const ValueId above = apply(ops::Greater{}, x, apply(ops::Max{}, l.input(1), l.input(2)));
  return b.add(ops::Where{}, {below, l.input(3), b.add(ops::Where{}, {above, l.input(4), inside})});
}

// The grid whose levels 0 and levels - 1 are inputs `low` and `low` + 1, if those are constants.
std::optional<Grid> grid_of(const Layer& l, size_t low, int64_t levels) {
  const Tensor* begin = l.b.graph().constant(l.input(low));
  const Tensor* end = l.b.graph().constant(l.input(low + 1));
  if (begin == nullptr || end == nullptr || levels > kByteLevels ||
      l.type().dtype != DType::kFloat32) {
    return std::nullopt;
  }
  // Two ends that stretch each other could make a grid of any size.
  const Dims both = broadcast(to_dims(begin->shape()), to_dims(end->shape()));
  if (element_count(TensorType{.dims = both}.shape()) > std::max(begin->size(), end->size()))
    return std::nullopt;
  const Tensor range = evaluate(ops::Sub{}, {*end, *begin})[0];
  const Tensor scale =
      evaluate(ops::Div{}, {range, Tensor::scalar(static_cast<float>(levels - 1))})[0];
  const Tensor zero = evaluate(ops::Div{}, {evaluate(ops::Neg{}, {*begin})[0], scale})[0];
  return Grid{scale, zero, DType::kUInt8};
}

// The operands of a QuantizeLinear or a DequantizeLinear.
struct Linear {
  int64_t axis = 1;
  Tensor scale;
  Tensor zero_point;
};

// Nothing unless the grid has 0 on it, and changes along one axis of `x` at most.
std::optional<Linear> to_linear(const std::optional<Grid>& grid, const TensorType& x) {
  if (!grid || grid->scale.size() == 0) return std::nullopt;
  Floats scales = to_floats(grid->scale);
  std::vector<double> zeros = to_doubles(grid->zero);
  for (size_t i = 0; i < scales.size(); ++i) {
    if (!(scales[i] > 0) || !std::isfinite(scales[i]) || !is_whole(zeros[i])) return std::nullopt;
    zeros[i] = std::round(zeros[i]);
    if (zeros[i] < 0 || zeros[i] >= kByteLevels) return std::nullopt;
  }
  const Shape& shape = grid->scale.shape();
  if (x.has_rank() && std::ssize(shape) > x.rank()) return std::nullopt;
  const int64_t count = std::ssize(scales);
  if (std::ranges::count(scales, scales[0]) == count &&
      std::ranges::count(zeros, zeros[0]) == count) {
    return Linear{1, Tensor::scalar(scales[0]), from_doubles(DType::kUInt8, {}, {zeros[0]})};
  }
  const auto long_axis = std::ranges::find(shape, count);
  if (long_axis == shape.end() || !x.has_rank()) return std::nullopt;
  const int64_t axis = x.rank() - (shape.end() - long_axis);
  if (conflict(x.dim(axis), count)) return std::nullopt;
  return Linear{axis, Tensor::of({count}, scales), from_doubles(DType::kUInt8, {count}, zeros)};
}

ValueIds fake_quantize(const Layer& l) {
  Builder& b = l.b;
  l.data.choice("auto_broadcast", {"numpy", "none"});
  const auto levels = l.data.get<int64_t>("levels");
  if (levels < 2) fail("levels is {}, but must be at least 2", levels);
  const std::optional<Grid> output_grid = grid_of(l, 3, levels);
  ValueId x = l.input();
  if (b.graph().constant(x) != nullptr) {
    const ValueId y = by_formula(l, levels);
    const Tensor* weights = b.graph().constant(y);
    if (weights != nullptr && output_grid) l.grids.remember(*weights, *output_grid);
    return {y};
  }
  const std::optional<Linear> in = to_linear(grid_of(l, 1, levels), l.type());
  const std::optional<Linear> out = to_linear(output_grid, l.type());
  if (!in || !out) return {by_formula(l, levels)};
  if (levels < kByteLevels) x = b.add(ops::Min{}, {x, l.input(2)});
  const ValueId q = b.add(ops::QuantizeLinear{.axis = in->axis},
                          {x, b.constant(in->scale), b.constant(in->zero_point)});
  return {b.add(ops::DequantizeLinear{.axis = out->axis},
                {q, b.constant(out->scale), b.constant(out->zero_point)})};
}

}  // namespace

Rules quantization_rules() { return {{"FakeQuantize", {fake_quantize, 5}}}; }

}  // namespace octavo::openvino

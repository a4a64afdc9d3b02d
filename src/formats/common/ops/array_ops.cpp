#include "formats/common/ops/array_ops.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/nhwc_ops.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/vision/detection.h"

namespace octavo::arrays {
namespace {

// The ends of a Slice that runs through to the last element, or backwards to the first.
constexpr int64_t kToLast = std::numeric_limits<int64_t>::max();
constexpr int64_t kToFirst = -kToLast;

// The masks of a strided slice are 32 bits wide.
constexpr size_t kMaxSliceEntries = 32;

ValueId unsqueeze(Builder& b, ValueId x, const Ints& axes) {
  return axes.empty() ? x : b.add(ops::Unsqueeze{}, {x, b.ints(axes)});
}

// Element `index` of a list, as a list of one.
ValueId entry(Builder& b, ValueId list, int64_t index) {
  return b.add(ops::Gather{}, {list, b.ints({index})});
}

// Like NumPy's "symmetric": a reflection that repeats the edge.
ValueId pad_symmetric(Builder& b, ValueId x, const Ints& pads) {
  const int64_t rank = b.type(x).rank();
  if (std::ssize(pads) != 2 * rank) fail("the paddings do not fit {}", to_string(b.type(x)));
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = pads[axis];
    const int64_t after = pads[rank + axis];
    const Dim extent = b.type(x).dim(axis);
    if (std::min(before, after) < 0 ||
        (extent.known() && std::max(before, after) > extent.value())) {
      fail("axis {} of {} cannot be mirrored by {} and {}", axis, to_string(b.type(x)), before,
           after);
    }
    const auto backwards = [&](int64_t start, int64_t end) {
      return b.add(ops::Slice{}, {x, b.ints({start}), b.ints({end}), b.ints({axis}), b.ints({-1})});
    };
    ValueIds parts = {x};
    if (before > 0) parts.insert(parts.begin(), backwards(before - 1, kToFirst));
    if (after > 0) parts.push_back(backwards(-1, -1 - after));
    if (parts.size() > 1) x = b.add(ops::Concat{.axis = axis}, parts);
  }
  return x;
}

ValueId swap_last_axes(Builder& b, ValueId x) {
  Ints perm = iota(b.type(x).rank());
  if (perm.size() < 2) fail("a matrix is needed, but it is {}", to_string(b.type(x)));
  std::swap(perm[perm.size() - 2], perm.back());
  return nhwc::transpose_weights(b, x, perm);
}

// The ranges of a fake_quant(), each shifted so that 0 is one of its levels.
struct NudgedRanges {
  Floats scale;
  Floats zero_point;
  Floats low;
  Floats high;
};

NudgedRanges nudged_ranges(const Floats& min, const Floats& max, float first_level,
                           float last_level) {
  NudgedRanges ranges;
  for (size_t i = 0; i < min.size(); ++i) {
    // A range that training has not yet set lets only zeros through.
    const bool unset = min[i] == 0 && max[i] == 0;
    const float scale = unset ? 1 : (max[i] - min[i]) / (last_level - first_level);
    if (!std::isfinite(scale) || scale <= 0) fail("[{}, {}] is not a range", min[i], max[i]);
    const float zero =
        std::round(std::clamp(first_level - min[i] / scale, first_level, last_level));
    ranges.scale.push_back(scale);
    ranges.zero_point.push_back(zero);
    ranges.low.push_back((first_level - zero) * scale);
    ranges.high.push_back(unset ? 0 : (last_level - zero) * scale);
  }
  return ranges;
}

// Returns the end for a backward slice. If it starts before the first element, ONNX still takes
// that element and TensorFlow takes nothing, so the end then makes the slice empty.
ValueId empty_if_before_start(Builder& b, ValueId x, int64_t axis, ValueId start, ValueId end) {
  if (const Tensor* known = b.graph().constant(start); known != nullptr && to_ints(*known)[0] >= -1)
    return end;
  const ValueId extent = b.add(ops::Gather{}, {b.add(ops::ShapeOf{}, {x}), b.ints({axis})});
  const ValueId is_before = b.add(ops::Less{}, {start, b.add(ops::Neg{}, {extent})});
  return b.add(ops::Where{}, {is_before, b.ints({0}), end});
}

}  // namespace

Ints axis_range(int64_t first, int64_t end) {
  Ints axes;
  for (int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

ValueId cast_to(Builder& b, ValueId x, DType dtype) {
  return b.type(x).dtype == dtype ? x : b.add(ops::Cast{.to = dtype}, {x});
}

ValueId index_list(Builder& b, ValueId x) {
  x = cast_to(b, x, DType::kInt64);
  if (b.type(x).has_rank() && b.type(x).rank() == 1) return x;
  return b.add(ops::Reshape{}, {x, b.ints({-1})});
}

Ints known_ints(const Builder& b, ValueId x, std::string_view what) {
  const Tensor* tensor = b.graph().constant(x);
  if (tensor == nullptr) unsupported("{} must be constant", what);
  return to_ints(*tensor);
}

int64_t known_int(const Builder& b, ValueId x, std::string_view what) {
  const Ints values = known_ints(b, x, what);
  if (values.size() != 1) fail("{} must be one number, but is {}", what, to_string(values));
  return values[0];
}

ValueId shape_of(Builder& b, ValueId x, DType dtype) {
  return cast_to(b, b.add(ops::ShapeOf{}, {x}), dtype);
}

ValueId reshape(Builder& b, ValueId x, ValueId shape) {
  shape = index_list(b, shape);
  const Tensor* known = b.graph().constant(shape);
  const bool may_hold_zero = known == nullptr || std::ranges::count(to_ints(*known), 0) > 0;
  return b.add(ops::Reshape{.allowzero = may_hold_zero}, {x, shape});
}

ValueId squeeze(Builder& b, ValueId x, const Ints& axes) {
  return b.add(ops::Squeeze{}, {x, axes.empty() ? ValueId() : b.ints(axes)});
}

ValueId expand_dims(Builder& b, ValueId x, ValueId axis) {
  return unsqueeze(b, x, {known_int(b, axis, "the axis")});
}

ValueId transpose(Builder& b, ValueId x, ValueId perm) {
  Ints axes = known_ints(b, perm, "the permutation");
  for (int64_t& axis : axes) axis = normalize_axis(axis, std::ssize(axes));
  return nhwc::transpose_weights(b, x, axes);
}

ValueId reverse(Builder& b, ValueId x, ValueId axes) {
  const Ints list = known_ints(b, axes, "the axes");
  if (list.empty()) return x;
  const ValueId minus_ones = b.ints(Ints(list.size(), -1));
  return b.add(ops::Slice{},
               {x, minus_ones, b.ints(Ints(list.size(), kToFirst)), b.ints(list), minus_ones});
}

ValueId fill(Builder& b, ValueId shape, ValueId value) {
  return b.add(ops::Expand{}, {value, index_list(b, shape)});
}

ValueId pack(Builder& b, const ValueIds& parts, int64_t axis) {
  ValueIds rows;
  for (const ValueId part : parts) rows.push_back(unsqueeze(b, part, {axis}));
  return rows.size() == 1 ? rows[0] : b.add(ops::Concat{.axis = axis}, rows);
}

ValueIds unpack(Builder& b, ValueId x, int64_t axis, size_t count) {
  const auto parts = static_cast<int64_t>(count);
  if (conflict(b.type(x).dim(axis), parts)) {
    fail("axis {} of {} does not have {} parts", axis, to_string(b.type(x)), count);
  }
  ValueIds results;
  if (is_integer(b.type(x).dtype)) {
    // An integer tensor may be a shape, and Gather keeps what is known of single dimensions.
    for (int64_t i = 0; i < parts; ++i) {
      results.push_back(b.add(ops::Gather{.axis = axis}, {x, b.scalar(double(i), DType::kInt64)}));
    }
    return results;
  }
  results = b.add(ops::Split{.axis = axis}, {x, b.ints(Ints(count, 1))}, count);
  for (ValueId& result : results) result = squeeze(b, result, {axis});
  return results;
}

ValueIds split(Builder& b, ValueId x, ValueId axis, ValueId sizes, size_t count) {
  const int64_t along = known_int(b, axis, "the axis");
  if (count == 1) return {x};
  if (!sizes) {
    const auto parts = static_cast<int64_t>(count);
    const Dim extent = b.type(x).dim(along);
    if (parts == 0 || (extent.known() && extent.value() % parts != 0)) {
      fail("axis {} of {} cannot be split into {} equal parts", along, to_string(b.type(x)), count);
    }
    return b.add(ops::Split{.axis = along, .num_outputs = parts}, {x}, count);
  }
  sizes = index_list(b, sizes);
  const Tensor* known = b.graph().constant(sizes);
  if (known == nullptr || std::ranges::count(to_ints(*known), -1) > 0) {
    const ValueId stated = b.add(ops::Max{}, {sizes, b.ints({0})});
    const ValueId rest =
        b.add(ops::Sub{}, {entry(b, shape_of(b, x), along), b.add(ops::ReduceSum{}, {stated})});
    sizes = b.add(ops::Where{}, {b.add(ops::Less{}, {sizes, b.ints({0})}), rest, sizes});
  }
  return b.add(ops::Split{.axis = along}, {x, sizes}, count);
}

ValueId slice(Builder& b, ValueId x, ValueId begin, ValueId size) {
  begin = index_list(b, begin);
  size = index_list(b, size);
  const ValueId to_last = b.add(ops::Less{}, {size, b.ints({0})});
  const ValueId end =
      b.add(ops::Where{}, {to_last, b.ints({kToLast}), b.add(ops::Add{}, {begin, size})});
  return b.add(ops::Slice{}, {x, begin, end});
}

SliceMasks read_slice_masks(Attributes& attributes) {
  const auto mask = [&](std::string_view name) { return attributes.get<int64_t>(name, 0); };
  return {mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"), mask("new_axis_mask"),
          mask("shrink_axis_mask")};
}

ValueId strided_slice(Builder& b, ValueId x, ValueId begin, ValueId end, ValueId strides,
                      const SliceMasks& masks) {
  const Ints all_steps = known_ints(b, strides, "the strides");
  if (all_steps.size() > kMaxSliceEntries) fail("it has {} strides", all_steps.size());
  const int64_t count = std::ssize(all_steps);
  begin = index_list(b, begin);
  end = index_list(b, end);

  // Entries after an ellipsis count their axes from the end, so the rank need not be known.
  int64_t ellipsis = 0;
  while (ellipsis < count && (masks.ellipsis >> ellipsis & 1) == 0) ++ellipsis;
  Ints order = iota(ellipsis);
  for (int64_t i = count - 1; i > ellipsis; --i) order.push_back(i);

  ValueIds starts;
  ValueIds ends;
  Ints axes;
  Ints steps;
  Ints shrunk;
  Ints added;
  int64_t input_axis = 0;
  int64_t output_axis = 0;
  for (const int64_t i : order) {
    const auto in = [&](int64_t mask) { return (mask >> i & 1) != 0; };
    if (in(masks.ellipsis)) fail("it has more than one ellipsis");
    if (i > ellipsis && i == count - 1) input_axis = output_axis = -1;
    const int64_t direction = i < ellipsis ? 1 : -1;
    const int64_t step = all_steps[i];
    if (in(masks.new_axis)) {
      added.push_back(std::exchange(output_axis, output_axis + direction));
      continue;
    }
    const int64_t axis = std::exchange(input_axis, input_axis + direction);
    if (in(masks.shrink_axis)) {
      starts.push_back(in(masks.begin) ? b.ints({0}) : entry(b, begin, i));
      const ValueId last = b.add(ops::Equal{}, {starts.back(), b.ints({-1})});
      const ValueId next = b.add(ops::Add{}, {starts.back(), b.ints({1})});
      ends.push_back(b.add(ops::Where{}, {last, b.ints({kToLast}), next}));
      shrunk.push_back(axis);
    } else {
      output_axis += direction;
      if (in(masks.begin) && in(masks.end) && step == 1) continue;
      starts.push_back(in(masks.begin) ? b.ints({step > 0 ? 0 : -1}) : entry(b, begin, i));
      ends.push_back(in(masks.end) ? b.ints({step > 0 ? kToLast : kToFirst}) : entry(b, end, i));
      if (step < 0 && !in(masks.begin) && !masks.clamps_begin)
        ends.back() = empty_if_before_start(b, x, axis, starts.back(), ends.back());
    }
    axes.push_back(axis);
    steps.push_back(in(masks.shrink_axis) ? 1 : step);
  }
  if (!axes.empty()) {
    x = b.add(ops::Slice{}, {x, b.add(ops::Concat{}, starts), b.add(ops::Concat{}, ends),
                             b.ints(axes), b.ints(steps)});
  }
  return unsqueeze(b, shrunk.empty() ? x : squeeze(b, x, shrunk), added);
}

ValueId pad(Builder& b, ValueId x, ValueId paddings, ValueId value, const std::string& mode) {
  const ValueId pads = index_list(b, b.add(ops::Transpose{.perm = {1, 0}}, {paddings}));
  if (mode == "symmetric") return pad_symmetric(b, x, known_ints(b, pads, "the paddings"));
  return b.add(ops::Pad{.mode = mode}, {x, pads, value});
}

ValueId gather(Builder& b, ValueId x, ValueId indices, int64_t axis, int64_t batch_dims) {
  indices = cast_to(b, indices, DType::kInt64);
  if (batch_dims < 0) batch_dims += b.type(indices).rank();
  if (batch_dims == 0) return b.add(ops::Gather{.axis = axis}, {x, indices});
  const int64_t rank = b.type(x).rank();
  axis = normalize_axis(axis, rank);
  if (batch_dims < 0 || batch_dims > std::min(axis, b.type(indices).rank())) {
    fail("batch_dims is {}, which does not fit axis {} and the indices", batch_dims, axis);
  }
  // GatherND indexes the axis after the batch axes. Move `axis` there, and the result's axes back.
  const auto rotated = [&](ValueId value, int64_t middle, int64_t last) {
    if (axis == batch_dims) return value;
    Ints perm = iota(b.type(value).rank());
    std::rotate(perm.begin() + batch_dims, perm.begin() + middle, perm.begin() + last);
    return b.add(ops::Transpose{.perm = perm}, {value});
  };
  const int64_t picked = b.type(indices).rank() - batch_dims;
  const ValueId y = b.add(ops::GatherND{.batch_dims = batch_dims},
                          {rotated(x, axis, axis + 1), unsqueeze(b, indices, {-1})});
  return rotated(y, batch_dims + picked, axis + picked);
}

ValueId one_hot(Builder& b, ValueId indices, ValueId depth, ValueId on, ValueId off, int64_t axis) {
  ValueId classes = b.add(
      ops::Range{},
      {b.scalar(0, DType::kInt64), cast_to(b, depth, DType::kInt64), b.scalar(1, DType::kInt64)});
  indices = unsqueeze(b, cast_to(b, indices, DType::kInt64), {axis});
  if (axis != -1) {
    const int64_t rank = b.type(indices).rank();
    Ints shape(rank - normalize_axis(axis, rank), 1);
    shape[0] = -1;
    classes = reshape(b, classes, b.ints(shape));
  }
  return b.add(ops::Where{}, {b.add(ops::Equal{}, {indices, classes}), on, off});
}

ValueId select(Builder& b, ValueId condition, ValueId x, ValueId y) {
  if (b.type(condition).rank() == 1 && b.type(x).rank() > 1) {
    condition = unsqueeze(b, condition, axis_range(1, b.type(x).rank()));
  }
  return b.add(ops::Where{}, {condition, x, y});
}

ValueId true_indices(Builder& b, ValueId condition) {
  return b.add(ops::Transpose{.perm = {1, 0}}, {b.add(ops::NonZero{}, {condition})});
}

ValueId reduce(Builder& b, Op op, ValueId x, ValueId axes) {
  axes = index_list(b, axes);
  if (b.type(axes).dim(0) == 0) return x;
  const DType dtype = b.type(x).dtype;
  if (dtype == DType::kBool) x = cast_to(b, x, DType::kInt32);
  return cast_to(b, b.add(std::move(op), {x, axes}), dtype);
}

ValueId mat_mul(Builder& b, ValueId x, ValueId y, bool transpose_x, bool transpose_y) {
  return b.add(ops::MatMul{},
               {transpose_x ? swap_last_axes(b, x) : x, transpose_y ? swap_last_axes(b, y) : y});
}

ValueId floor_div(Builder& b, ValueId x, ValueId y) {
  if (is_float(b.type(x).dtype)) return b.add(ops::Floor{}, {b.add(ops::Div{}, {x, y})});
  return b.add(ops::Div{}, {b.add(ops::Sub{}, {x, floor_mod(b, x, y)}), y});
}

ValueId floor_mod(Builder& b, ValueId x, ValueId y) {
  const DType dtype = b.type(x).dtype;
  const ValueId rest = b.add(ops::Mod{.fmod = is_float(dtype)}, {x, y});
  if (!is_float(dtype)) return rest;
  const ValueId signed_rest = b.add(ops::Mul{}, {rest, b.add(ops::Sign{}, {y})});
  const ValueId opposite = b.add(ops::Less{}, {signed_rest, b.scalar(0, dtype)});
  return b.add(ops::Where{}, {opposite, b.add(ops::Add{}, {rest, y}), rest});
}

ValueId fake_quant(Builder& b, ValueId x, const Floats& min, const Floats& max, int64_t bits,
                   bool narrow) {
  if (bits < 2 || bits > 16) fail("num_bits is {}, but must be 2 to 16", bits);
  if (min.empty() || min.size() != max.size()) {
    fail("it has {} minima and {} maxima", min.size(), max.size());
  }
  NudgedRanges ranges =
      nudged_ranges(min, max, narrow ? 1 : 0, static_cast<float>((1 << bits) - 1));
  const bool single = min.size() == 1;
  const auto constant = [&](const Floats& values) {
    return single ? b.scalar(values[0]) : b.floats(values);
  };
  const bool unset = !std::ranges::equal(ranges.low, ranges.high, std::less());
  if (narrow || bits != 8 || unset) {
    const ValueId low = constant(ranges.low);
    const ValueId high = constant(ranges.high);
    x = single ? b.add(ops::Clip{}, {x, low, high})
               : b.add(ops::Min{}, {b.add(ops::Max{}, {x, low}), high});
  }
  const ValueId scale = constant(ranges.scale);
  if (bits > 8) {
    return b.add(ops::Mul{}, {b.add(ops::Round{}, {b.add(ops::Div{}, {x, scale})}), scale});
  }
  // Symmetric weights get their usual form: int8 with a zero point of 0.
  const bool symmetric = b.graph().constant(x) != nullptr &&
                         std::ranges::count(ranges.zero_point, 128) == std::ssize(min);
  if (symmetric) std::ranges::fill(ranges.zero_point, 0);
  const ValueId zero_point =
      cast_to(b, constant(ranges.zero_point), symmetric ? DType::kInt8 : DType::kUInt8);
  const int64_t axis = single ? 1 : b.type(x).rank() - 1;
  const ValueId levels = b.add(ops::QuantizeLinear{.axis = axis}, {x, scale, zero_point});
  return b.add(ops::DequantizeLinear{.axis = axis}, {levels, scale, zero_point});
}

ValueId non_max_suppression(Builder& b, ValueId boxes, ValueId scores, ValueId max_boxes,
                            ValueId iou_threshold, ValueId score_threshold) {
  const auto threshold = [&](ValueId value) {
    return value ? reshape(b, cast_to(b, value, DType::kFloat32), b.ints({1})) : value;
  };
  const ValueId chosen =
      b.add(ops::NonMaxSuppression{},
            {unsqueeze(b, boxes, {0}), unsqueeze(b, scores, {0, 1}), index_list(b, max_boxes),
             threshold(iou_threshold), threshold(score_threshold)});
  const ValueId indices = b.add(ops::Gather{.axis = 1}, {chosen, b.scalar(2, DType::kInt64)});
  return cast_to(b, indices, DType::kInt32);
}

}  // namespace octavo::arrays

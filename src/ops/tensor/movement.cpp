#include "ops/tensor/movement.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/strided_copy.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

// Copies `count` blocks of `bytes` each, the given numbers of bytes apart.
void copy_blocks(std::byte* to, size_t to_stride, const std::byte* from, size_t from_stride,
                 int64_t count, size_t bytes) {
  if (bytes == 0) return;
  for (int64_t i = 0; i < count; ++i) copy_bytes(to + i * to_stride, from + i * from_stride, bytes);
}

// The extents of Split's outputs along its axis.
Dims split_sizes(const InferContext& c, Dim whole) {
  const auto parts = static_cast<int64_t>(c.output_count());
  if (!c.has(1)) {
    if (!whole.known()) return parts == 1 ? Dims{whole} : Dims(parts);
    const int64_t size = ceil_div(whole.value(), parts);
    if (size * (parts - 1) > whole.value()) fail("cannot split {} in {}", whole.value(), parts);
    Dims sizes(parts, size);
    sizes.back() = whole.value() - size * (parts - 1);
    return sizes;
  }
  Dims sizes = integer_list(c, 1).value_or(Dims(parts));
  if (std::ssize(sizes) != parts) fail("it has {} outputs, but {} sizes", parts, sizes.size());
  Dim total = 0;
  for (const Dim size : sizes) {
    if (size.known() && size.value() < 0)
      fail("the sizes {} must not be negative", to_string(sizes));
    total = total + size;
  }
  merge(total, whole, "the sum of the sizes and the axis to split");
  return sizes;
}

SliceAxis slice_axis(int64_t extent, int64_t start, int64_t end, int64_t step) {
  if (step == 0) fail("a step is 0");
  if (extent == 0) return {};
  if (start < 0) start += extent;
  if (end < 0) end += extent;
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start, 0, last);
  end = std::clamp<int64_t>(end, step > 0 ? 0 : -1, last);
  if (step > 0 ? end <= start : end >= start) return {};
  const int64_t count = (end - start + (step > 0 ? -1 : 1)) / step + 1;
  return {start, count == 1 ? 1 : step, count};
}

Dim sliced_dim(Dim extent, Dim start, Dim end, Dim step) {
  if (extent.known() && start.known() && end.known() && step.known()) {
    return slice_axis(extent.value(), start.value(), end.value(), step.value()).count;
  }
  // Exporters write "to the end" as the limit of int32 or of int64.
  const bool to_end = end == extent || (end.known() && end.value() >= INT32_MAX);
  const bool to_front = end.known() && end.value() <= -INT32_MAX;
  return (start == 0 && step == 1 && to_end) || (start == -1 && step == -1 && to_front) ? extent
                                                                                        : Dim();
}

Dim padded_dim(Dim extent, Dim before, Dim after, bool needs_source) {
  constexpr int64_t kMaxElements = limits::kShapeElements.max;
  for (const Dim amount : {before, after}) {
    if (amount.known() && (amount.value() > kMaxElements || amount.value() < -kMaxElements)) {
      fail("a pad of {} is too large", amount.value());
    }
  }
  if (extent.known() && before.known() && after.known()) {
    const Dim kept =
        extent + std::min<int64_t>(before.value(), 0) + std::min<int64_t>(after.value(), 0);
    const Dim padded = extent + before + after;
    if (needs_source && kept.value() <= 0 && padded.value() > 0) {
      fail("only the constant mode can pad an empty axis");
    }
    return padded;
  }
  return extent + (before + after);
}

// For each position of a padded axis, the one that it copies, or -1 for the constant.
Ints pad_sources(std::string_view mode, int64_t extent, int64_t before, int64_t after) {
  // Negative amounts crop first.
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = extent - first + std::min<int64_t>(after, 0);
  Ints sources(extent + before + after);
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    const int64_t at = i - std::max<int64_t>(before, 0);
    if (at >= 0 && at < kept) {
      sources[i] = first + at;
    } else if (mode == "constant") {
      sources[i] = -1;
    } else if (mode == "edge" || kept == 1) {
      sources[i] = first + (at < 0 ? 0 : kept - 1);
    } else {
      const int64_t period = mode == "wrap" ? kept : 2 * (kept - 1);
      const int64_t phase = (at % period + period) % period;
      sources[i] = first + (phase < kept ? phase : period - phase);
    }
  }
  return sources;
}

Dim divided(Dim dim, Dim divisor) {
  if (!dim.known()) return divisor == 1 ? dim : Dim();
  if (dim.value() % divisor.value() != 0) {
    fail("dimension {} is not a multiple of {}", dim.value(), divisor.value());
  }
  return dim.value() / divisor.value();
}

Dims block_input(const InferContext& c, int64_t blocksize, const std::string& mode) {
  c.expect_inputs(1, 1);
  expect_rank(c, 0, 4, 4);
  choice_of("mode", mode, {"DCR", "CRD"});
  if (blocksize < 1) fail("blocksize is {}, but must be positive", blocksize);
  return c.type(0).dims.value_or(Dims(4));
}

}  // namespace

Ints permutation_of(const Transpose& op, int64_t rank) {
  if (op.perm.empty()) {
    Ints perm = iota(rank);
    std::ranges::reverse(perm);
    return perm;
  }
  if (std::ssize(op.perm) != rank) fail("perm {} does not fit rank {}", to_string(op.perm), rank);
  return normalize_axes(op.perm, rank);
}

void Transpose::infer(InferContext& c) const {
  infer_same(c, Kinds::kAny);
  const TensorType& x = c.type(0);
  if (!x.has_rank() && perm.empty()) return;
  const Dims dims = x.dims.value_or(Dims(perm.size()));
  c.set(0, {x.dtype, permuted(dims, permutation_of(*this, std::ssize(dims)))});
}

void Transpose::run(RunContext& c) const {
  c.set(0, transposed(c.input(0), permutation_of(*this, c.input(0).rank())));
}

void Concat::infer(InferContext& c) const {
  c.expect_inputs(std::max<size_t>(c.input_count(), 1), kAnyCount);
  std::optional<Dims> dims;
  std::optional<Dims> elements = Dims();
  Dim total = 0;
  for (size_t i = 0; i < c.input_count(); ++i) {
    expect_same_dtype(c, i, 0);
    const TensorType& part = c.type(i);
    total = total + part.dim(axis);
    const std::optional<Dims> own = c.elements(i);
    if (!own) elements.reset();
    if (elements) elements->insert(elements->end(), own->begin(), own->end());
    if (!part.has_rank()) continue;
    if (!dims) dims = part.dims;
    expect_rank(c, i, std::ssize(*dims), std::ssize(*dims));
    for (int64_t a = 0; a < part.rank(); ++a) {
      if (a == normalize_axis(axis, part.rank())) continue;
      (*dims)[a] = merge((*dims)[a], part.dim(a), "the dimensions off the axis of concatenation");
    }
  }
  if (dims) (*dims)[normalize_axis(axis, std::ssize(*dims))] = total;
  c.set(0, {c.type(0).dtype, dims});
  if (elements) c.set_elements(0, *elements);
}

void Concat::run(RunContext& c) const {
  Tensor result(c.output_dtype(0), c.output_shape(0));
  const AxisView view(result.shape(), axis);
  const size_t slice = view.inner * size_of(result.dtype());
  std::byte* to = result.bytes();
  for (size_t i = 0; i < c.input_count() && result.size() > 0; ++i) {
    const size_t bytes = AxisView(c.input(i).shape(), axis).extent * slice;
    copy_blocks(to, view.extent * slice, c.input(i).bytes(), bytes, view.outer, bytes);
    to += bytes;
  }
  c.set(0, result);
}

void Split::infer(InferContext& c) const {
  c.expect_inputs(1, 2);
  if (c.output_count() == 0 ||
      (num_outputs && *num_outputs != static_cast<int64_t>(c.output_count()))) {
    fail("it has {} outputs, but num_outputs is {}", c.output_count(), num_outputs.value_or(1));
  }
  const Dims sizes = split_sizes(c, c.type(0).dim(axis));
  const std::optional<Dims> elements = to_numbers(sizes) ? c.elements(0) : std::nullopt;
  int64_t first = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    TensorType part = c.type(0);
    if (part.dims) (*part.dims)[normalize_axis(axis, part.rank())] = sizes[i];
    c.set(i, part);
    if (!elements) continue;
    c.set_elements(i, {elements->begin() + first, elements->begin() + first + sizes[i].value()});
    first += sizes[i].value();
  }
}

void Split::run(RunContext& c) const {
  const AxisView view(c.input(0).shape(), axis);
  const size_t slice = view.inner * size_of(c.input(0).dtype());
  const std::byte* from = c.input(0).bytes();
  for (size_t i = 0; i < c.output_count(); ++i) {
    Tensor part(c.output_dtype(i), c.output_shape(i));
    const size_t bytes = part.size() == 0 ? 0 : part.byte_size() / view.outer;
    copy_blocks(part.bytes(), bytes, from, view.extent * slice, view.outer, bytes);
    from += bytes;
    c.set(i, part);
  }
}

std::vector<SliceAxis> resolve_slice(const Shape& shape, const Ints& starts, const Ints& ends,
                                     const Ints& axes, const Ints& steps) {
  const Ints listed =
      normalize_axes(axes.empty() ? iota(std::ssize(starts)) : axes, std::ssize(shape));
  if (ends.size() != starts.size() || listed.size() != starts.size() ||
      (!steps.empty() && steps.size() != starts.size())) {
    fail("its starts, ends, axes and steps must be equally many");
  }
  std::vector<SliceAxis> result;
  for (const int64_t extent : shape) result.push_back({0, 1, extent});
  for (size_t i = 0; i < listed.size(); ++i) {
    result[listed[i]] =
        slice_axis(shape[listed[i]], starts[i], ends[i], steps.empty() ? 1 : steps[i]);
  }
  return result;
}

void Slice::infer(InferContext& c) const {
  c.expect_inputs(3, 5);
  const TensorType& x = c.type(0);
  const std::optional<Dims> starts = integer_list(c, 1);
  const std::optional<Dims> ends = integer_list(c, 2);
  std::optional<Ints> axes = known_list(c, 3);
  std::optional<Dims> steps = integer_list(c, 4);
  if (!x.has_rank()) return c.set(0, x);
  if (!c.has(3) && starts) axes = iota(std::ssize(*starts));
  if (!axes) return c.set(0, {x.dtype, Dims(x.rank())});
  const size_t count = axes->size();
  if (!c.has(4)) steps = Dims(count, 1);
  const auto entry = [&](const std::optional<Dims>& list, size_t i) {
    return list ? (*list)[i] : Dim();
  };
  for (const std::optional<Dims>& list : {starts, ends, steps}) {
    if (list && list->size() != count)
      fail("its starts, ends, axes and steps must be equally many");
  }
  Dims dims = *x.dims;
  axes = normalize_axes(*axes, x.rank());
  for (size_t i = 0; i < count; ++i) {
    Dim& dim = dims[(*axes)[i]];
    dim = sliced_dim(dim, entry(starts, i), entry(ends, i), entry(steps, i));
  }
  c.set(0, {x.dtype, dims});

  const std::optional<Dims> elements = c.elements(0);
  if (!elements || count != 1) return;
  const auto bounds = to_numbers({entry(starts, 0), entry(ends, 0), entry(steps, 0)});
  if (!bounds) return;
  const SliceAxis slice =
      slice_axis(std::ssize(*elements), (*bounds)[0], (*bounds)[1], (*bounds)[2]);
  Dims taken;
  for (int64_t i = 0; i < slice.count; ++i)
    taken.push_back((*elements)[slice.start + i * slice.step]);
  c.set_elements(0, std::move(taken));
}

void Slice::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  const std::vector<SliceAxis> axes =
      resolve_slice(x.shape(), ints_or_empty(c, 1), ints_or_empty(c, 2), ints_or_empty(c, 3),
                    ints_or_empty(c, 4));
  Ints strides = strides_of(x.shape());
  int64_t offset = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    offset += axes[axis].start * strides[axis];
    strides[axis] *= axes[axis].step;
  }
  c.set(0, gather_strided(x, c.output_shape(0), strides, offset));
}

void Pad::infer(InferContext& c) const {
  c.expect_inputs(2, 4);
  choice_of("mode", mode, {"constant", "reflect", "edge", "wrap"});
  expect_same_dtype(c, 2, 0);
  if (c.constant(2) == nullptr || c.constant(2)->size() != 0) expect_one_element(c, 2);
  const TensorType& x = c.type(0);
  const std::optional<Dims> pads = integer_list(c, 1);
  std::optional<Ints> axes = known_list(c, 3);
  if (!x.has_rank()) return c.set(0, x);
  if (!c.has(3)) axes = iota(x.rank());
  if (!axes || !pads) return c.set(0, {x.dtype, Dims(x.rank())});
  const size_t count = axes->size();
  if (pads->size() != 2 * count) fail("it has {} pads, but {} axes to pad", pads->size(), count);
  Dims dims = *x.dims;
  axes = normalize_axes(*axes, x.rank());
  for (size_t i = 0; i < count; ++i) {
    Dim& dim = dims[(*axes)[i]];
    dim = padded_dim(dim, (*pads)[i], (*pads)[count + i], mode != "constant");
  }
  c.set(0, {x.dtype, dims});
}

void Pad::run(RunContext& c) const {
  Tensor result = c.input(0);
  const Ints pads = to_ints(c.input(1));
  const Ints axes = c.has(3) ? to_ints(c.input(3)) : iota(result.rank());
  const Tensor fill = c.has(2) && c.input(2).size() == 1 ? c.input(2) : Tensor();
  // Axes that shrink go first, so that no intermediate tensor is larger than both the input and the
  // output.
  Ints order = iota(std::ssize(axes));
  std::ranges::stable_partition(order,
                                [&](int64_t i) { return pads[i] + pads[axes.size() + i] < 0; });
  for (const int64_t i : order) {
    const int64_t after = pads[axes.size() + i];
    if (pads[i] == 0 && after == 0) continue;
    const int64_t extent = AxisView(result.shape(), axes[i]).extent;
    result = take(result, axes[i], pad_sources(mode, extent, pads[i], after), fill);
  }
  c.set(0, result);
}

void Expand::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  TensorType type = c.type(0);
  const std::optional<Dims> target = integer_list(c, 1);
  type.dims = type.dims && target ? std::optional(broadcast(*type.dims, *target)) : std::nullopt;
  c.set(0, type);
}

void Expand::run(RunContext& c) const {
  const Shape shape = c.output_shape(0);
  c.set(0, gather_strided(c.input(0), shape, broadcast_strides(c.input(0).shape(), shape)));
}

void Tile::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  const TensorType& x = c.type(0);
  std::optional<Dims> dims = integer_list(c, 1);
  if (!dims && x.has_rank()) dims = Dims(x.rank());
  if (!dims) return c.set(0, x);
  expect_rank(c, 0, std::ssize(*dims), std::ssize(*dims));
  for (int64_t axis = 0; axis < std::ssize(*dims); ++axis)
    (*dims)[axis] = (*dims)[axis] * x.dim(axis);
  c.set(0, {x.dtype, dims});
}

void Tile::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  const Ints repeats = to_ints(c.input(1));
  const Ints own = strides_of(x.shape());
  Shape shape;
  Ints strides;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    shape.insert(shape.end(), {repeats[axis], x.shape()[axis]});
    strides.insert(strides.end(), {0, own[axis]});
  }
  c.set(0, gather_strided(x, shape, strides).reshaped(c.output_shape(0)));
}

void DepthToSpace::infer(InferContext& c) const {
  const Dims in = block_input(c, blocksize, mode);
  const Dim block = blocksize;
  c.set(0, {c.type(0).dtype,
            Dims{in[0], divided(in[1], block * block), in[2] * block, in[3] * block}});
}

void DepthToSpace::run(RunContext& c) const {
  const Shape& in = c.input(0).shape();
  const Shape out = c.output_shape(0);
  const bool depth_last = mode == "DCR";
  const Shape blocks = depth_last ? Shape{in[0], blocksize, blocksize, out[1], in[2], in[3]}
                                  : Shape{in[0], out[1], blocksize, blocksize, in[2], in[3]};
  const Ints perm = depth_last ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3};
  c.set(0, transposed(c.input(0).reshaped(blocks), perm).reshaped(out));
}

void SpaceToDepth::infer(InferContext& c) const {
  const Dims in = block_input(c, blocksize, mode);
  const Dim block = blocksize;
  c.set(0, {c.type(0).dtype,
            Dims{in[0], in[1] * block * block, divided(in[2], block), divided(in[3], block)}});
}

void SpaceToDepth::run(RunContext& c) const {
  const Shape out = c.output_shape(0);
  const Shape blocks = {out[0], c.input(0).shape()[1], out[2], blocksize, out[3], blocksize};
  const Ints perm = mode == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  c.set(0, transposed(c.input(0).reshaped(blocks), perm).reshaped(out));
}

void Trilu::infer(InferContext& c) const {
  c.expect_inputs(1, 2);
  expect_rank(c, 0, 2, kAnyRank);
  expect_kind(c, 1, Kinds::kIntegers);
  expect_one_element(c, 1);
  c.set(0, c.type(0));
}

void Trilu::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  Tensor result(x.dtype(), x.shape());
  const AxisView view(x.shape(), -2);
  const int64_t k = std::clamp(c.has(1) ? to_ints(c.input(1))[0] : 0, -view.extent, view.inner);
  const size_t size = size_of(x.dtype());
  for (int64_t row = 0; row < view.outer * view.extent && x.size() > 0; ++row) {
    const int64_t diagonal = row % view.extent + k;
    const int64_t begin = upper ? std::clamp<int64_t>(diagonal, 0, view.inner) : 0;
    const int64_t end = upper ? view.inner : std::clamp<int64_t>(diagonal + 1, 0, view.inner);
    const size_t offset = (row * view.inner + begin) * size;
    copy_bytes(result.bytes() + offset, x.bytes() + offset, (end - begin) * size);
  }
  c.set(0, result);
}

void ReverseSequence::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  if ((batch_axis != 0 && batch_axis != 1) || time_axis != 1 - batch_axis) {
    fail("of batch_axis and time_axis, one must be 0 and the other 1");
  }
  expect_rank(c, 0, 2, kAnyRank);
  expect_rank(c, 1, 1, 1);
  expect_kind(c, 1, Kinds::kIntegers);
  merge(c.type(0).dim(batch_axis), c.type(1).dim(0), "the batch and the number of lengths");
  c.set(0, c.type(0));
}

void ReverseSequence::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  Tensor result = x.clone();
  const Ints strides = strides_of(x.shape());
  const size_t size = size_of(x.dtype());
  const Ints lengths = to_ints(c.input(1));
  for (int64_t b = 0; b < std::ssize(lengths); ++b) {
    if (lengths[b] < 0 || lengths[b] > x.shape()[time_axis]) {
      fail("length {} does not fit sequences of {}", lengths[b], x.shape()[time_axis]);
    }
    const auto at = [&](int64_t t) {
      return (b * strides[batch_axis] + t * strides[time_axis]) * size;
    };
    for (int64_t t = 0; t < lengths[b] && x.size() > 0; ++t) {
      copy_bytes(result.bytes() + at(t), x.bytes() + at(lengths[b] - 1 - t), strides[1] * size);
    }
  }
  c.set(0, result);
}

}  // namespace octavo::ops

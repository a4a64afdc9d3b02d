#include "ops/tensor/sorting.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {

void TopK::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  expect_kind(c, 0, Kinds::kNumbers);
  expect_one_element(c, 1);
  const Dim k = integer_list(c, 1).value_or(Dims(1))[0];
  const Dim extent = c.type(0).dim(axis);
  if (conflict(k, extent) && k.value() > extent.value()) {
    fail("k is {}, but axis {} has only {} elements", k.value(), axis, extent.value());
  }
  std::optional<Dims> dims = c.type(0).dims;
  if (dims) (*dims)[normalize_axis(axis, std::ssize(*dims))] = k;
  c.set(0, {c.type(0).dtype, dims});
  c.set(1, {DType::kInt64, dims});
}

void TopK::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  Tensor values(x.dtype(), c.output_shape(0));
  Ints indices(values.size());
  const AxisView in(x.shape(), axis);
  const AxisView out(values.shape(), axis);
  const size_t size = size_of(x.dtype());
  const Ints keys = order_keys(x);
  std::vector<std::pair<int64_t, int64_t>> line(values.size() > 0 ? in.extent : 0);
  for (int64_t n = 0; n < in.outer * in.inner && !line.empty(); ++n) {
    const int64_t o = n / in.inner;
    const int64_t i = n % in.inner;
    // Among equals the lower index comes first.
    for (int64_t p = 0; p < in.extent; ++p) {
      const int64_t key = keys[in.offset(o, p, i)];
      line[p] = {largest ? ~key : key, p};
    }
    std::partial_sort(line.begin(), line.begin() + out.extent, line.end());
    for (int64_t p = 0; p < out.extent; ++p) {
      indices[out.offset(o, p, i)] = line[p].second;
      copy_bytes(values.bytes() + out.offset(o, p, i) * size,
                 x.bytes() + in.offset(o, line[p].second, i) * size, size);
    }
  }
  c.set(0, values);
  c.set_ints(1, indices);
}

void Unique::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  std::optional<Dims> dims = axis ? c.type(0).dims : Dims(1);
  if (dims) (*dims)[normalize_axis(axis.value_or(0), std::ssize(*dims))] = Dim();
  c.set(0, {c.type(0).dtype, dims});
  for (const size_t output : {1, 2, 3}) c.set(output, {DType::kInt64, Dims(1)});
}

void Unique::run(RunContext& c) const {
  const Tensor x = axis ? c.input(0) : c.input(0).reshaped({c.input(0).size()});
  const AxisView view(x.shape(), axis.value_or(0));
  if (x.size() == 0 && view.extent > 1) unsupported("its slices along the axis are empty");
  const Ints keys = order_keys(x);
  std::map<Ints, Ints> places;  // The positions of each distinct slice.
  for (int64_t p = 0; p < view.extent; ++p) {
    Ints slice;
    for (int64_t o = 0; o < view.outer && !keys.empty(); ++o) {
      for (int64_t i = 0; i < view.inner; ++i) slice.push_back(keys[view.offset(o, p, i)]);
    }
    places[slice].push_back(p);
  }
  std::vector<Ints> groups;
  groups.reserve(places.size());
  for (auto& entry : places) groups.push_back(std::move(entry.second));
  if (!sorted) std::ranges::sort(groups);

  Ints firsts;
  Ints inverse(view.extent);
  Ints counts;
  for (const Ints& group : groups) {
    for (const int64_t p : group) inverse[p] = std::ssize(firsts);
    firsts.push_back(group.front());
    counts.push_back(std::ssize(group));
  }
  c.set(0, take(x, axis.value_or(0), firsts));
  c.set(1, Tensor::of({std::ssize(firsts)}, firsts));
  c.set(2, Tensor::of({view.extent}, inverse));
  c.set(3, Tensor::of({std::ssize(counts)}, counts));
}

}  // namespace octavo::ops

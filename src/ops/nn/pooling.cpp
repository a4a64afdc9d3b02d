#include "ops/nn/pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/dtype.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "ops/operands.h"

namespace octavo::ops {
namespace {

// What one window covers.
struct Region {
  Ints offsets;        // The offsets of its elements in a plane of the input.
  double padded_size;  // The number of its positions that lie in the input or the padding.
};

Region region_at(const std::vector<WindowAxis>& axes, const Ints& index) {
  Region region{{0}, 1};
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& axis = axes[i];
    const int64_t start = index[i] * axis.stride - axis.pad_begin;
    const auto taps_before = [&](int64_t limit) {
      return std::min(axis.kernel, ceil_div(std::max<int64_t>(limit - start, 0), axis.dilation));
    };
    const int64_t end = taps_before(axis.input);
    Ints offsets;
    for (const int64_t outer : region.offsets) {
      for (int64_t tap = taps_before(0); tap < end; ++tap) {
        offsets.push_back(outer * axis.input + start + tap * axis.dilation);
      }
    }
    region.offsets = std::move(offsets);
    region.padded_size *= static_cast<double>(taps_before(axis.input + axis.pad_end));
  }
  return region;
}

// Gives an output element from its window in the plane that starts at `plane_start`.
using RegionReducer =
    FunctionRef<double(const Region& region, int64_t plane_start, int64_t output)>;

void pool(RunContext& c, const Window& window, bool ceil_mode, RegionReducer reduce) {
  const Ints input = spatial(c.input(0).shape());
  const Shape y_shape = c.output_shape(0);
  const Ints output = spatial(y_shape);
  const std::vector<WindowAxis> axes = resolve(window, input, window.kernel_shape, ceil_mode);
  const int64_t input_plane = element_count(input);
  const int64_t output_plane = element_count(output);
  std::vector<double> y(element_count(y_shape));
  Ints index(output.size());
  for (int64_t o = 0; o < output_plane && !y.empty(); ++o, next_index(index, output)) {
    const Region region = region_at(axes, index);
    for (int64_t plane = 0; plane < y_shape[0] * y_shape[1]; ++plane) {
      const int64_t at = plane * output_plane + o;
      y[at] = reduce(region, plane * input_plane, at);
    }
  }
  c.set_doubles(0, y);
}

Dims windowed_dims(const InferContext& c, const Window& window) {
  if (window.kernel_shape.empty()) fail("kernel_shape is missing");
  return dims_of_rank(c, 0, "for this kernel_shape the input", std::ssize(window.kernel_shape) + 2);
}

TensorType pooled_type(const InferContext& c, const Window& window, bool ceil_mode) {
  c.expect_inputs(1, 1);
  const Dims x = windowed_dims(c, window);
  const Dims extents = window_output(window, spatial(x), to_dims(window.kernel_shape), ceil_mode);
  return {c.type(0).dtype, with_leading(x[0], x[1], extents)};
}

void infer_global(InferContext& c) {
  c.expect_inputs(1, 1);
  TensorType y = c.type(0);
  expect_spatial(y);
  if (y.dims) std::fill(y.dims->begin() + 2, y.dims->end(), 1);
  c.set(0, y);
}

void pool_globally(RunContext& c, FunctionRef<double(std::span<const double>)> reduce) {
  const std::vector<double> x = to_doubles(c.input(0));
  const int64_t plane = element_count(spatial(c.input(0).shape()));
  std::vector<double> y(element_count(c.output_shape(0)));
  for (size_t i = 0; i < y.size(); ++i) y[i] = reduce(std::span(x).subspan(i * plane, plane));
  c.set_doubles(0, y);
}

void check_power(int64_t p) {
  if (p < 1) fail("p is {}, but must be at least 1", p);
}

// The maximum of no elements.
double lowest_value(DType dtype) {
  return is_integer(dtype) ? static_cast<double>(lowest_of(dtype))
                           : std::numeric_limits<float>::lowest();
}

int64_t to_column_major(int64_t offset, const Ints& extents) {
  int64_t result = 0;
  for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) {
    result = result * *extent + offset % *extent;
    offset /= *extent;
  }
  return result;
}

}  // namespace

void MaxPool::infer(InferContext& c) const {
  if (storage_order != 0 && storage_order != 1) {
    fail("storage_order is {}, but must be 0 or 1", storage_order);
  }
  const TensorType y = pooled_type(c, window, ceil_mode);
  c.set(0, y);
  c.set(1, {DType::kInt64, y.dims});
}

void MaxPool::run(RunContext& c) const {
  const std::vector<double> x = to_doubles(c.input(0));
  const Ints extents = spatial(c.input(0).shape());
  Ints indices(c.output_count() > 1 ? element_count(c.output_shape(0)) : 0, -1);
  pool(c, window, ceil_mode, [&](const Region& region, int64_t plane_start, int64_t output) {
    if (region.offsets.empty()) return lowest_value(c.input(0).dtype());
    const double* plane = &x[plane_start];
    int64_t best = region.offsets[0];
    for (const int64_t offset : region.offsets) {
      if (plane[offset] > plane[best] || std::isnan(plane[best])) best = offset;
    }
    if (!indices.empty()) {
      indices[output] = plane_start + (storage_order == 0 ? best : to_column_major(best, extents));
    }
    return plane[best];
  });
  c.set_ints(1, indices);
}

void AveragePool::infer(InferContext& c) const {
  float_input(c, 0);
  c.set(0, pooled_type(c, window, ceil_mode));
}

void AveragePool::run(RunContext& c) const {
  const std::vector<double> x = to_doubles(c.input(0));
  pool(c, window, ceil_mode, [&](const Region& region, int64_t plane_start, int64_t) {
    if (region.offsets.empty()) return 0.0;
    double sum = 0;
    for (const int64_t offset : region.offsets) sum += x[plane_start + offset];
    return sum /
           (count_include_pad ? region.padded_size : static_cast<double>(region.offsets.size()));
  });
}

void LpPool::infer(InferContext& c) const {
  check_power(p);
  float_input(c, 0);
  c.set(0, pooled_type(c, window, ceil_mode));
}

void LpPool::run(RunContext& c) const {
  const std::vector<double> x = to_doubles(c.input(0));
  const auto power = static_cast<double>(p);
  pool(c, window, ceil_mode, [&](const Region& region, int64_t plane_start, int64_t) {
    double sum = 0;
    for (const int64_t at : region.offsets) sum += std::pow(std::fabs(x[plane_start + at]), power);
    return std::pow(sum, 1 / power);
  });
}

void GlobalAveragePool::infer(InferContext& c) const {
  float_input(c, 0);
  infer_global(c);
}

void GlobalAveragePool::run(RunContext& c) const {
  pool_globally(c, [](std::span<const double> plane) {
    return std::accumulate(plane.begin(), plane.end(), 0.0) / static_cast<double>(plane.size());
  });
}

void GlobalMaxPool::infer(InferContext& c) const { infer_global(c); }

void GlobalMaxPool::run(RunContext& c) const {
  pool_globally(c, [&](std::span<const double> plane) {
    return plane.empty() ? lowest_value(c.input(0).dtype()) : std::ranges::max(plane);
  });
}

void GlobalLpPool::infer(InferContext& c) const {
  check_power(p);
  float_input(c, 0);
  infer_global(c);
}

void GlobalLpPool::run(RunContext& c) const {
  const auto power = static_cast<double>(p);
  pool_globally(c, [&](std::span<const double> plane) {
    double sum = 0;
    for (const double value : plane) sum += std::pow(std::fabs(value), power);
    return std::pow(sum, 1 / power);
  });
}

void MaxUnpool::infer(InferContext& c) const {
  c.expect_inputs(2, 3);
  Dims dims = windowed_dims(c, window);
  const size_t rank = window.kernel_shape.size();
  expect_kind(c, 1, Kinds::kIntegers);
  expect_dims(c, 1, "the indices", dims);
  window_output(window, Dims(rank), to_dims(window.kernel_shape));
  const auto dilated = [](int64_t dilation) { return dilation != 1; };
  if (window.auto_pad != "NOTSET" || std::ranges::any_of(window.dilations, dilated)) {
    unsupported("auto_pad and dilations are not supported; give the output's shape instead");
  }
  if (c.has(2)) {
    expect_dims(c, 2, "the output's shape", {std::ssize(dims)});
    expect_kind(c, 2, Kinds::kIntegers);
    return c.set(0, {c.type(0).dtype, c.elements(2).value_or(Dims(dims.size()))});
  }
  for (size_t i = 0; i < rank; ++i) {
    const int64_t stride = window.strides.empty() ? 1 : window.strides[i];
    const int64_t padding = window.pads.empty() ? 0 : window.pads[i] + window.pads[rank + i];
    dims[i + 2] = dims[i + 2] * stride + (window.kernel_shape[i] - stride - padding);
  }
  c.set(0, {c.type(0).dtype, dims});
}

void MaxUnpool::run(RunContext& c) const {
  const std::vector<double> x = to_doubles(c.input(0));
  const Ints indices = to_ints(c.input(1));
  std::vector<double> y(element_count(c.output_shape(0)));
  for (size_t i = 0; i < x.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= std::ssize(y)) {
      fail("index {} is out of range for an output of {} elements", indices[i], y.size());
    }
    y[indices[i]] = x[i];
  }
  c.set_doubles(0, y);
}

}  // namespace octavo::ops

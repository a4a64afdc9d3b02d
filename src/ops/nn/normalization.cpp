#include "ops/nn/normalization.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "base/strided_copy.h"
#include "ops/operands.h"

namespace octavo::ops {
namespace {

using Doubles = std::vector<double>;

void infer_along_axis(InferContext& c, int64_t axis) {
  c.expect_inputs(1, 1);
  const TensorType& x = float_input(c, 0);
  if (x.has_rank()) normalize_axis(axis, x.rank());
  c.set(0, x);
}

// Sets the output to the input, with each line along `axis` changed by `change`.
void map_lines(RunContext& c, int64_t axis, FunctionRef<void(Doubles&)> change) {
  const Tensor& x = c.input(0);
  Doubles values = to_doubles(x);
  const auto [outer, length, inner] = AxisView(x.shape(), axis);
  Doubles line(values.empty() ? 0 : length);
  for (int64_t block = 0; block < x.size(); block += length * inner) {
    for (int64_t start = block; start < block + inner; ++start) {
      for (int64_t i = 0; i < length; ++i) line[i] = values[start + i * inner];
      change(line);
      for (int64_t i = 0; i < length; ++i) values[start + i * inner] = line[i];
    }
  }
  c.set_doubles(0, values);
}

void subtract_maximum(Doubles& line) {
  const double maximum = std::ranges::max(line);
  for (double& value : line) value -= maximum;
}

// A vector is a batch with one channel.
Dim channels_of(const TensorType& x) { return x.has_rank() && x.rank() < 2 ? 1 : x.dim(1); }

void infer_with_channel_parameters(InferContext& c, size_t input_count) {
  c.expect_inputs(input_count, input_count);
  const TensorType& x = float_input(c, 0);
  if (x.has_rank() && x.rank() == 0) fail("the input is a scalar, but must have a batch axis");
  Dim channels = channels_of(x);
  for (size_t i = 1; i < input_count; ++i) {
    expect_dims(c, i, "each parameter", {channels});
    if (const Dim own = float_input(c, i).dim(0); own.known()) channels = own;
  }
  TensorType y = x;
  if (y.has_rank() && y.rank() > 1) (*y.dims)[1] = channels;
  c.set(0, std::move(y));
}

int64_t plane_size(const Tensor& x) {
  return element_count(x.shape(), std::min<int64_t>(2, x.rank()), x.rank());
}

// Sets the output to `values` with the scale and the bias of their channels, inputs 1 and 2.
void scale_channels(RunContext& c, Doubles values) {
  const Doubles scale = to_doubles(c.input(1));
  const Doubles bias = to_doubles(c.input(2));
  const int64_t plane = plane_size(c.input(0));
  for (int64_t start = 0; start < std::ssize(values); start += plane) {
    const size_t channel = start / plane % scale.size();
    for (int64_t i = start; i < start + plane; ++i) {
      values[i] = values[i] * scale[channel] + bias[channel];
    }
  }
  c.set_doubles(0, values);
}

struct Standardized {
  Doubles values;
  Doubles means;
  Doubles inverse_deviations;
};

enum class Center { kOnMean, kOnZero };

// Cuts `x` into `count` consecutive blocks, and scales each to a standard deviation of 1.
Standardized standardize(const Tensor& x, int64_t count, double epsilon, Center center) {
  Standardized result{to_doubles(x), Doubles(count), Doubles(count)};
  for (int64_t b = 0; b < count; ++b) {
    const int64_t size = x.size() / count;
    const std::span<double> block = std::span(result.values).subspan(b * size, size);
    double sum = 0;
    for (const double value : block) sum += value;
    const double mean = center == Center::kOnMean ? sum / static_cast<double>(size) : 0;
    double squares = 0;
    for (const double value : block) squares += (value - mean) * (value - mean);
    const double inverse = 1 / std::sqrt(squares / static_cast<double>(size) + epsilon);
    for (double& value : block) value = (value - mean) * inverse;
    result.means[b] = mean;
    result.inverse_deviations[b] = inverse;
  }
  return result;
}

// Sets output 0, and returns the dimensions of the statistics.
std::optional<Dims> infer_over_last_axes(InferContext& c, int64_t axis) {
  const TensorType& x = float_input(c, 0);
  c.set(0, x);
  if (!x.has_rank()) return std::nullopt;
  for (size_t i = 1; i < c.input_count(); ++i) {
    if (!c.has(i)) continue;
    expect_broadcasts_to(float_input(c, i).dims, i == 1 ? "the scale" : "the bias", *x.dims);
  }
  Dims dims = *x.dims;
  std::fill(dims.begin() + normalize_axis(axis, x.rank()), dims.end(), 1);
  return dims;
}

void normalize_last_axes(RunContext& c, int64_t axis, double epsilon, Center center) {
  const Tensor& x = c.input(0);
  const int64_t rows = element_count(x.shape(), 0, normalize_axis(axis, x.rank()));
  Standardized result = standardize(x, rows, epsilon, center);
  const auto parameter = [&](size_t input) {
    const Tensor& tensor = c.input(input);
    return to_doubles(
        gather_strided(tensor, x.shape(), broadcast_strides(tensor.shape(), x.shape())));
  };
  const Doubles scale = parameter(1);
  const Doubles bias = c.has(2) ? parameter(2) : Doubles(scale.size());
  for (size_t i = 0; i < scale.size(); ++i)
    result.values[i] = result.values[i] * scale[i] + bias[i];
  c.set_doubles(0, result.values);
  c.set_doubles(1, result.means);
  c.set_doubles(2, result.inverse_deviations);
}

}  // namespace

void Softmax::infer(InferContext& c) const { infer_along_axis(c, axis); }

void Softmax::run(RunContext& c) const {
  map_lines(c, axis, [](Doubles& line) {
    subtract_maximum(line);
    double sum = 0;
    for (double& value : line) {
      value = std::exp(value);
      sum += value;
    }
    for (double& value : line) value /= sum;
  });
}

void LogSoftmax::infer(InferContext& c) const { infer_along_axis(c, axis); }

void LogSoftmax::run(RunContext& c) const {
  map_lines(c, axis, [](Doubles& line) {
    subtract_maximum(line);
    // The sum leaves out the maximum's own term of 1, beside which tiny terms would be rounded
    // away.
    const double* const largest = &*std::ranges::max_element(line);
    double rest = std::expm1(*largest);
    for (const double& value : line) rest += &value == largest ? 0 : std::exp(value);
    const double logarithm = std::log1p(rest);
    for (double& value : line) value -= logarithm;
  });
}

void Hardmax::infer(InferContext& c) const { infer_along_axis(c, axis); }

void Hardmax::run(RunContext& c) const {
  map_lines(c, axis, [](Doubles& line) {
    const auto best = std::ranges::max_element(line);
    std::ranges::fill(line, 0);
    *best = 1;
  });
}

void BatchNormalization::infer(InferContext& c) const { infer_with_channel_parameters(c, 5); }

void BatchNormalization::run(RunContext& c) const {
  Doubles values = to_doubles(c.input(0));
  const Doubles mean = to_doubles(c.input(3));
  const Doubles variance = to_doubles(c.input(4));
  const int64_t plane = plane_size(c.input(0));
  for (int64_t start = 0; start < std::ssize(values); start += plane) {
    const size_t channel = start / plane % mean.size();
    const double inverse = 1 / std::sqrt(variance[channel] + epsilon);
    for (int64_t i = start; i < start + plane; ++i)
      values[i] = (values[i] - mean[channel]) * inverse;
  }
  scale_channels(c, std::move(values));
}

void InstanceNormalization::infer(InferContext& c) const {
  expect_spatial(c.type(0));
  infer_with_channel_parameters(c, 3);
}

void InstanceNormalization::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  scale_channels(c, standardize(x, x.shape()[0] * x.shape()[1], epsilon, Center::kOnMean).values);
}

void GroupNormalization::infer(InferContext& c) const {
  infer_with_channel_parameters(c, 3);
  const Dim channels = channels_of(c.type(0));
  if (num_groups < 1 ||
      (channels.known() && (channels == 0 || channels.value() % num_groups != 0))) {
    fail("{} channels cannot be split into {} groups", to_string(channels), num_groups);
  }
}

void GroupNormalization::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  scale_channels(c, standardize(x, x.shape()[0] * num_groups, epsilon, Center::kOnMean).values);
}

void LayerNormalization::infer(InferContext& c) const {
  c.expect_inputs(2, 3);
  const TensorType statistics{DType::kFloat32, infer_over_last_axes(c, axis)};
  c.set(1, statistics);
  c.set(2, statistics);
}

void LayerNormalization::run(RunContext& c) const {
  normalize_last_axes(c, axis, epsilon, Center::kOnMean);
}

void RMSNormalization::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  infer_over_last_axes(c, axis);
  c.set(0, {float_input(c, 1).dtype, c.type(0).dims});
}

void RMSNormalization::run(RunContext& c) const {
  normalize_last_axes(c, axis, epsilon, Center::kOnZero);
}

void LpNormalization::infer(InferContext& c) const {
  if (p != 1 && p != 2) fail("p is {}, but must be 1 or 2", p);
  infer_along_axis(c, axis);
}

void LpNormalization::run(RunContext& c) const {
  map_lines(c, axis, [&](Doubles& line) {
    double sum = 0;
    for (const double value : line) sum += p == 1 ? std::fabs(value) : value * value;
    const double norm = p == 1 ? sum : std::sqrt(sum);
    for (double& value : line) value = norm == 0 ? 0 : value / norm;
  });
}

void LRN::infer(InferContext& c) const {
  if (size < 1) fail("size is {}, but must be at least 1", size);
  infer_along_axis(c, 1);
}

void LRN::run(RunContext& c) const {
  map_lines(c, 1, [&](Doubles& line) {
    const Doubles x = line;
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t last = std::min(i + size / 2, std::ssize(x) - 1);
      double squares = 0;
      for (int64_t j = std::max<int64_t>(i - (size - 1) / 2, 0); j <= last; ++j) {
        squares += x[j] * x[j];
      }
      line[i] /= std::pow(bias + alpha * squares / static_cast<double>(size), beta);
    }
  });
}

}  // namespace octavo::ops

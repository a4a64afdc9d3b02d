#include "tune/evaluator/noise.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dtype.h"

namespace octavo::tuning {
namespace {

// The noise of an output that is not finite, or whose shape differs from its reference's.
constexpr double kMismatch = 1;

// Rarer classes decide nothing, and their probabilities may underflow.
constexpr double kMinProbability = 1e-20;

// The length of the last axis that is longer than 1.
size_t row_length(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const auto found = std::find_if(shape.rbegin(), shape.rend(), [](int64_t n) { return n > 1; });
  return found == shape.rend() ? 1 : *found;
}

bool holds_probabilities(const Tensor& tensor) {
  const std::vector<double> values = to_doubles(tensor);
  const size_t length = row_length(tensor);
  if (length < 2) return false;
  for (size_t first = 0; first < values.size(); first += length) {
    if (!are_probabilities(std::span(values).subspan(first, length))) return false;
  }
  return true;
}

std::vector<double> compared_values(const Tensor& tensor, bool probabilities) {
  std::vector<double> values = to_doubles(tensor);
  if (!probabilities) return values;
  const size_t length = row_length(tensor);
  for (double& value : values) value = logit_of(value);
  for (double* row = values.data(); row != values.data() + values.size(); row += length) {
    const double mean = std::accumulate(row, row + length, 0.0) / static_cast<double>(length);
    std::for_each(row, row + length, [&](double& value) { value -= mean; });
  }
  return values;
}

}  // namespace

bool are_probabilities(std::span<const double> row) {
  return std::ranges::none_of(row, [](double value) { return value < 0; }) &&
         std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 1e-3;
}

double logit_of(double probability) { return std::log(std::max(probability, kMinProbability)); }

NoiseMeter::NoiseMeter(const std::vector<std::vector<Tensor>>& typical)
    : outputs_(typical.front().size()) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Output& output = outputs_[i];
    any_float_ = any_float_ || is_float(typical.front()[i].dtype());
    for (const auto& sample : typical)
      output.probabilities = output.probabilities && holds_probabilities(sample[i]);
    for (const auto& sample : typical) {
      for (const double value : compared_values(sample[i], output.probabilities)) {
        if (std::isfinite(value))
          output.power += value * value / static_cast<double>(typical.size());
      }
    }
    if (output.power == 0) output.power = 1;
  }
}

double NoiseMeter::operator()(const std::vector<Tensor>& outputs,
                              const std::vector<Tensor>& reference) const {
  double total = 0;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (is_float(reference[i].dtype()) != any_float_) continue;
    if (outputs[i].shape() != reference[i].shape()) {
      total += kMismatch;
      continue;
    }
    const std::vector<double> actual = compared_values(outputs[i], outputs_[i].probabilities);
    const std::vector<double> expected = compared_values(reference[i], outputs_[i].probabilities);
    double noise = 0;
    for (size_t k = 0; k < actual.size(); ++k) {
      if (actual[k] == expected[k] || std::isnan(expected[k])) continue;
      const double error = actual[k] - expected[k];
      noise +=
          any_float_ ? error * error / outputs_[i].power : 1 / static_cast<double>(actual.size());
    }
    total += std::isfinite(noise) ? noise : kMismatch;
  }
  return total;
}

}  // namespace octavo::tuning

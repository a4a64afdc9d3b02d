#include "quant/weights/fit_weights.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "quant/weights/gptq.h"

namespace octavo {
namespace {

constexpr int64_t kTrialRows = 32;

// A refit must take away this share of the error; less may be chance, and is not worth its time.
constexpr double kMinGainOfRefit = 0.02;

// The share of the time of multiplying that a span saves on AVX2, against a span of 1. One of 2
// saves none.
struct Saving {
  int span;
  double time;
};
constexpr std::array<Saving, 2> kSavings = {{{4, 0.18}, {8, 0.27}}};

// Some of the outputs of each group, evenly spread.
FloatWeights some_rows(const FloatWeights& all) {
  FloatWeights some{all.layer};
  const int64_t outputs = std::min(all.layer.outputs, ceil_div(kTrialRows, all.layer.groups));
  some.layer.outputs = outputs;
  Floats weights;
  for (int64_t r = 0; r < some.layer.rows(); ++r) {
    const int64_t source = r * all.layer.outputs / outputs;
    weights.insert(weights.end(), all.row(source).begin(), all.row(source).end());
    some.bias.push_back(all.bias[source]);
  }
  some.matrix = Tensor::of({some.layer.rows(), all.layer.depth()}, weights);
  return some;
}

// Measures weights on the held-out patches. Errors are variances of the output, summed over its
// channels, with the input counted in steps.
class Trial {
 public:
  Trial(const FloatWeights& floats, const Im2colRows& patches, const Algebra& algebra)
      : floats_(floats), patches_(patches), algebra_(algebra) {
    if (patches.has_drift()) drift_ = outputs(patches.drift, floats.matrix, Im2colRows::kDriftUnit);
  }

  struct Errors {
    double own = 0;    // From these weights alone.
    double total = 0;  // Against the float network.
  };

  Errors measure(const QuantizedWeights& integers) const {
    Tensor difference = floats_.matrix.clone();
    const std::span<float> values = difference.values<float>();
    const std::span<const int8_t> rounded = integers.matrix.values<int8_t>();
    const int64_t depth = floats_.layer.depth();
    for (int64_t r = 0; r < floats_.layer.rows(); ++r) {
      for (int64_t k = r * depth; k < (r + 1) * depth; ++k)
        values[k] = static_cast<float>(rounded[k]) * integers.scales[r] - values[k];
    }
    const std::vector<Matrix> groups = outputs(patches_.inputs, difference, 1);
    Errors errors;
    for (size_t g = 0; g < groups.size(); ++g) {
      for (int64_t n = 0; n < patches_.held_out(); ++n) {
        for (int64_t c = 0; c < floats_.layer.outputs; ++c) {
          const double own = groups[g][n][c];
          const double total = drift_.empty() ? own : own - drift_[g][n][c];
          errors.own += own * own;
          errors.total += total * total;
        }
      }
    }
    const auto count = static_cast<double>(patches_.held_out());
    return {errors.own / count, errors.total / count};
  }

  // What the rounding of the inputs adds. Zeros are exact.
  double input_noise() const {
    const int64_t depth = floats_.layer.depth();
    std::vector<int32_t> live(patches_.width());
    for (int64_t n = 0; n < patches_.held_out(); ++n) {
      const uint8_t* patch = held_out(patches_.inputs) + n * patches_.width();
      for (size_t k = 0; k < live.size(); ++k) live[k] += patch[k] != patches_.zero_point ? 1 : 0;
    }
    double noise = 0;
    for (int64_t r = 0; r < floats_.layer.rows(); ++r) {
      const std::span<const float> row = floats_.row(r);
      const int32_t* counts = &live[r / floats_.layer.outputs * depth];
      for (int64_t k = 0; k < depth; ++k) noise += double{row[k]} * row[k] * counts[k];
    }
    return noise / 12 / static_cast<double>(patches_.held_out());
  }

 private:
  const uint8_t* held_out(const Tensor& patches) const {
    return &patches.values<uint8_t>()[patches_.fitting * patches_.width()];
  }

  // For each group, less their means and times `unit`.
  std::vector<Matrix> outputs(const Tensor& patches, const Tensor& weights, float unit) const {
    const int64_t depth = floats_.layer.depth();
    const int64_t rows = floats_.layer.outputs;
    std::vector<Matrix> groups(floats_.layer.groups);
    algebra_.for_each(floats_.layer.groups, [&](int64_t g, const Algebra& algebra) {
      groups[g] = algebra.multiply(
          {held_out(patches) + g * depth, patches_.held_out(), depth, patches_.width()},
          by_columns(&weights.values<float>()[g * rows * depth], depth), rows);
      groups[g].centre_columns(unit);
    });
    return groups;
  }

  const FloatWeights& floats_;
  const Im2colRows& patches_;
  const Algebra& algebra_;
  std::vector<Matrix> drift_;
};

// One way to round, tried on some rows.
struct Candidate {
  FittedWeights weights;
  Trial::Errors errors;
};

}  // namespace

int64_t im2col_rows_wanted(const WeightedLayer& layer) {
  return std::clamp<int64_t>(32 * layer.depth(), 2048, 8192);
}

FittedWeights fit_weights(const FloatWeights& floats, const WeightGrid& grid, double worth,
                          float input_scale, const Im2colRows& patches, const Algebra& algebra) {
  if (patches.fitting < 2 || patches.held_out() < 2)
    return {round_weights(floats, grid, input_scale), grid};
  const Gptq compensation(floats.layer, patches, algebra);
  const auto rounded = [&](const FloatWeights& rows, FittedWeights way, const Gptq::Refit& refit) {
    way.integers = round_weights(rows, way.grid, input_scale);
    if (way.compensated)
      compensation.round(rows, {rows.layer, way.grid.span}, refit, way.refit, way.integers);
    return way;
  };
  const FloatWeights some = some_rows(floats);
  const Trial trial(some, patches, algebra);
  Gptq::Refit refit;
  const auto attempt = [&](const WeightGrid& on, bool compensated, float share) {
    FittedWeights weights = rounded(some, {{}, on, compensated, share}, refit);
    const Trial::Errors errors = trial.measure(weights.integers);
    return Candidate{std::move(weights), errors};
  };

  Candidate best = attempt(grid, true, 0);
  const double input_noise = trial.input_noise();
  const double price = worth * (input_noise + best.errors.own);
  double least_cost = best.errors.own;
  for (const auto [span, time] : kSavings) {
    if (worth == 0 || span <= grid.span || span > longest_span(floats.layer)) continue;
    WeightGrid wider = grid;
    wider.span = span;
    Candidate tried = attempt(wider, true, 0);
    const double cost = tried.errors.own - price * time;
    if (cost > least_cost) continue;
    least_cost = cost;
    best = std::move(tried);
  }
  Candidate nearest = attempt(best.weights.grid, false, 0);
  const RoundingErrors errors{input_noise, nearest.errors.own,
                              std::min(nearest.errors.own, best.errors.own)};
  if (nearest.errors.own <= best.errors.own) best = std::move(nearest);

  if (patches.has_drift()) {
    refit = compensation.refit(some);
    double to_beat = (1 - kMinGainOfRefit) * best.errors.total;
    for (const float share : {0.5F, 1.0F}) {
      Candidate tried = attempt(best.weights.grid, true, share);
      if (tried.errors.total >= to_beat) break;
      to_beat = tried.errors.total;
      best = std::move(tried);
    }
  }
  best.weights.errors = errors;
  if (some.layer.outputs == floats.layer.outputs) return std::move(best.weights);
  return rounded(floats, best.weights,
                 best.weights.refit > 0 ? compensation.refit(floats) : Gptq::Refit());
}

}  // namespace octavo

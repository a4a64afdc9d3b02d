#include "quant/weights/reconstruct_weights.h"

#include <algorithm>

#include "kernels/gemm/headroom.h"
#include "quant/weights/gptq.h"

namespace octavo {
namespace {

constexpr int64_t kTrialRows = 32;

// A ridge correction must remove this share of the error; less may be chance, and not worth its
// time.
constexpr double kMinGainOfRidge = 0.02;

// The relative growth of the output's noise that saving all of the time would be worth. This is the
// marginal price. Most of the saving is far cheaper, and networks lose about half a decibel.
constexpr double kNoisePerTime = 6;

// This cap keeps one slow layer from taking much noise, in case it is a sensitive one.
constexpr double kMaxLagrangeWeight = 16;

// The time to write an output, and of a depthwise and a Winograd multiplication. The unit is a
// GEMM's multiplication at an accumulation depth of 1.
constexpr double kTimeOfOutput = 24;
constexpr double kTimeOfDepthwise = 4;
constexpr double kTimeOfWinograd = 0.5;

// Returns about kTrialRows output channels, evenly spread over each group.
FloatWeights sample_channels(const FloatWeights& all) {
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

// Measures weights on the held-out im2col rows. Errors are variances of the output, summed over its
// channels, with the input in units of its scale.
class HeldOutScorer {
 public:
  HeldOutScorer(const FloatWeights& floats, const Im2colRows& im2col, const Algebra& algebra)
      : floats_(floats), im2col_(im2col), algebra_(algebra) {
    if (im2col.has_input_errors())
      error_outputs_ = outputs(im2col.input_errors, floats.matrix, Im2colRows::kInputErrorUnit);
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
    const std::vector<Matrix> groups = outputs(im2col_.inputs, difference, 1);
    const int64_t rows = im2col_.held_out();
    Errors errors;
    for (size_t g = 0; g < groups.size(); ++g) {
      for (int64_t n = 0; n < rows; ++n) {
        for (int64_t c = 0; c < floats_.layer.outputs; ++c) {
          const double own = groups[g][n][c];
          const double total = error_outputs_.empty() ? own : own - error_outputs_[g][n][c];
          errors.own += own * own;
          errors.total += total * total;
        }
      }
    }
    const auto count = static_cast<double>(rows);
    return {errors.own / count, errors.total / count};
  }

  // Returns the variance that rounding the inputs adds: 1/12 for each input, except exact zeros.
  double input_noise() const {
    const int64_t depth = floats_.layer.depth();
    std::vector<int32_t> live(im2col_.groups * depth);
    const int64_t zero = im2col_.zero_point;
    for (int64_t g = 0; g < im2col_.groups; ++g) {
      const uint8_t* row = held_out(im2col_.inputs, g);
      int32_t* __restrict counts = &live[g * depth];
      for (int64_t n = im2col_.held_out(); n > 0; --n, row += depth) {
        for (int64_t k = 0; k < depth; ++k)
          counts[k] += row[k] != static_cast<uint8_t>(zero) ? 1 : 0;
      }
    }
    double noise = 0;
    for (int64_t r = 0; r < floats_.layer.rows(); ++r) {
      const std::span<const float> row = floats_.row(r);
      const int32_t* counts = &live[r / floats_.layer.outputs * depth];
      for (int64_t k = 0; k < depth; ++k) noise += double{row[k]} * row[k] * counts[k];
    }
    return noise / 12 / static_cast<double>(im2col_.held_out());
  }

 private:
  const uint8_t* held_out(const Tensor& im2col, int64_t group) const {
    return &im2col.values<uint8_t>()[im2col_.offset(group, im2col_.training)];
  }

  // Returns each group's outputs on the held-out rows, centered and multiplied by `unit`.
  std::vector<Matrix> outputs(const Tensor& im2col, const Tensor& weights, float unit) const {
    const int64_t depth = floats_.layer.depth();
    const int64_t rows = floats_.layer.outputs;
    std::vector<Matrix> groups(floats_.layer.groups);
    algebra_.for_each(floats_.layer.groups, [&](int64_t g, const Algebra& algebra) {
      groups[g] =
          algebra.multiply({held_out(im2col, g), im2col_.held_out(), depth, depth},
                           by_columns(&weights.values<float>()[g * rows * depth], depth), rows);
      groups[g].centre_columns(unit);
    });
    return groups;
  }

  const FloatWeights& floats_;
  const Im2colRows& im2col_;
  const Algebra& algebra_;
  std::vector<Matrix> error_outputs_;  // The change of the outputs that the input error causes.
};

// One way to round, tried on some rows.
struct Candidate {
  ReconstructedLayer weights;
  HeldOutScorer::Errors errors;
};

}  // namespace

int64_t im2col_rows_wanted(const WeightedLayer& layer) {
  return std::clamp<int64_t>(32 * layer.depth(), 2048, 8192);
}

// If all layers' noise reaches the output alike, the output's noise grows by the mean of the
// layers' relative growth. So a layer may grow by the number of layers times its share of the time.
std::vector<double> lagrange_weights(const std::vector<WeightedLayer>& layers,
                                     const std::vector<Shape>& shapes) {
  std::vector<double> lambdas;
  double total = 1;
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto products = static_cast<double>(layers[i].multiplications(shapes[i]));
    ConvGeometry geometry = integer_geometry(layers[i]);
    if (!layers[i].transposed) geometry.set_axes(layers[i].axes(shapes[i]));
    // Winograd multiplies in int16, so it gains nothing from a greater depth.
    const bool winograd = geometry.winograd_tile(/*has_int8_dot=*/false) > 0;
    const double each = winograd ? kTimeOfWinograd : geometry.is_depthwise() ? kTimeOfDepthwise : 1;
    total += products * (each + kTimeOfOutput / static_cast<double>(layers[i].depth()));
    lambdas.push_back(winograd ? 0 : products);
  }
  for (double& lambda : lambdas)
    lambda = std::min(kNoisePerTime * static_cast<double>(layers.size()) * lambda / total,
                      kMaxLagrangeWeight);
  return lambdas;
}

ReconstructedLayer reconstruct_weights(const FloatWeights& floats, const WeightGrid& grid,
                                       double lagrange_weight, float input_scale,
                                       const Im2colRows& im2col, const Algebra& algebra) {
  if (im2col.training < 2 || im2col.held_out() < 2)
    return {round_weights(floats, grid, input_scale), grid};
  const Gptq gptq(floats.layer, im2col, algebra);
  const auto rounded = [&](const FloatWeights& rows, ReconstructedLayer way,
                           const Gptq::Targets& targets) {
    way.integers = round_weights(rows, way.grid, input_scale, &algebra.pool());
    if (way.uses_gptq)
      gptq.round(rows, {rows.layer, way.grid.int16_depth}, targets, way.ridge_share, way.integers);
    return way;
  };
  const FloatWeights some = sample_channels(floats);
  const HeldOutScorer scorer(some, im2col, algebra);
  Gptq::Targets targets;
  const auto attempt = [&](const WeightGrid& on, bool uses_gptq, float share) {
    ReconstructedLayer weights = rounded(some, {{}, on, uses_gptq, share}, targets);
    const HeldOutScorer::Errors errors = scorer.measure(weights.integers);
    return Candidate{std::move(weights), errors};
  };

  Candidate best = attempt(grid, true, 0);
  const double input_noise = scorer.input_noise();
  const double price = lagrange_weight * (input_noise + best.errors.own);
  double min_cost = best.errors.own;
  for (const int int16_depth : kernels::kAccumulationDepths) {
    if (lagrange_weight == 0 || int16_depth <= std::max(grid.int16_depth, 1) ||
        int16_depth > max_accumulation_depth(floats.layer))
      continue;
    WeightGrid wider = grid;
    wider.int16_depth = int16_depth;
    Candidate tried = attempt(wider, true, 0);
    const double cost = tried.errors.own - price * kernels::time_saved_at_depth(int16_depth);
    if (cost > min_cost) continue;
    min_cost = cost;
    best = std::move(tried);
  }
  Candidate nearest = attempt(best.weights.grid, false, 0);
  const RoundingErrors errors{input_noise, nearest.errors.own,
                              std::min(nearest.errors.own, best.errors.own)};
  if (nearest.errors.own <= best.errors.own) best = std::move(nearest);

  if (im2col.has_input_errors()) {
    targets = gptq.ridge_targets(some);
    double to_beat = (1 - kMinGainOfRidge) * best.errors.total;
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
                 best.weights.ridge_share > 0 ? gptq.ridge_targets(floats) : Gptq::Targets());
}

}  // namespace octavo

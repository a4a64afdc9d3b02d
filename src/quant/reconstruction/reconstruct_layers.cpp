#include "quant/reconstruction/reconstruct_layers.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <numeric>

#include "base/progress.h"
#include "quant/qdq/qdq_graph.h"
#include "quant/qdq/schemes.h"
#include "quant/reconstruction/breakpoints.h"
#include "quant/reconstruction/staged_run.h"
#include "quant/targets/target_profile.h"
#include "quant/weights/gptq.h"

namespace octavo {
namespace {

using Doubles = std::vector<double>;

constexpr int kScaleRatio16To8 = UINT16_MAX / UINT8_MAX;

// A figure for each channel: from the training samples, from the held-out ones, and from all.
using SplitValues = std::array<Doubles, 3>;
constexpr size_t kTraining = 0;
constexpr size_t kHeldOut = 1;
constexpr size_t kAll = 2;

class SplitMeans {
 public:
  explicit SplitMeans(int64_t training) : training_(training) {}

  void add(int64_t sample, const Im2colMeans& means) {
    const std::lock_guard lock(mutex_);
    parts_[sample < training_ ? kTraining : kHeldOut].merge(means);
  }

  SplitValues means(double unit = 1) const {
    Im2colMeans all = parts_[kTraining];
    all.merge(parts_[kHeldOut]);
    SplitValues result = {parts_[kTraining].means(), parts_[kHeldOut].means(), all.means()};
    for (Doubles& part : result) {
      for (double& mean : part) mean *= unit;
    }
    return result;
  }

 private:
  int64_t training_;
  std::array<Im2colMeans, 2> parts_;
  std::mutex mutex_;
};

Doubles minus(Doubles a, const Doubles& b) {
  a.resize(std::min(a.size(), b.size()));
  std::ranges::transform(a, b, a.begin(), std::minus());
  return a;
}

double energy(const Doubles& a) { return std::inner_product(a.begin(), a.end(), a.begin(), 0.0); }

// Whether correcting the training samples' mean errors also lowers those of any held-out samples.
bool generalizes(const SplitValues& errors) {
  return !errors[kAll].empty() &&
         energy(minus(errors[kHeldOut], errors[kTraining])) <= energy(errors[kHeldOut]);
}

// GPTQ needs only the covariances of the inputs, and 8 bits give those as well as 16 do.
void narrow_to_8_bits(LayerInputs& inputs) {
  const auto narrow = [](int64_t value) {
    return (value + kScaleRatio16To8 / 2) / kScaleRatio16To8;
  };
  for (Tensor& tensor : inputs.integers) {
    Tensor bytes(DType::kUInt8, tensor.shape());
    std::ranges::transform(tensor.values<uint16_t>(), bytes.values<uint8_t>().begin(), narrow);
    tensor = bytes;
  }
  inputs.floats.clear();
  inputs.quantizer = {DType::kUInt8, scale_in_8_bits(inputs.quantizer),
                      narrow(inputs.quantizer.zero_point)};
}

class LayerReconstructor {
 public:
  LayerReconstructor(const PlacedNetwork& network, quant::Scheme scheme, ReconstructionSet set,
                     const QuantizerOptions& options, ThreadPool& pool)
      : network_(network),
        scheme_(scheme),
        lagrange_weights_(lagrange_weights(network.layers, set.shapes)),
        options_(options),
        pool_(pool),
        set_(std::move(set)),
        skeleton_(build_skeleton()),
        readers_(skeleton_.graph.consumers()),
        results_(network.layers.size()) {}

  // Holding a large feature map for every sample costs far more than running through it. So most
  // samples join only at the first layer that gets too few im2col rows without them.
  std::vector<ReconstructedLayer> run() {
    std::vector<Breakpoint> points = list_breakpoints(network_.graph, network_.layers);
    std::erase_if(points, [&](const Breakpoint& point) {
      return network_.placement.layers[point.layer].precision != quant::Precision::kInt8;
    });
    Progress progress(
        options_.observer, "fitting layers",
        std::ranges::count_if(points, [](const Breakpoint& p) { return !p.rectifier; }));
    const int64_t all = std::ssize(set_.inputs);
    const int64_t few = set_.for_large_maps;
    const auto first_for_all = std::ranges::find_if(points, [&](const Breakpoint& point) {
      const WeightedLayer& layer = network_.layers[point.layer];
      const int64_t pixels =
          layer.multiplications(set_.shapes[point.layer]) / (layer.channels() * layer.depth());
      return 2 * all < 3 * few || (!point.rectifier && few * pixels < im2col_rows_wanted(layer));
    });
    std::vector<std::vector<Tensor>> some;
    for (int64_t i = 0; i < few && first_for_all != points.begin(); ++i)
      some.push_back(set_.inputs[i * all / few]);
    if (first_for_all == points.end()) set_.inputs.clear();
    reconstruct_at({points.begin(), first_for_all}, std::move(some), progress);
    reconstruct_at({first_for_all, points.end()}, std::move(set_.inputs), progress);
    return std::move(results_);
  }

 private:
  void reconstruct_at(const std::vector<Breakpoint>& points,
                      std::vector<std::vector<Tensor>> inputs, Progress& progress) {
    if (points.empty()) return;
    training_ = std::ssize(inputs) - (std::ssize(inputs) + 4) / 6;
    std::vector<Breakpoint> in_quantized = points;
    for (Breakpoint& point : in_quantized) point.value = in_skeleton(point);
    floats_.reset();
    quantized_.emplace(skeleton_.graph, inputs, in_quantized, options_.isa, pool_);
    floats_.emplace(network_.graph, std::move(inputs), points, options_.isa, pool_);
    for (const auto& [placeholder, constant] : filled_)
      quantized_->replace_constant(placeholder, constant);
    for (const Breakpoint& point : points) {
      if (point.rectifier) {
        correct_bias_after_rectifier(point);
      } else {
        reconstruct_layer(point);
        progress.advance();
      }
    }
  }

  // Builds the QDQ graph for Octavo's engine, with placeholders for weights and biases that are
  // filled in before each layer runs. Their scales all differ, so that they are stored per channel.
  QdqGraph build_skeleton() const {
    std::vector<QuantizedWeights> placeholders;
    for (const WeightedLayer& layer : network_.layers) {
      QuantizedWeights& placeholder = placeholders.emplace_back();
      placeholder.scales.resize(layer.rows());
      std::iota(placeholder.scales.begin(), placeholder.scales.end(), 1.0F);
      placeholder.bias = Tensor(DType::kInt32, {layer.channels()});
      placeholder.stored =
          Tensor(WeightGrid::spec().storage, network_.graph.type(layer.weights()).shape());
    }
    PlacedNetwork for_engine = network_;
    for_engine.placement.target = {};
    for (Quantizer& quantizer : for_engine.quantizers) quantizer = quant::as_unsigned(quantizer);
    return build_qdq_graph(for_engine, placeholders);
  }

  ValueId in_skeleton(const Breakpoint& point) const {
    return point.rectifier ? skeleton_.copies[point.value.index]
                           : skeleton_.layer_inputs[point.layer];
  }

  void replace(ValueId placeholder, const Tensor& constant) {
    quantized_->replace_constant(placeholder, filled_[placeholder] = constant);
  }

  // Gives a placeholder its integers, and its DequantizeLinear their scales.
  void fill_in(ValueId placeholder, const Tensor& integers, Floats scales) {
    const ValueId scale = readers_[placeholder.index].front()->inputs[1];
    const Tensor& old = *skeleton_.graph.constant(scale);
    scales.resize(old.size());
    replace(placeholder, integers);
    replace(scale, Tensor::of(old.shape(), scales));
  }

  SplitValues im2col_means(const WeightedLayer& layer, const std::vector<Tensor>& inputs,
                           const Quantizer& quantizer) {
    SplitMeans means(training_);
    pool_.parallel_for(std::ssize(inputs), [&](int64_t sample, int) {
      means.add(sample, {layer, inputs[sample], quantizer.zero_point});
    });
    return means.means(quantizer.scale);
  }

  ReconstructedLayer round_layer(size_t index, const FloatWeights& floats, LayerInputs inputs) {
    const WeightedLayer& layer = floats.layer;
    const quant::TargetProfile& profile = profile_of(network_.placement.target);
    const quant::LayerChoice& choice = network_.placement.layers[index];
    const WeightGrid grid = weight_grid(layer, choice, scheme_, profile.default_int16_depth);
    const bool chooses_depth = profile.chooses_int16_depth && inputs.quantizer.spec.bits == 8 &&
                               choice.int16_depth == quant::LayerChoice::kMeasuredDepth;
    if (inputs.quantizer.dtype() == DType::kUInt16) narrow_to_8_bits(inputs);
    if (layer.transposed || layer.is_tied || Gptq::bytes_for(layer) > 2 * set_.im2col_bytes)
      return {round_weights(floats, grid, inputs.quantizer.scale, &pool_), grid};
    // Each im2col row is held as it is, transposed and as its input error, with a float per output.
    const int64_t row_bytes = 3 * layer.groups * layer.depth() + 4 * layer.outputs;
    const int64_t wanted = std::min(im2col_rows_wanted(layer),
                                    static_cast<int64_t>(set_.im2col_bytes) / row_bytes + 1);
    return reconstruct_weights(
        floats, grid, chooses_depth ? lagrange_weights_[index] : 0, inputs.quantizer.scale,
        sample_im2col_rows(layer, inputs, wanted, pool_), {kernels_for(options_.isa), pool_});
  }

  void reconstruct_layer(const Breakpoint& point) {
    const WeightedLayer& layer = network_.layers[point.layer];
    const LayerInputs inputs{quantized_->advance_to(in_skeleton(point), point.map_rank > 0),
                             floats_->advance_to(point.value, point.map_rank > 0),
                             quant::as_unsigned(network_.quantizer_at(layer.input())), training_};
    const FloatWeights floats = FloatWeights::of(network_.graph, layer);
    ReconstructedLayer& result = results_[point.layer] = round_layer(point.layer, floats, inputs);
    QuantizedWeights& integers = result.integers;

    const SplitValues exact = im2col_means(layer, inputs.floats, {});
    const SplitValues found = im2col_means(layer, inputs.integers, inputs.quantizer);
    std::array<SplitValues, 2> outputs;  // The mean outputs of the float and the integer layer.
    pool_.parallel_for(2 * std::ssize(exact), [&](int64_t task, int) {
      const int64_t part = task / 2;
      if (exact[part].empty() || found[part].empty()) return;
      outputs[task % 2][part] = task % 2 == 0 ? mean_outputs(floats, exact[part])
                                              : mean_outputs(layer, integers, found[part]);
    });
    SplitValues errors;
    std::ranges::transform(outputs[0], outputs[1], errors.begin(), minus);
    if (generalizes(errors)) shift_bias(integers, errors[kAll]);

    integers.stored = layer.from_matrix(integers.matrix);
    fill_in(skeleton_.weights[point.layer], integers.stored, integers.scales);
    fill_in(skeleton_.biases[point.layer], integers.bias, integers.bias_scales());
    result.im2col_means = found[kAll];
  }

  // Takes one Newton step on each bias, towards the float mean of the rectifier's output.
  void correct_bias_after_rectifier(const Breakpoint& point) {
    // A channel that is nearly always off says little about its bias.
    constexpr double kMinSlope = 0.002;
    SplitMeans exact(training_);
    SplitMeans found(training_);
    SplitMeans slopes(training_);
    const std::vector<Tensor> floats = floats_->advance_to(point.value, point.map_rank > 0);
    pool_.parallel_for(std::ssize(floats), [&](int64_t sample, int) {
      exact.add(sample, channel_means(floats[sample]));
    });
    quantized_->preview(in_skeleton(point), [&](const Tensor& values, int64_t sample) {
      found.add(sample, channel_means(values));
      slopes.add(sample, channel_slopes(*point.rectifier, values));
    });
    SplitValues errors;
    std::ranges::transform(exact.means(), found.means(), errors.begin(), minus);
    if (!generalizes(errors)) return;
    Doubles shifts = slopes.means()[kAll];
    std::ranges::transform(errors[kAll], shifts, shifts.begin(),
                           [](double error, double slope) { return error / (slope + kMinSlope); });
    QuantizedWeights& integers = results_[point.layer].integers;
    shift_bias(integers, shifts);
    replace(skeleton_.biases[point.layer], integers.bias);
  }

  const PlacedNetwork& network_;
  quant::Scheme scheme_;
  std::vector<double> lagrange_weights_;  // For each layer.
  const QuantizerOptions& options_;
  ThreadPool& pool_;
  ReconstructionSet set_;
  QdqGraph skeleton_;
  std::vector<std::vector<const Node*>> readers_;
  std::map<ValueId, Tensor> filled_;  // The skeleton's placeholders that are filled in.
  std::optional<StagedRun> quantized_;
  std::optional<StagedRun> floats_;
  int64_t training_ = 0;  // The samples of the two runs after this many are held out.
  std::vector<ReconstructedLayer> results_;
};

}  // namespace

float scale_in_8_bits(const Quantizer& quantizer) {
  return size_of(quantizer.dtype()) == 1 ? quantizer.scale : quantizer.scale * kScaleRatio16To8;
}

std::vector<ReconstructedLayer> reconstruct_layers(const PlacedNetwork& network,
                                                   quant::Choices& choices, ReconstructionSet set,
                                                   const QuantizerOptions& options,
                                                   ThreadPool& pool) {
  auto results = LayerReconstructor(network, choices.scheme, std::move(set), options, pool).run();
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].integers.matrix) continue;
    choices.layers[network.layers[i].node->name].int16_depth = results[i].grid.int16_depth;
  }
  return results;
}

}  // namespace octavo

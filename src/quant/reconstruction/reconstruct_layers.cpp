#include "quant/reconstruction/reconstruct_layers.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>

#include "base/dtype.h"
#include "base/progress.h"
#include "quant/qdq/qdq_graph.h"
#include "quant/reconstruction/breakpoints.h"
#include "quant/weights/gptq.h"

namespace octavo {
namespace {

using Doubles = std::vector<double>;

constexpr int kWordsInByte = 257;  // 65535 / 255.

// A figure for each channel, from the fitting samples, from the held-out ones, and from all.
using Split = std::array<Doubles, 3>;
constexpr size_t kFitting = 0;
constexpr size_t kHeldOut = 1;
constexpr size_t kAll = 2;

class SplitMeans {
 public:
  explicit SplitMeans(int64_t fitting) : fitting_(fitting) {}

  void add(int64_t sample, const Im2colMeans& means) {
    const std::lock_guard lock(mutex_);
    parts_[sample < fitting_ ? kFitting : kHeldOut].merge(means);
  }

  Split means(double unit = 1) const {
    Im2colMeans all = parts_[kFitting];
    all.merge(parts_[kHeldOut]);
    Split result = {parts_[kFitting].means(), parts_[kHeldOut].means(), all.means()};
    for (Doubles& part : result) {
      for (double& mean : part) mean *= unit;
    }
    return result;
  }

 private:
  int64_t fitting_;
  std::array<Im2colMeans, 2> parts_;
  std::mutex mutex_;
};

Doubles minus(Doubles a, const Doubles& b) {
  a.resize(std::min(a.size(), b.size()));
  std::ranges::transform(a, b, a.begin(), std::minus());
  return a;
}

double energy(const Doubles& a) { return std::inner_product(a.begin(), a.end(), a.begin(), 0.0); }

// Whether closing the fitting samples' gaps narrows those of the held-out ones, if there are any.
bool carries_over(const Split& gaps) {
  return !gaps[kAll].empty() &&
         energy(minus(gaps[kHeldOut], gaps[kFitting])) <= energy(gaps[kHeldOut]);
}

// The same numbers, without a sign.
Quantizer unsigned_twin(Quantizer quantizer) {
  if (quantizer.dtype() == DType::kInt8)
    return {DType::kUInt8, quantizer.scale, quantizer.zero_point + 128};
  if (quantizer.dtype() == DType::kInt16)
    return {DType::kUInt16, quantizer.scale, quantizer.zero_point + 32768};
  return quantizer;
}

// Sixteen bits tell no more than eight about how inputs move together.
void narrow_to_bytes(LayerInputs& inputs) {
  const auto narrow = [](int64_t word) { return (word + kWordsInByte / 2) / kWordsInByte; };
  for (Tensor& tensor : inputs.bytes) {
    Tensor bytes(DType::kUInt8, tensor.shape());
    std::ranges::transform(tensor.values<uint16_t>(), bytes.values<uint8_t>().begin(), narrow);
    tensor = bytes;
  }
  inputs.floats.clear();
  inputs.quantizer = {DType::kUInt8, byte_scale(inputs.quantizer),
                      narrow(inputs.quantizer.zero_point)};
}

class LayerFitter {
 public:
  LayerFitter(const ReconstructionRequest& request, ReconstructionSet set,
              const QuantizerOptions& options, ThreadPool& pool)
      : request_(request),
        options_(options),
        pool_(pool),
        set_(std::move(set)),
        stops_(integer_stops()),
        draft_(build_draft()),
        readers_(draft_.graph.consumers()),
        fits_(request.layers.size()) {}

  // Halting at a large map costs far more than running through it. So most samples only join in
  // at the first layer that needs them.
  std::vector<ReconstructedLayer> run() {
    Progress progress(
        options_.observer, "fitting layers",
        std::ranges::count_if(stops_, [](const Breakpoint& s) { return !s.rectifier; }));
    const int64_t all = std::ssize(set_.inputs);
    const int64_t few = set_.for_large_maps;
    const auto join = std::ranges::find_if(stops_, [&](const Breakpoint& stop) {
      const WeightedLayer& layer = request_.layers[stop.layer];
      const int64_t pixels =
          layer.multiplications(set_.shapes[stop.layer]) / (layer.channels() * layer.depth());
      return 2 * all < 3 * few || (!stop.rectifier && few * pixels < im2col_rows_wanted(layer));
    });
    std::vector<std::vector<Tensor>> some;
    for (int64_t i = 0; i < few && join != stops_.begin(); ++i)
      some.push_back(set_.inputs[i * all / few]);
    if (join == stops_.end()) set_.inputs.clear();
    fit_at({stops_.begin(), join}, std::move(some), progress);
    fit_at({join, stops_.end()}, std::move(set_.inputs), progress);
    return std::move(fits_);
  }

 private:
  void fit_at(const std::vector<Breakpoint>& stops, std::vector<std::vector<Tensor>> inputs,
              Progress& progress) {
    if (stops.empty()) return;
    fitting_ = std::ssize(inputs) - (std::ssize(inputs) + 4) / 6;
    std::vector<Breakpoint> twins = stops;
    for (Breakpoint& stop : twins) stop.value = in_draft(stop);
    floats_.reset();
    quantized_.reset();
    quantized_ =
        std::make_unique<StagedRun>(start_run(draft_.graph, twins, inputs, options_.isa, pool_));
    floats_ = std::make_unique<StagedRun>(
        start_run(request_.graph, stops, std::move(inputs), options_.isa, pool_));
    for (const auto& [blank, constant] : filled_) quantized_->replace_constant(blank, constant);
    for (const Breakpoint& stop : stops) {
      if (stop.rectifier) {
        steer_bias(stop);
      } else {
        fit_layer(stop);
        progress.advance();
      }
    }
  }

  std::vector<Breakpoint> integer_stops() const {
    std::vector<Breakpoint> stops = list_breakpoints(request_.graph, request_.layers);
    std::erase_if(stops, [&](const Breakpoint& stop) {
      return request_.placement.layers[stop.layer].precision != quant::Precision::kInt8;
    });
    return stops;
  }

  // Its layers are blanks, to be filled in before they run. Their scales differ, so that each
  // channel has a place for its own.
  QdqGraph build_draft() const {
    std::vector<QuantizedWeights> blanks;
    for (const WeightedLayer& layer : request_.layers) {
      QuantizedWeights& blank = blanks.emplace_back();
      blank.scales.resize(layer.rows());
      std::iota(blank.scales.begin(), blank.scales.end(), 1.0F);
      blank.bias = Tensor(DType::kInt32, {layer.channels()});
      blank.stored = Tensor(DType::kInt8, request_.graph.type(layer.weights()).shape());
    }
    Placement placement = request_.placement;
    placement.target = quant::Target::kOctavo;
    std::vector<Quantizer> quantizers = request_.quantizers;
    std::ranges::transform(quantizers, quantizers.begin(), unsigned_twin);
    return build_qdq_graph(request_.graph, request_.layers, placement, quantizers, blanks);
  }

  ValueId in_draft(const Breakpoint& stop) const {
    return stop.rectifier ? draft_.copies[stop.value.index] : draft_.layer_inputs[stop.layer];
  }

  void replace(ValueId blank, const Tensor& constant) {
    quantized_->replace_constant(blank, filled_[blank] = constant);
  }

  // Gives a blank its integers, and its DequantizeLinear their scales.
  void fill_in(ValueId blank, const Tensor& integers, Floats scales) {
    const ValueId scale = readers_[blank.index].front()->inputs[1];
    const Tensor& old = *draft_.graph.constant(scale);
    scales.resize(old.size());
    replace(blank, integers);
    replace(scale, Tensor::of(old.shape(), scales));
  }

  Split im2col_means(const WeightedLayer& layer, const std::vector<Tensor>& inputs,
                     const Quantizer& quantizer) {
    SplitMeans means(fitting_);
    pool_.parallel_for(std::ssize(inputs), [&](int64_t sample, int) {
      means.add(sample, {layer, inputs[sample], quantizer.zero_point});
    });
    return means.means(quantizer.scale);
  }

  FittedWeights round_layer(size_t index, const FloatWeights& floats, LayerInputs inputs) {
    const WeightedLayer& layer = floats.layer;
    const WeightGrid& grid = request_.grids[index];
    if (inputs.quantizer.dtype() == DType::kUInt16) narrow_to_bytes(inputs);
    if (layer.transposed || Gptq::bytes_for(layer) > 2 * set_.im2col_bytes)
      return {round_weights(floats, grid, inputs.quantizer.scale), grid};
    // Each patch is held as it is, as its drift and transposed, and gives a float for each output.
    const int64_t each = 3 * layer.groups * layer.depth() + 4 * layer.outputs;
    const int64_t wanted =
        std::min(im2col_rows_wanted(layer), static_cast<int64_t>(set_.im2col_bytes) / each + 1);
    return fit_weights(floats, grid, request_.worths[index], inputs.quantizer.scale,
                       sample_im2col_rows(layer, inputs, wanted, pool_),
                       {kernels_for(options_.isa), pool_});
  }

  void fit_layer(const Breakpoint& stop) {
    const WeightedLayer& layer = request_.layers[stop.layer];
    const LayerInputs inputs{
        quantized_->advance_to(in_draft(stop), stop.map_rank > 0),
        floats_->advance_to(stop.value, stop.map_rank > 0),
        unsigned_twin(request_.quantizers[request_.placement.points.at(layer.input()).group]),
        fitting_};
    const FloatWeights floats = FloatWeights::of(request_.graph, layer);
    FittedWeights weights = round_layer(stop.layer, floats, inputs);
    QuantizedWeights& integers = weights.integers;

    const Split exact = im2col_means(layer, inputs.floats, {});
    const Split found = im2col_means(layer, inputs.bytes, inputs.quantizer);
    Split gaps;
    for (size_t part = 0; part < gaps.size(); ++part) {
      if (exact[part].empty() || found[part].empty()) continue;
      gaps[part] =
          minus(mean_outputs(floats, exact[part]), mean_outputs(layer, integers, found[part]));
    }
    if (carries_over(gaps)) shift_bias(integers, gaps[kAll]);

    integers.stored = layer.from_matrix(integers.matrix);
    Floats units;
    for (int64_t c = 0; c < layer.channels(); ++c) units.push_back(integers.unit(c));
    fill_in(draft_.weights[stop.layer], integers.stored, integers.scales);
    fill_in(draft_.biases[stop.layer], integers.bias, units);
    fits_[stop.layer] = {std::move(integers), weights.grid, found[kAll], weights.errors};
  }

  // Takes one Newton step on each bias, towards the float mean of the rectifier's output.
  void steer_bias(const Breakpoint& stop) {
    // A channel that is nearly always off says little about its bias.
    constexpr double kMinSlope = 0.002;
    SplitMeans exact(fitting_);
    SplitMeans found(fitting_);
    SplitMeans slopes(fitting_);
    const std::vector<Tensor> floats = floats_->advance_to(stop.value, stop.map_rank > 0);
    pool_.parallel_for(std::ssize(floats), [&](int64_t sample, int) {
      exact.add(sample, channel_means(floats[sample]));
    });
    quantized_->preview(in_draft(stop), [&](const Tensor& values, int64_t sample) {
      found.add(sample, channel_means(values));
      slopes.add(sample, channel_slopes(*stop.rectifier, values));
    });
    Split gaps;
    std::ranges::transform(exact.means(), found.means(), gaps.begin(), minus);
    if (!carries_over(gaps)) return;
    Doubles shifts = slopes.means()[kAll];
    std::ranges::transform(gaps[kAll], shifts, shifts.begin(),
                           [](double gap, double slope) { return gap / (slope + kMinSlope); });
    QuantizedWeights& integers = fits_[stop.layer].integers;
    shift_bias(integers, shifts);
    replace(draft_.biases[stop.layer], integers.bias);
  }

  const ReconstructionRequest& request_;
  const QuantizerOptions& options_;
  ThreadPool& pool_;
  ReconstructionSet set_;
  std::vector<Breakpoint> stops_;
  QdqGraph draft_;
  std::vector<std::vector<const Node*>> readers_;
  std::map<ValueId, Tensor> filled_;  // The draft's blanks.
  std::unique_ptr<StagedRun> quantized_;
  std::unique_ptr<StagedRun> floats_;
  int64_t fitting_ = 0;  // Their samples after this many are held out.
  std::vector<ReconstructedLayer> fits_;
};

}  // namespace

float byte_scale(const Quantizer& quantizer) {
  return size_of(quantizer.dtype()) == 1 ? quantizer.scale : quantizer.scale * kWordsInByte;
}

std::vector<ReconstructedLayer> reconstruct_layers(const ReconstructionRequest& request,
                                                   ReconstructionSet set,
                                                   const QuantizerOptions& options,
                                                   ThreadPool& pool) {
  return LayerFitter(request, std::move(set), options, pool).run();
}

}  // namespace octavo

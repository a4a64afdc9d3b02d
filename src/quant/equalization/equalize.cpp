#include "quant/equalization/equalize.h"

#include <algorithm>
#include <list>
#include <numeric>
#include <set>
#include <utility>

#include "compile/functions.h"
#include "quant/calibration/probe.h"
#include "quant/equalization/scale_channels.h"
#include "quant/placement/placement.h"
#include "quant/targets/target_profile.h"

namespace octavo {
namespace {

constexpr int64_t kMinSamplesToEqualize = 12;

// Scales are kept if at most this share of a tensor's error remains. They are free when folded into
// weights or an epilogue. A Mul costs a little before a dense layer, and more before a convolution.
constexpr double kMaxErrorIfFree = 0.95;
constexpr double kMaxErrorBeforeDense = 0.8;
constexpr double kMaxErrorBeforeConv = 0.2;

// Every channel's importance is at least this share of the mean.
constexpr double kMinImportance = 0.02;

void normalize(std::vector<double>& values) {
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (double& value : values) value = mean > 0 ? std::max(value / mean, kMinImportance) : 1;
}

// A tensor that will be quantized.
struct TensorToEqualize {
  Probe probe;
  std::vector<const WeightedLayer*> readers;
  bool has_classes = false;  // Whether its scales can be folded away; otherwise it takes a Mul.
  ObservedTensor observed;
};

using TensorsToEqualize = std::map<std::pair<ValueId, int64_t>, TensorToEqualize>;

// The tensors have no ranges yet.
TensorsToEqualize list_tensors(const Graph& graph, const std::vector<WeightedLayer>& layers,
                               const Placement& placement, const ChannelClasses& classes) {
  TensorsToEqualize tensors;
  const auto add = [&](ValueId id, int64_t map_rank, int64_t channels) -> TensorToEqualize& {
    TensorToEqualize& tensor = tensors[{id, map_rank}];
    tensor.probe = {id, map_rank};
    tensor.has_classes = !classes.of(id).empty();
    tensor.observed = {.classes = tensor.has_classes ? classes.of(id) : iota(channels),
                       .importance = std::vector<double>(channels)};
    return tensor;
  };
  std::set<ValueId> inputs;
  for (size_t i = 0; i < layers.size(); ++i) {
    const WeightedLayer& layer = layers[i];
    if (!is_integer(placement.layers[i].precision)) continue;
    add(layer.input(), layer.map_rank(), layer.groups * layer.inputs).readers.push_back(&layer);
    inputs.insert(layer.input());
  }
  for (const auto& [id, point] : placement.points) {
    const int64_t channels = std::ssize(classes.of(id));
    const TensorType& type = graph.type(id);
    if (point.observed && channels > 0 && type.has_rank() && !inputs.contains(id))
      add(id, classes.axis(id) == 1 ? type.rank() : 0, channels);
  }
  return tensors;
}

class Equalizer {
 public:
  Equalizer(Graph& graph, quant::Choices& choices)
      : graph_(graph),
        choices_(choices),
        layers_(survey_layers(graph).layers),
        placement_(place_quantizers(graph, layers_, choices)),
        classes_(graph, layers_),
        tensors_(list_tensors(graph, layers_, placement_, classes_)) {
    const std::vector<quant::TensorChoice> ranges =
        group_choices(graph_, layers_, placement_, choices_);
    for (auto& [key, tensor] : tensors_)
      tensor.observed.range = ranges[placement_.points.at(key.first).group];
  }

  void run(const Samples& samples, const QuantizerOptions& options, ThreadPool& pool,
           ChannelObservations known) {
    if (tensors_.empty()) return;
    if (std::ranges::all_of(tensors_,
                            [&](const auto& entry) { return known.contains(entry.first); })) {
      for (auto& [key, tensor] : tensors_) tensor.observed.samples = std::move(known.at(key));
    } else {
      known.clear();
      observe(samples, options, pool);
    }
    if (samples.count < kMinSamplesToEqualize) return;
    weigh_channels();
    const std::vector<std::vector<const TensorToEqualize*>> families = list_families();
    std::vector<EqualizationPlan> plans(families.size());
    pool.parallel_for(std::ssize(plans), [&](int64_t i, int) {
      std::vector<const ObservedTensor*> tensors;
      for (const TensorToEqualize* tensor : families[i]) tensors.push_back(&tensor->observed);
      const auto is_fixed = [](const TensorToEqualize* tensor) {
        return tensor->observed.range.pinned ||
               std::ranges::any_of(tensor->readers, &WeightedLayer::is_tied);
      };
      if (std::ranges::any_of(families[i], is_fixed)) return;
      plans[i] = choose_channel_scales(tensors, choices_.scheme);
      if (tensors.size() == 1) try_explicit_mul(*families[i][0], plans[i]);
    });
    for (size_t i = 0; i < plans.size(); ++i) {
      if (plans[i].error < max_error_to_adopt(*families[i][0])) adopt(families[i], plans[i]);
    }
    scale_channels(graph_, layers_, classes_, scales_, muls_);
  }

 private:
  void observe(const Samples& samples, const QuantizerOptions& options, ThreadPool& pool) {
    std::vector<Probe> probes;
    std::vector<ObservedTensor*> tensors;
    for (auto& [key, tensor] : tensors_) {
      probes.push_back(tensor.probe);
      tensors.emplace_back(&tensor.observed)->samples.resize(samples.count);
    }
    probe_samples(graph_, probes, samples, options, pool, "equalizing channels",
                  [&](int64_t i, size_t probe, const Tensor& tensor, kernels::Extremes) {
                    tensors[probe]->samples[i] = ChannelSample::of(tensor, i);
                  });
  }

  // Works backwards: importance[in] = the sum over outputs of importance[out] * W[out, in]².
  void weigh_channels() {
    std::vector<double> of_class(classes_.size());
    for (size_t i = layers_.size(); i-- > 0;) {
      const WeightedLayer& layer = layers_[i];
      const Ints made = classes_.of(layer.output());
      std::vector<double> outputs(layer.channels(), 1);
      for (size_t c = 0; std::ranges::count(made, -1) == 0 && c < made.size(); ++c)
        outputs[c] = of_class[made[c]];
      normalize(outputs);
      const FloatWeights floats = FloatWeights::of(graph_, layer);
      const std::vector<double> inputs = input_importance(floats, outputs);
      const Ints read = classes_.of(layer.input());
      for (size_t c = 0; c < read.size(); ++c) {
        if (read[c] >= 0) of_class[read[c]] += inputs[c];
      }
      if (!is_integer(placement_.layers[i].precision)) continue;
      ObservedTensor& tensor = tensors_.at({layer.input(), layer.map_rank()}).observed;
      std::ranges::transform(inputs, tensor.importance, tensor.importance.begin(), std::plus());
      tensor.readers.emplace_back(floats, outputs, placement_.layers[i].per_channel);
    }
    for (auto& [key, tensor] : tensors_) {
      ObservedTensor& observed = tensor.observed;
      for (size_t c = 0; tensor.has_classes && c < observed.classes.size(); ++c) {
        if (observed.classes[c] >= 0) observed.importance[c] = of_class[observed.classes[c]];
      }
    }
  }

  static std::vector<double> input_importance(const FloatWeights& floats,
                                              const std::vector<double>& outputs) {
    const WeightedLayer& layer = floats.layer;
    std::vector<double> inputs(layer.groups * layer.inputs);
    for (int64_t c = 0; c < layer.channels(); ++c) {
      const float* weight = &floats.matrix.values<float>()[layer.channel_offset(c)];
      double* sums = &inputs[c / layer.outputs * layer.inputs];
      for (int64_t taps = layer.taps(); taps > 0; --taps, weight += layer.inputs) {
        for (int64_t k = 0; k < layer.inputs; ++k) sums[k] += outputs[c] * weight[k] * weight[k];
      }
    }
    return inputs;
  }

  // Groups the tensors that share a class into families, by union-find with the last one as root.
  std::vector<std::vector<const TensorToEqualize*>> list_families() const {
    std::vector<std::list<const TensorToEqualize*>> members;
    std::vector<size_t> parents;
    std::map<int64_t, size_t> last_with_class;
    for (const auto& [key, tensor] : tensors_) {
      const size_t own = parents.emplace_back(parents.size());
      members.push_back({&tensor});
      for (const int64_t member : classes_.of(tensor.probe.value)) {
        if (member < 0) continue;
        size_t related = std::exchange(last_with_class.emplace(member, own).first->second, own);
        while (parents[related] != own) {
          members[own].splice(members[own].end(), members[related]);
          related = std::exchange(parents[related], own);
        }
      }
    }
    std::vector<std::vector<const TensorToEqualize*>> families;
    for (const auto& family : members) {
      if (!family.empty()) families.emplace_back(family.begin(), family.end());
    }
    return families;
  }

  // Some channels of a concatenation cannot be scaled where they are produced, such as a sigmoid's
  // beside pixel coordinates. If those are the weak ones, an explicit Mul does better.
  void try_explicit_mul(const TensorToEqualize& single, EqualizationPlan& plan) {
    if (single.readers.empty() || std::ranges::count(single.observed.classes, -1) == 0) return;
    TensorToEqualize& tensor = tensors_.at({single.probe.value, single.probe.map_rank});
    Ints classes =
        std::exchange(tensor.observed.classes, iota(std::ssize(single.observed.classes)));
    EqualizationPlan product =
        choose_channel_scales(std::vector{&single.observed}, choices_.scheme);
    if (product.error < kMaxErrorBeforeConv * plan.error) {
      plan = std::move(product);
      tensor.has_classes = false;
    } else {
      tensor.observed.classes = std::move(classes);
    }
  }

  double max_error_to_adopt(const TensorToEqualize& tensor) const {
    if (tensor.has_classes) return kMaxErrorIfFree;
    const Node* producer = graph_.producer(tensor.probe.value);
    const bool in_epilogue = profile_of(choices_.target).fuses_channel_scales &&
                             producer != nullptr && unary_function(graph_, *producer) &&
                             graph_.value(tensor.probe.value).uses == std::ssize(tensor.readers);
    return in_epilogue                  ? kMaxErrorIfFree
           : tensor.probe.map_rank == 0 ? kMaxErrorBeforeDense
                                        : kMaxErrorBeforeConv;
  }

  void adopt(const std::vector<const TensorToEqualize*>& family, const EqualizationPlan& plan) {
    const auto name_of = [&](size_t i) { return graph_.value(family[i]->probe.value).name; };
    if (family[0]->has_classes) {
      scales_.insert(plan.scales.begin(), plan.scales.end());
      for (size_t i = 0; i < family.size(); ++i) choices_.tensors[name_of(i)] = plan.ranges[i];
      return;
    }
    ScalingMul mul{family[0]->readers, {}, unused_name(name_of(0) + "_equalized")};
    for (const int64_t c : family[0]->observed.classes) mul.scales.push_back(plan.scales.at(c));
    // The recipe of an earlier run may already have a choice for the Mul's output.
    quant::TensorChoice& range = choices_.tensors[mul.name];
    if (!range.pinned) {
      range = {plan.ranges[0].low, plan.ranges[0].high, std::max(range.bits, plan.ranges[0].bits)};
    }
    muls_.push_back(std::move(mul));
  }

  std::string unused_name(std::string name) {
    for (size_t i = names_.empty() ? 0 : graph_.value_count(); i < graph_.value_count(); ++i)
      names_.insert(graph_.value({static_cast<int32_t>(i)}).name);
    while (!names_.insert(name).second) name += '_';
    return name;
  }

  Graph& graph_;
  quant::Choices& choices_;
  std::vector<WeightedLayer> layers_;
  Placement placement_;
  ChannelClasses classes_;
  TensorsToEqualize tensors_;
  std::map<int64_t, float> scales_;
  std::vector<ScalingMul> muls_;
  std::set<std::string> names_;
};

}  // namespace

std::vector<Probe> equalization_probes(const Graph& graph, const quant::Choices& choices) {
  const std::vector<WeightedLayer> layers = survey_layers(graph).layers;
  std::vector<Probe> probes;
  for (const auto& entry : list_tensors(graph, layers, place_quantizers(graph, layers, choices),
                                        ChannelClasses(graph, layers)))
    probes.push_back(entry.second.probe);
  return probes;
}

void equalize_channels(Graph& graph, quant::Choices& choices, const Samples& samples,
                       const QuantizerOptions& options, ThreadPool& pool,
                       ChannelObservations known) {
  Equalizer(graph, choices).run(samples, options, pool, std::move(known));
}

}  // namespace octavo

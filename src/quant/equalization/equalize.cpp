#include "quant/equalization/equalize.h"

#include <algorithm>
#include <list>
#include <numeric>
#include <set>
#include <utility>

#include "base/progress.h"
#include "compile/functions.h"
#include "quant/calibration/probe.h"
#include "quant/equalization/channel_scales.h"
#include "quant/equalization/scale_channels.h"
#include "quant/placement/placement.h"

namespace octavo {
namespace {

constexpr int64_t kMinSamplesToEqualize = 12;

// The share of a tensor's error that may remain, for gains to be worth having. They cost nothing in
// weights or in an epilogue, a little before a dense layer, and more between two convolutions.
constexpr double kWorthWhenFree = 0.95;
constexpr double kWorthBeforeDense = 0.8;
constexpr double kWorthBeforeConvolution = 0.2;

// No channel counts for less than this share of the mean.
constexpr double kMinImportance = 0.02;

void normalize(std::vector<double>& values) {
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (double& value : values) value = mean > 0 ? std::max(value / mean, kMinImportance) : 1;
}

// A tensor that will be quantized.
struct SearchSpace {
  Probe probe;
  std::vector<const WeightedLayer*> readers;
  bool has_classes = false;  // Otherwise it takes a Mul to scale it.
  WatchedTensor watched;
};

class Equalizer {
 public:
  Equalizer(Graph& graph, quant::Choices& choices)
      : graph_(graph),
        choices_(choices),
        layers_(survey_layers(graph).layers),
        placement_(place_quantizers(graph, layers_, choices)),
        classes_(graph, layers_) {
    list_subjects();
  }

  void run(const Samples& samples, const QuantizerOptions& options, ThreadPool& pool) {
    if (subjects_.empty()) return;
    watch(samples, options, pool);
    if (samples.count < kMinSamplesToEqualize) return;
    weigh_channels();
    const std::vector<std::vector<const SearchSpace*>> families = list_families();
    std::vector<GainPlan> plans(families.size());
    pool.parallel_for(std::ssize(plans), [&](int64_t i, int) {
      std::vector<const WatchedTensor*> tensors;
      for (const SearchSpace* space : families[i]) tensors.push_back(&space->watched);
      if (std::ranges::any_of(tensors, [](const auto* tensor) { return tensor->range.pinned; }))
        return;
      plans[i] = choose_gains(tensors, choices_.scheme);
      if (tensors.size() == 1) try_a_product(*families[i][0], plans[i]);
    });
    for (size_t i = 0; i < plans.size(); ++i) {
      if (plans[i].error < worth(*families[i][0])) adopt(families[i], plans[i]);
    }
    scale_channels(graph_, layers_, classes_, gains_, extras_);
  }

 private:
  void list_subjects() {
    const std::vector<quant::TensorChoice> ranges =
        group_choices(graph_, layers_, placement_, choices_);
    const auto add = [&](ValueId id, int64_t map_rank, int64_t channels) -> SearchSpace& {
      SearchSpace& space = subjects_[{id, map_rank}];
      space.probe = {id, map_rank};
      space.has_classes = !classes_.of(id).empty();
      space.watched = {ranges[placement_.points.at(id).group],
                       space.has_classes ? classes_.of(id) : iota(channels),
                       std::vector<double>(channels)};
      return space;
    };
    std::set<ValueId> inputs;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const WeightedLayer& layer = layers_[i];
      if (!is_integer(placement_.layers[i].precision)) continue;
      add(layer.input(), layer.map_rank(), layer.groups * layer.inputs).readers.push_back(&layer);
      inputs.insert(layer.input());
    }
    for (const auto& [id, site] : placement_.points) {
      const int64_t channels = std::ssize(classes_.of(id));
      const TensorType& type = graph_.type(id);
      if (site.observed && channels > 0 && type.has_rank() && !inputs.contains(id))
        add(id, classes_.axis(id) == 1 ? type.rank() : 0, channels);
    }
  }

  void watch(const Samples& samples, const QuantizerOptions& options, ThreadPool& pool) {
    std::vector<Probe> probes;
    std::vector<WatchedTensor*> tensors;
    for (auto& [key, space] : subjects_) {
      probes.push_back(space.probe);
      tensors.emplace_back(&space.watched)->samples.resize(samples.count);
    }
    ProbedNetwork network(graph_, probes, samples, options.isa, pool.size());
    Progress progress(options.observer, "equalizing channels", samples.count);
    pool.parallel_for(samples.count, [&](int64_t i, int worker) {
      network.run(i, worker, [&](size_t probe, const Tensor& tensor, kernels::Extremes) {
        tensors[probe]->samples[i] = ChannelSample::of(tensor, i);
      });
      progress.advance();
    });
  }

  // A channel matters as much as the weights that read it, and as the channels that those make.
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
      WatchedTensor& tensor = subjects_.at({layer.input(), layer.map_rank()}).watched;
      std::ranges::transform(inputs, tensor.importance, tensor.importance.begin(), std::plus());
      tensor.readers.emplace_back(floats, outputs, placement_.layers[i].per_channel);
    }
    for (auto& [key, space] : subjects_) {
      WatchedTensor& tensor = space.watched;
      for (size_t c = 0; space.has_classes && c < tensor.classes.size(); ++c) {
        if (tensor.classes[c] >= 0) tensor.importance[c] = of_class[tensor.classes[c]];
      }
    }
  }

  static std::vector<double> input_importance(const FloatWeights& floats,
                                              const std::vector<double>& outputs) {
    const WeightedLayer& layer = floats.layer;
    std::vector<double> inputs(layer.groups * layer.inputs);
    for (int64_t c = 0; c < layer.channels(); ++c) {
      const float* weight = &floats.matrix.values<float>()[layer.stretch_of(c)];
      double* sums = &inputs[c / layer.outputs * layer.inputs];
      for (int64_t taps = layer.taps(); taps > 0; --taps, weight += layer.inputs) {
        for (int64_t k = 0; k < layer.inputs; ++k) sums[k] += outputs[c] * weight[k] * weight[k];
      }
    }
    return inputs;
  }

  // Subjects that share a class are one family. It is led by its last, who takes in those before.
  std::vector<std::vector<const SearchSpace*>> list_families() const {
    std::vector<std::list<const SearchSpace*>> members;
    std::vector<size_t> leaders;
    std::map<int64_t, size_t> last_with_class;
    for (const auto& [key, space] : subjects_) {
      const size_t own = leaders.emplace_back(leaders.size());
      members.push_back({&space});
      for (const int64_t member : classes_.of(space.probe.value)) {
        if (member < 0) continue;
        size_t kin = std::exchange(last_with_class.emplace(member, own).first->second, own);
        while (leaders[kin] != own) {
          members[own].splice(members[own].end(), members[kin]);
          kin = std::exchange(leaders[kin], own);
        }
      }
    }
    std::vector<std::vector<const SearchSpace*>> families;
    for (const auto& family : members) {
      if (!family.empty()) families.emplace_back(family.begin(), family.end());
    }
    return families;
  }

  // Some channels of a join cannot be scaled where they are made, such as a sigmoid's beside pixel
  // coordinates. If those are the weak ones, it takes a Mul after all.
  void try_a_product(const SearchSpace& lone, GainPlan& plan) {
    if (lone.readers.empty() || std::ranges::count(lone.watched.classes, -1) == 0) return;
    SearchSpace& space = subjects_.at({lone.probe.value, lone.probe.map_rank});
    Ints classes = std::exchange(space.watched.classes, iota(std::ssize(lone.watched.classes)));
    GainPlan product = choose_gains(std::vector{&lone.watched}, choices_.scheme);
    if (product.error < kWorthBeforeConvolution * plan.error) {
      plan = std::move(product);
      space.has_classes = false;
    } else {
      space.watched.classes = std::move(classes);
    }
  }

  double worth(const SearchSpace& space) const {
    if (space.has_classes) return kWorthWhenFree;
    const Node* producer = graph_.producer(space.probe.value);
    const bool in_epilogue = choices_.target == quant::Target::kOctavo && producer != nullptr &&
                             unary_function(graph_, *producer) &&
                             graph_.value(space.probe.value).uses == std::ssize(space.readers);
    return in_epilogue                 ? kWorthWhenFree
           : space.probe.map_rank == 0 ? kWorthBeforeDense
                                       : kWorthBeforeConvolution;
  }

  void adopt(const std::vector<const SearchSpace*>& family, const GainPlan& plan) {
    const auto name_of = [&](size_t i) { return graph_.value(family[i]->probe.value).name; };
    if (family[0]->has_classes) {
      gains_.insert(plan.gains.begin(), plan.gains.end());
      for (size_t i = 0; i < family.size(); ++i) choices_.tensors[name_of(i)] = plan.ranges[i];
      return;
    }
    ExtraGains extra{family[0]->readers, {}, unused_name(name_of(0) + "_equalized")};
    for (const int64_t c : family[0]->watched.classes) extra.gains.push_back(plan.gains.at(c));
    // The recipe of an earlier fit may have a choice for the product.
    quant::TensorChoice& range = choices_.tensors[extra.name];
    if (!range.pinned) {
      range = {plan.ranges[0].low, plan.ranges[0].high, std::max(range.bits, plan.ranges[0].bits)};
    }
    extras_.push_back(std::move(extra));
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
  std::map<std::pair<ValueId, int64_t>, SearchSpace> subjects_;
  std::map<int64_t, float> gains_;
  std::vector<ExtraGains> extras_;
  std::set<std::string> names_;
};

}  // namespace

void equalize_channels(Graph& graph, quant::Choices& choices, const Samples& samples,
                       const QuantizerOptions& options, ThreadPool& pool) {
  Equalizer(graph, choices).run(samples, options, pool);
}

}  // namespace octavo

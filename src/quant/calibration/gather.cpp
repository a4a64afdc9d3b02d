#include "quant/calibration/gather.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/threads/thread_pool.h"
#include "quant/placement/placement.h"

namespace octavo::quant {
namespace {

// A layer knows the channel axis of its input. Any other tensor of rank 4 is taken for NCHW.
Probe probe_for(const Graph& graph, const std::map<ValueId, int64_t>& layer_ranks, ValueId id) {
  if (const auto rank = layer_ranks.find(id); rank != layer_ranks.end()) return {id, rank->second};
  const TensorType& type = graph.type(id);
  return {id, type.has_rank() && type.rank() == 4 ? 4 : 0};
}

// An axis whose size may change from sample to sample does not count channels.
int64_t channels_of(const Graph& graph, const Probe& probe) {
  const TensorType& type = graph.type(probe.value);
  if (!type.has_rank() || type.rank() < 2) return 1;
  const Dim dim = type.dim(probe.map_rank > 0 ? 1 : type.rank() - 1);
  return dim.known() ? std::max<int64_t>(dim.value(), 1) : 1;
}

std::vector<Strings> names_by_group(const Graph& graph, const Placement& placement) {
  std::vector<Strings> groups;
  std::map<size_t, size_t> positions;
  const auto list = [&](ValueId id) {
    const auto point = placement.points.find(id);
    if (point == placement.points.end()) return;
    const auto [position, first] = positions.emplace(point->second.group, positions.size());
    if (first) groups.emplace_back();
    groups[position->second].push_back(graph.value(id).name);
  };
  for (const Port& port : graph.inputs()) list(port.value);
  for (const Node& node : graph.nodes()) std::ranges::for_each(node.outputs, list);
  return groups;
}

}  // namespace

std::vector<Strings> point_groups(const Graph& graph, Target target) {
  return names_by_group(graph,
                        place_quantizers(graph, survey_layers(graph).layers, {.target = target}));
}

Statistics gather_statistics(const Graph& graph, Target target, const Samples& samples,
                             const QuantizerOptions& options, const Onlooker& onlooker) {
  const std::vector<WeightedLayer> layers = survey_layers(graph).layers;
  const Placement placement = place_quantizers(graph, layers, {.target = target});
  Statistics statistics{.samples = samples.count, .groups = names_by_group(graph, placement)};
  std::map<ValueId, int64_t> layer_ranks;
  for (const WeightedLayer& layer : layers) layer_ranks.emplace(layer.input(), layer.map_rank());
  std::vector<Probe> probes;
  std::vector<TensorStatistics*> observed;
  for (const auto& [id, point] : placement.points) {
    if (!point.observed) continue;
    const std::string& name = graph.value(id).name;
    probes.push_back(probe_for(graph, layer_ranks, id));
    observed.push_back(
        &statistics.tensors.try_emplace(name, channels_of(graph, probes.back())).first->second);
  }
  // The onlooker shares those of its probes that are here already.
  std::map<std::pair<ValueId, int64_t>, size_t> places;
  for (size_t i = 0; i < probes.size(); ++i) places[{probes[i].value, probes[i].map_rank}] = i;
  std::map<size_t, size_t> for_onlooker;
  for (size_t i = 0; i < onlooker.probes.size(); ++i) {
    const Probe& probe = onlooker.probes[i];
    const auto [place, is_new] = places.try_emplace({probe.value, probe.map_rank}, probes.size());
    if (is_new) probes.push_back(probe);
    for_onlooker[place->second] = i;
  }
  if (probes.empty()) return statistics;

  ThreadPool pool(options.threads);
  std::vector<std::mutex> locks(observed.size());
  const auto add = [&](int64_t sample, size_t probe, const Tensor& tensor,
                       kernels::Extremes extremes) {
    if (const auto own = for_onlooker.find(probe); own != for_onlooker.end())
      onlooker.visit(sample, own->second, tensor);
    if (probe >= observed.size() || tensor.size() == 0) return;
    const std::lock_guard lock(locks[probe]);
    observed[probe]->add(kernels_for(options.isa), tensor.values<float>(), extremes);
  };
  if (!probe_samples(graph, probes, samples, options, pool, "calibrating", add)) {
    fail(
        "every calibration input is all zeros; check the data and the preprocessing (`mean`, "
        "`scale`)");
  }
  return statistics;
}

}  // namespace octavo::quant

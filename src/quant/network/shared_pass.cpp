#include "quant/network/shared_pass.h"

#include <algorithm>

#include "base/dtype.h"

namespace octavo {
namespace {

// Bodies, and the embedding tables that token inputs read, are quantized before equalization. It
// then sees other values than calibration did.
bool may_change_before_equalization(const Graph& graph) {
  const auto has_tokens = [&](const Port& input) {
    return !is_float(graph.type(input.value).dtype);
  };
  const auto has_body = [](const Node& node) { return !node.op.subgraphs().empty(); };
  return std::ranges::any_of(graph.inputs(), has_tokens) ||
         std::ranges::any_of(graph.nodes(), has_body);
}

}  // namespace

Onlooker SharedPass::join(const Graph& graph, const quant::Choices& choices, const Samples& samples,
                          QuantizerOptions options) {
  if (set) options.observer = {};  // Its warning was given already.
  *this = {};
  if (samples.count == 0 || may_change_before_equalization(graph)) return {};
  std::vector<Probe> probes = equalization_probes(graph, choices);
  if (probes.empty()) return {};
  ThreadPool pool(options.threads);
  set = take_reconstruction_set(graph, samples, options, pool);
  std::vector<std::vector<ChannelSample>*> observed;
  for (const Probe& probe : probes)
    observed.emplace_back(&observations[{probe.value, probe.map_rank}])
        ->resize(set->indices.size());
  const auto visit = [observed, indices = set->indices](int64_t sample, size_t probe,
                                                        const Tensor& tensor) {
    const auto found = std::ranges::lower_bound(indices, sample);
    if (found == indices.end() || *found != sample) return;
    const int64_t place = found - indices.begin();
    (*observed[probe])[place] = ChannelSample::of(tensor, place);
  };
  return {std::move(probes), visit};
}

}  // namespace octavo

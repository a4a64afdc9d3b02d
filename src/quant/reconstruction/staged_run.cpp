#include "quant/reconstruction/staged_run.h"

#include <algorithm>

#include "base/strided_copy.h"
#include "ops/nn/quantization.h"

namespace octavo {
namespace {

// A DequantizeLinear runs again in each stage that needs it. Its integer input is what is held, and
// the layer after it runs on integers only if the compiler sees both.
bool repeatable(const Node& node) { return node.op.is<ops::DequantizeLinear>(); }

}  // namespace

StagedRun::StagedRun(const Graph& graph, std::vector<std::vector<Tensor>> samples,
                     const std::vector<Breakpoint>& breakpoints, Isa isa, ThreadPool& pool)
    : graph_(graph),
      readers_(graph.consumers()),
      isa_(isa),
      pool_(pool),
      samples_(std::ssize(samples)) {
  for (const Breakpoint& point : breakpoints) {
    if (point.map_rank > 0) maps_[point.value] = point.map_rank;
  }
  for (size_t i = 0; !samples.empty() && i < samples[0].size(); ++i) {
    const ValueId id = graph.inputs()[i].value;
    std::vector<Tensor>& held = held_[id] = std::vector<Tensor>(samples_);
    pool.parallel_for(samples_, [&](int64_t sample, int) {
      const Tensor input = std::move(samples[sample][i]);
      held[sample] = maps_.contains(id) ? transposed(input, to_channels_last(input.rank())) : input;
    });
  }
  for (const auto& entry : held_) held_bytes_ += bytes_held(entry.first);
  peak_bytes_ = held_bytes_;
}

uint64_t StagedRun::bytes_held(ValueId id) const {
  uint64_t bytes = 0;
  for (const Tensor& tensor : held_.at(id)) bytes += tensor.byte_size();
  return bytes;
}

// Readers that have run are forgotten, so that a value with thousands is not slow to check.
bool StagedRun::still_needed(ValueId id) {
  for (auto& readers = readers_[id.index]; !readers.empty(); readers.pop_back()) {
    const Node* reader = readers.back();
    if (repeatable(*reader) ? still_needed(reader->output()) : !done_.contains(reader)) return true;
  }
  return false;
}

GraphCut StagedRun::cut_before(ValueId target) const {
  return cut_graph(graph_, {target}, [&](ValueId id) { return held_.contains(id); });
}

SubgraphRunner StagedRun::runner_for(const GraphCut& cut, const ValueIds& outputs) const {
  const auto probes = [&](const ValueIds& ids) {
    std::vector<Probe> result;
    for (const ValueId id : ids) result.push_back({id, maps_.contains(id) ? maps_.at(id) : 0});
    return result;
  };
  std::map<ValueId, Tensor> constants;
  for (const int32_t node : cut.nodes) {
    for (const ValueId id : graph_.nodes()[node].inputs) {
      if (constants_.contains(id)) constants[id] = constants_.at(id);
    }
  }
  return {compile_subgraph(graph_, probes(cut.inputs), probes(outputs), isa_, constants),
          pool_.size()};
}

std::vector<Tensor> StagedRun::inputs_of(const GraphCut& cut, int64_t sample) const {
  std::vector<Tensor> inputs;
  for (const ValueId input : cut.inputs) inputs.push_back(held_.at(input)[sample]);
  return inputs;
}

void StagedRun::preview(ValueId id, FunctionRef<void(const Tensor&, int64_t)> visit) {
  const GraphCut cut = cut_before(id);
  SubgraphRunner runner = runner_for(cut, {id});
  pool_.parallel_for(samples_, [&](int64_t sample, int worker) {
    runner.request(worker).run(inputs_of(cut, sample),
                               [&](size_t, const Tensor& value) { visit(value, sample); });
  });
}

std::vector<Tensor> StagedRun::advance_to(ValueId id, bool as_map) {
  if (!held_.contains(id)) run_stage(id);
  std::vector<Tensor> values = held_.at(id);
  if (!still_needed(id)) {
    held_bytes_ -= bytes_held(id);
    held_.erase(id);
  }
  if (!as_map && maps_.contains(id)) {
    pool_.parallel_for(samples_, [&](int64_t sample, int) {
      values[sample] = transposed(values[sample], to_channels_first(values[sample].rank()));
    });
  }
  return values;
}

void StagedRun::run_stage(ValueId target) {
  const GraphCut cut = cut_before(target);
  ValueIds outputs;
  for (const int32_t index : cut.nodes) {
    const Node& node = graph_.nodes()[index];
    done_.insert(&node);
    if (!repeatable(node)) outputs.insert(outputs.end(), node.outputs.begin(), node.outputs.end());
  }
  std::erase_if(outputs, [&](ValueId output) { return output != target && !still_needed(output); });

  SubgraphRunner runner = runner_for(cut, outputs);
  for (const ValueId output : outputs) held_[output].resize(samples_);
  ValueIds spent = cut.inputs;
  std::erase_if(spent, [&](ValueId input) { return still_needed(input); });
  for (const ValueId input : spent) held_bytes_ -= bytes_held(input);
  pool_.parallel_for(samples_, [&](int64_t sample, int worker) {
    std::vector<Tensor> results = runner.request(worker).run(inputs_of(cut, sample));
    for (size_t i = 0; i < results.size(); ++i)
      held_.at(outputs[i])[sample] = std::move(results[i]);
    for (const ValueId input : spent) held_.at(input)[sample] = {};
  });
  for (const ValueId input : spent) held_.erase(input);
  for (const ValueId output : outputs) held_bytes_ += bytes_held(output);
  peak_bytes_ = std::max(peak_bytes_, held_bytes_);
}

}  // namespace octavo

#include "quant/reconstruction/staged_run.h"

#include <algorithm>

#include "base/strided_copy.h"
#include "compile/compile.h"
#include "ir/extract.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"

namespace octavo {
namespace {

// These run again in each stage that needs them: it is their bytes that are held, and the layers
// after them have to see them to run on integers.
bool repeatable(const Node& node) { return node.op.is<ops::DequantizeLinear>(); }

}  // namespace

StagedRun::StagedRun(const Graph& graph, std::vector<std::vector<Tensor>> samples,
                     std::map<ValueId, int64_t> maps, Isa isa, ThreadPool& pool)
    : graph_(graph),
      readers_(graph.consumers()),
      maps_(std::move(maps)),
      isa_(isa),
      pool_(pool),
      samples_(std::ssize(samples)) {
  for (std::vector<Tensor>& sample : samples) {
    for (size_t i = 0; i < sample.size(); ++i) {
      const ValueId id = graph.inputs()[i].value;
      const Tensor input = std::move(sample[i]);
      held_[id].push_back(maps_.contains(id) ? transposed(input, to_channels_last(input.rank()))
                                             : input);
    }
  }
  for (const auto& entry : held_) held_bytes_ += bytes_held(entry.first);
  peak_bytes_ = held_bytes_;
}

uint64_t StagedRun::bytes_held(ValueId id) const {
  uint64_t bytes = 0;
  for (const Tensor& tensor : held_.at(id)) bytes += tensor.byte_size();
  return bytes;
}

// Readers that have run are forgotten, so that a value with thousands is not slow to judge.
bool StagedRun::still_needed(ValueId id) {
  for (auto& readers = readers_[id.index]; !readers.empty(); readers.pop_back()) {
    const Node* reader = readers.back();
    if (repeatable(*reader) ? still_needed(reader->output()) : !done_.contains(reader)) return true;
  }
  return false;
}

StagedRun::Stage StagedRun::plan_stage(ValueId target) const {
  Stage stage;
  std::set<ValueId> seen;
  for (ValueIds pending = {target}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (!id || !seen.insert(id).second) continue;
    const Node* node = graph_.producer(id);
    if (held_.contains(id)) {
      stage.inputs.push_back(id);
    } else if (constants_.contains(id)) {
      stage.constants.push_back(id);
    } else if (node != nullptr && stage.nodes.insert(node).second) {
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
      if (!repeatable(*node))
        stage.outputs.insert(stage.outputs.end(), node->outputs.begin(), node->outputs.end());
    }
  }
  return stage;
}

Graph StagedRun::stage_graph(const Stage& stage) const {
  Graph part;
  Builder builder(part);
  std::map<ValueId, ValueId> bound;
  for (const ValueId id : stage.constants) bound[id] = builder.constant(constants_.at(id));
  for (const ValueId id : stage.inputs) {
    TensorType type = graph_.type(id);
    const auto map = maps_.find(id);
    if (map != maps_.end())
      type.dims = permuted(type.dims.value_or(Dims(map->second)), to_channels_last(map->second));
    bound[id] = part.add_input(graph_.value(id).name, type);
    if (map != maps_.end())
      bound[id] = builder.add(ops::Transpose{to_channels_first(map->second)}, {bound[id]});
  }
  const ValueIds outputs = copy_nodes(graph_, std::move(bound), stage.outputs, builder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto map = maps_.find(stage.outputs[i]);
    part.add_output({},
                    map == maps_.end()
                        ? outputs[i]
                        : builder.add(ops::Transpose{to_channels_last(map->second)}, {outputs[i]}));
  }
  return part;
}

std::vector<Request> StagedRun::requests_for(const Stage& stage) const {
  const std::shared_ptr<const Program> program = compile(stage_graph(stage), isa_);
  std::vector<Request> requests;
  requests.reserve(pool_.size());
  for (int worker = 0; worker < pool_.size(); ++worker) requests.emplace_back(program);
  return requests;
}

std::vector<Tensor> StagedRun::inputs_of(const Stage& stage, int64_t sample) const {
  std::vector<Tensor> inputs;
  for (const ValueId input : stage.inputs) inputs.push_back(held_.at(input)[sample]);
  return inputs;
}

void StagedRun::preview(ValueId id, FunctionRef<void(const Tensor&, int64_t)> look) {
  Stage stage = plan_stage(id);
  stage.outputs = {id};
  std::vector<Request> requests = requests_for(stage);
  pool_.parallel_for(samples_, [&](int64_t sample, int worker) {
    requests[worker].run(inputs_of(stage, sample),
                         [&](size_t, const Tensor& value) { look(value, sample); });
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
    for (Tensor& value : values) value = transposed(value, to_channels_first(value.rank()));
  }
  return values;
}

void StagedRun::run_stage(ValueId target) {
  Stage stage = plan_stage(target);
  done_.insert(stage.nodes.begin(), stage.nodes.end());
  std::erase_if(stage.outputs,
                [&](ValueId output) { return output != target && !still_needed(output); });

  std::vector<Request> requests = requests_for(stage);
  for (const ValueId output : stage.outputs) held_[output].resize(samples_);
  ValueIds spent = stage.inputs;
  std::erase_if(spent, [&](ValueId input) { return still_needed(input); });
  for (const ValueId input : spent) held_bytes_ -= bytes_held(input);
  pool_.parallel_for(samples_, [&](int64_t sample, int worker) {
    std::vector<Tensor> outputs = requests[worker].run(inputs_of(stage, sample));
    for (size_t i = 0; i < outputs.size(); ++i)
      held_.at(stage.outputs[i])[sample] = std::move(outputs[i]);
    for (const ValueId input : spent) held_.at(input)[sample] = {};
  });
  for (const ValueId input : spent) held_.erase(input);
  for (const ValueId output : stage.outputs) held_bytes_ += bytes_held(output);
  peak_bytes_ = std::max(peak_bytes_, held_bytes_);
}

}  // namespace octavo

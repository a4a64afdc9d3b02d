#include "tune/evaluator/partial_run.h"

#include <algorithm>

#include "compile/compile.h"
#include "ops/tensor/shape.h"
#include "tune/evaluator/fingerprint.h"

namespace octavo::tuning {
namespace {

struct Upstream {
  ValueIds cut;
  std::set<int32_t> nodes;
};

// Walks back from the outputs as far as the values that `stops` accepts, or else the inputs.
Upstream walk_back(const Network& network, FunctionRef<bool(ValueId)> stops) {
  const Graph& graph = network.graph;
  Upstream found;
  std::vector<bool> seen(graph.value_count());
  ValueIds pending;
  for (const Port& port : graph.outputs()) pending.push_back(port.value);
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (!id || seen[id.index]) continue;
    seen[id.index] = true;
    const Node* producer = graph.producer(id);
    if (network.varies[id.index] && (stops(id) || producer == nullptr)) {
      found.cut.push_back(id);
    } else if (producer != nullptr) {
      found.nodes.insert(graph.value(id).producer);
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
    }
  }
  return found;
}

// Of all that packing a node's weights can depend on.
uint64_t packing_fingerprint(const Network& network, const Node& node) {
  Fingerprint print;
  print.add_op(node.op);
  for (const ValueId id : node.inputs) {
    if (id && network.varies[id.index]) {
      print.add(network.graph.type(id).dtype);
    } else {
      print.add(id ? network.prints[id.index] : 0);
    }
  }
  return print.value();
}

}  // namespace

std::shared_ptr<const Network> PartialRunner::prepare(Graph graph) {
  auto network = std::make_shared<Network>();
  network->graph = lower(std::move(graph));
  network->prints = value_fingerprints(network->graph);
  std::vector<bool>& varies = network->varies;
  varies.resize(network->graph.value_count());
  for (const Port& port : network->graph.inputs()) varies[port.value.index] = true;
  std::erase_if(packed_, [](const auto& item) { return item.second.expired(); });
  for (const Node& node : network->graph.nodes()) {
    const bool varying =
        !node.op.is<ops::ShapeOf>() &&
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id && varies[id.index]; });
    for (const ValueId id : node.outputs) varies[id.index] = varying;
    std::weak_ptr<WeightCache>& known = packed_[packing_fingerprint(*network, node)];
    network->packed.push_back(known.expired() ? std::make_shared<WeightCache>() : known.lock());
    known = network->packed.back();
  }
  return network;
}

std::shared_ptr<const Program> PartialRunner::program(const Network& network) const {
  return std::make_shared<const Program>(network.graph, cpu_backend(isa_), network.packed);
}

std::vector<Tensor> PartialRunner::inputs(int64_t run, size_t count) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < count; ++i) tensors.push_back(store_.find(input_fingerprint(i), run));
  if (std::ranges::all_of(tensors, &Tensor::operator bool)) return tensors;
  tensors = inputs_(run);
  for (size_t i = 0; i < count; ++i)
    store_.offer(input_fingerprint(i), run, tensors[i], Worth::kInput);
  return tensors;
}

Pass::Pass(PartialRunner& runner, const Network& network, const Network* base, int workers,
           Worth outputs_worth)
    : runner_(runner), network_(network), workers_(workers), outputs_worth_(outputs_worth) {
  if (base == nullptr) return;
  const std::set<uint64_t> common(base->prints.begin(), base->prints.end());
  edge_ =
      walk_back(network, [&](ValueId id) { return common.contains(network.prints[id.index]); }).cut;
}

Pass::Remainder& Pass::remainder(const ValueIds& cut) {
  const std::lock_guard lock(mutex_);
  Remainder& rest = remainders_[cut];
  if (rest.program) return rest;
  const Graph& whole = network_.graph;
  const auto given = [&](ValueId id) { return std::ranges::count(cut, id) > 0; };
  Graph part;
  ValueIds copies(whole.value_count());
  const auto copy_of = [&](ValueId id) {
    if (id && !copies[id.index]) copies[id.index] = part.add_constant(whole.value(id).constant);
    return id ? copies[id.index] : id;
  };
  for (const ValueId id : cut)
    copies[id.index] = part.add_input(whole.value(id).name, whole.type(id));
  std::vector<std::shared_ptr<WeightCache>> packed;
  for (const int32_t index : walk_back(network_, given).nodes) {
    const Node& node = whole.nodes()[index];
    ValueIds inputs;
    for (const ValueId id : node.inputs) inputs.push_back(copy_of(id));
    const Node& copy = part.add_node(node.op, std::move(inputs), node.outputs.size(), node.name);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!given(node.outputs[i])) copies[node.outputs[i].index] = copy.outputs[i];
    }
    packed.push_back(network_.packed[index]);
  }
  for (const Port& port : whole.outputs()) rest.outputs.push_back(port.value);
  for (const ValueId id : edge_) {
    if (copies[id.index] && !given(id)) rest.outputs.push_back(id);
  }
  for (const ValueId id : rest.outputs) part.add_output({}, copy_of(id));
  rest.program = std::make_shared<const Program>(std::move(part), cpu_backend(runner_.isa_),
                                                 std::move(packed));
  rest.requests.resize(workers_);
  return rest;
}

std::vector<Tensor> Pass::run(int64_t run, int worker) {
  const Graph& graph = network_.graph;
  std::map<ValueId, Tensor> at_hand;
  const ValueIds cut = walk_back(network_, [&](ValueId id) {
                         Tensor stored = runner_.store_.find(network_.prints[id.index], run);
                         return stored && at_hand.emplace(id, std::move(stored)).second;
                       }).cut;
  if (at_hand.size() < cut.size()) {
    const std::vector<Tensor> inputs = runner_.inputs(run, graph.inputs().size());
    for (size_t i = 0; i < inputs.size(); ++i) at_hand[graph.inputs()[i].value] = inputs[i];
  }
  std::vector<Tensor> given;
  for (const ValueId id : cut) given.push_back(at_hand.at(id));

  Remainder& rest = remainder(cut);
  std::unique_ptr<Request>& request = rest.requests[worker];
  if (!request) request = std::make_unique<Request>(rest.program);
  std::vector<Tensor> outputs(graph.outputs().size());
  request->run(given, [&](size_t index, const Tensor& tensor) {
    const bool own = index < outputs.size();
    if (own) outputs[index] = tensor.clone();
    runner_.store_.offer(network_.prints[rest.outputs[index].index], run, tensor,
                         own ? outputs_worth_ : Worth::kInner);
  });
  runner_.whole_runs_ += static_cast<double>(rest.program->graph().nodes().size()) /
                         static_cast<double>(std::max<size_t>(graph.nodes().size(), 1));
  return outputs;
}

}  // namespace octavo::tuning

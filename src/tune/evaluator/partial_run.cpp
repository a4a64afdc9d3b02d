#include "tune/evaluator/partial_run.h"

#include <algorithm>
#include <set>

#include "compile/compile.h"
#include "ops/tensor/shape.h"
#include "tune/evaluator/fingerprint.h"

namespace octavo::tuning {
namespace {

// Cuts the network at the values that `is_stored` accepts, or else at its inputs.
GraphCut cut_network(const Network& network, FunctionRef<bool(ValueId)> is_stored) {
  ValueIds outputs;
  for (const Port& port : network.graph.outputs()) outputs.push_back(port.value);
  return cut_graph(network.graph, std::move(outputs), [&](ValueId id) {
    return network.varies[id.index] && (is_stored(id) || network.graph.producer(id) == nullptr);
  });
}

// Returns a hash of everything that the packing of a node's weights can depend on.
uint64_t packing_fingerprint(const Network& network, const Node& node) {
  Fingerprint hash;
  hash.add_op(node.op);
  for (const ValueId id : node.inputs) {
    if (id && network.varies[id.index]) {
      hash.add(network.graph.type(id).dtype);
    } else {
      hash.add(id ? network.fingerprints[id.index] : 0);
    }
  }
  return hash.value();
}

}  // namespace

std::shared_ptr<const Network> PartialRunner::prepare(Graph graph) {
  auto network = std::make_shared<Network>();
  network->graph = lower(std::move(graph));
  network->fingerprints = value_fingerprints(network->graph);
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
    store_.offer(input_fingerprint(i), run, tensors[i], CachePriority::kInput);
  return tensors;
}

Pass::Pass(PartialRunner& runner, const Network& network, const Network* base, int workers,
           CachePriority outputs_priority)
    : runner_(runner), network_(network), workers_(workers), outputs_priority_(outputs_priority) {
  if (base == nullptr) return;
  const std::set<uint64_t> common(base->fingerprints.begin(), base->fingerprints.end());
  frontier_ = cut_network(network, [&](ValueId id) {
                return common.contains(network.fingerprints[id.index]);
              }).inputs;
}

// The nodes are copied one for one, with no folding, so that each keeps its packed weights.
Pass::Remainder& Pass::remainder(GraphCut cut) {
  const std::lock_guard lock(mutex_);
  if (const auto known = remainders_.find(cut.inputs); known != remainders_.end())
    return known->second;
  const Graph& whole = network_.graph;
  const auto given = [&](ValueId id) { return std::ranges::count(cut.inputs, id) > 0; };
  Graph part;
  ValueIds copies(whole.value_count());
  const auto copy_of = [&](ValueId id) {
    if (id && !copies[id.index]) copies[id.index] = part.add_constant(whole.value(id).constant);
    return id ? copies[id.index] : id;
  };
  for (const ValueId id : cut.inputs)
    copies[id.index] = part.add_input(whole.value(id).name, whole.type(id));
  std::vector<std::shared_ptr<WeightCache>> packed;
  std::ranges::sort(cut.nodes);
  for (const int32_t index : cut.nodes) {
    const Node& node = whole.nodes()[index];
    ValueIds inputs;
    for (const ValueId id : node.inputs) inputs.push_back(copy_of(id));
    const Node& copy = part.add_node(node.op, std::move(inputs), node.outputs.size(), node.name);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!given(node.outputs[i])) copies[node.outputs[i].index] = copy.outputs[i];
    }
    packed.push_back(network_.packed[index]);
  }
  ValueIds outputs;
  for (const Port& port : whole.outputs()) outputs.push_back(port.value);
  for (const ValueId id : frontier_) {
    if (copies[id.index] && !given(id)) outputs.push_back(id);
  }
  for (const ValueId id : outputs) part.add_output({}, copy_of(id));
  auto program = std::make_shared<const Program>(std::move(part), cpu_backend(runner_.isa_),
                                                 std::move(packed));
  return remainders_.emplace(cut.inputs, Remainder{{std::move(program), workers_}, outputs})
      .first->second;
}

std::vector<Tensor> Pass::run(int64_t run, int worker) {
  const Graph& graph = network_.graph;
  std::map<ValueId, Tensor> stored;
  GraphCut cut = cut_network(network_, [&](ValueId id) {
    Tensor tensor = runner_.store_.find(network_.fingerprints[id.index], run);
    return tensor && stored.emplace(id, std::move(tensor)).second;
  });
  if (stored.size() < cut.inputs.size()) {
    const std::vector<Tensor> inputs = runner_.inputs(run, graph.inputs().size());
    for (size_t i = 0; i < inputs.size(); ++i) stored[graph.inputs()[i].value] = inputs[i];
  }
  std::vector<Tensor> given;
  for (const ValueId id : cut.inputs) given.push_back(stored.at(id));

  Remainder& rest = remainder(std::move(cut));
  std::vector<Tensor> outputs(graph.outputs().size());
  rest.runner.request(worker).run(given, [&](size_t index, const Tensor& tensor) {
    const bool own = index < outputs.size();
    if (own) outputs[index] = tensor.clone();
    runner_.store_.offer(network_.fingerprints[rest.outputs[index].index], run, tensor,
                         own ? outputs_priority_ : CachePriority::kInner);
  });
  runner_.whole_runs_ += static_cast<double>(rest.runner.program().graph().nodes().size()) /
                         static_cast<double>(std::max<size_t>(graph.nodes().size(), 1));
  return outputs;
}

}  // namespace octavo::tuning

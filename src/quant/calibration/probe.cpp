#include "quant/calibration/probe.h"

#include <algorithm>
#include <set>

#include "base/dtype.h"
#include "base/error.h"

namespace octavo {
namespace {

std::shared_ptr<const Program> compile_probes(const Graph& graph, const std::vector<Probe>& probes,
                                              Isa isa) {
  std::vector<Probe> inputs;
  for (const Port& port : graph.inputs()) inputs.push_back({port.value});
  return compile_subgraph(graph, inputs, probes, isa);
}

kernels::Extremes extremes_of(Isa isa, const Tensor& tensor) {
  return tensor.size() == 0
             ? kernels::Extremes{0, 0, true}
             : kernels_for(isa).extremes(tensor.values<float>().data(), tensor.size());
}

// Returns the first node on the path to `value` whose output is not finite. Infinities on other
// paths may be harmless, such as those of an attention mask.
std::string origin_of_fault(const Graph& graph, ValueId value, const std::vector<Tensor>& inputs,
                            Isa isa) {
  if (graph.producer(value) == nullptr) return "a constant";
  std::vector<Probe> probes;
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.outputs) {
      if (graph.type(id).dtype == DType::kFloat32) probes.push_back({id});
    }
    if (&node == graph.producer(value)) break;
  }
  std::set<ValueId> faulty;
  Request(compile_probes(graph, probes, isa)).run(inputs, [&](size_t probe, const Tensor& tensor) {
    if (!extremes_of(isa, tensor).finite) faulty.insert(probes[probe].value);
  });
  while (true) {
    const Node& node = *graph.producer(value);
    const auto earlier =
        std::ranges::find_if(node.inputs, [&](ValueId id) { return faulty.contains(id); });
    if (earlier == node.inputs.end()) return node.place();
    value = *earlier;
  }
}

}  // namespace

ProbedNetwork::ProbedNetwork(const Graph& graph, const std::vector<Probe>& probes,
                             const Samples& samples, Isa isa, int workers)
    : graph_(graph),
      probes_(probes),
      samples_(samples),
      isa_(isa),
      runner_(compile_probes(graph, probes, isa), workers) {}

void ProbedNetwork::check_inputs(const std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < std::min(inputs.size(), graph_.inputs().size()); ++i) {
    const kernels::Extremes extremes = extremes_of(isa_, cast(inputs[i], DType::kFloat32));
    if (!extremes.finite)
      fail("input '{}' holds a NaN or an infinity; mend or remove this sample",
           graph_.inputs()[i].name);
    if (extremes.low != 0 || extremes.high != 0) saw_signal_ = true;
  }
}

void ProbedNetwork::run(int64_t sample, int worker, Look look) {
  const std::vector<Tensor> inputs = samples_.inputs(sample);
  at_place(samples_.name(sample), [&] {
    check_inputs(inputs);
    runner_.request(worker).run(inputs, [&](size_t probe, const Tensor& tensor) {
      const kernels::Extremes extremes = extremes_of(isa_, tensor);
      if (!extremes.finite) {
        fail("a NaN or an infinity arises in {}; check this sample and the preprocessing",
             origin_of_fault(graph_, probes_[probe].value, inputs, isa_));
      }
      look(probe, tensor, extremes);
    });
  });
}

}  // namespace octavo

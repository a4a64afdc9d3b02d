#include "quant/calibration/probe.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "base/progress.h"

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

bool probe_samples(const Graph& graph, const std::vector<Probe>& probes, const Samples& samples,
                   const QuantizerOptions& options, ThreadPool& pool, const std::string& stage,
                   ProbeVisitor visit) {
  SubgraphRunner runner(compile_probes(graph, probes, options.isa), pool.size());
  Progress progress(options.observer, stage, samples.count);
  std::atomic<bool> saw_nonzero = false;
  pool.parallel_for(samples.count, [&](int64_t sample, int worker) {
    const std::vector<Tensor> inputs = samples.inputs(sample);
    at_place(samples.name(sample), [&] {
      for (size_t i = 0; i < std::min(inputs.size(), graph.inputs().size()); ++i) {
        const kernels::Extremes extremes =
            extremes_of(options.isa, cast(inputs[i], DType::kFloat32));
        if (!extremes.finite)
          fail("input '{}' holds a NaN or an infinity; mend or remove this sample",
               graph.inputs()[i].name);
        if (extremes.low != 0 || extremes.high != 0) saw_nonzero = true;
      }
      runner.request(worker).run(inputs, [&](size_t probe, const Tensor& tensor) {
        const kernels::Extremes extremes = extremes_of(options.isa, tensor);
        if (!extremes.finite) {
          fail("a NaN or an infinity arises in {}; check this sample and the preprocessing",
               origin_of_fault(graph, probes[probe].value, inputs, options.isa));
        }
        visit(sample, probe, tensor, extremes);
      });
    });
    progress.advance();
  });
  return saw_nonzero;
}

}  // namespace octavo

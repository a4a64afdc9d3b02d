#include "tune/evaluator/local_errors.h"

#include <cmath>

#include "base/dtype.h"
#include "ir/extract.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/reduce.h"

namespace octavo::tuning {
namespace {

std::map<std::string, ValueId> values_by_name(const Graph& graph) {
  std::map<std::string, ValueId> values;
  for (const Port& port : graph.inputs()) values[graph.value(port.value).name] = port.value;
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.outputs) values.emplace(graph.value(id).name, id);
  }
  return values;
}

}  // namespace

// The outputs are max - min of each layer's float result, and then for each variant and layer the
// mean squared difference from that result.
Graph side_by_side(const Graph& float_graph, const SearchSpace& space,
                   std::span<const Graph> variants) {
  Graph result;
  Builder b(result);
  std::map<ValueId, ValueId> bound;
  for (const Port& port : float_graph.inputs())
    bound[port.value] = result.add_input(port.name, float_graph.type(port.value));
  const auto originals = values_by_name(float_graph);
  ValueIds wanted;
  for (const SearchSpace::Layer& layer : space.layers) {
    wanted.push_back(originals.at(layer.input));
    wanted.push_back(originals.at(layer.output));
  }
  const ValueIds ends = copy_nodes(float_graph, std::move(bound), wanted, b);
  for (size_t i = 0; i < space.layers.size(); ++i) {
    const ValueId expected = ends[2 * i + 1];
    result.add_output({}, b.add(ops::Sub{}, {b.add(ops::ReduceMax{}, {expected}),
                                             b.add(ops::ReduceMin{}, {expected})}));
  }
  for (const Graph& variant : variants) {
    const auto values = values_by_name(variant);
    for (size_t i = 0; i < space.layers.size(); ++i) {
      const SearchSpace::Layer& layer = space.layers[i];
      const ValueId actual = copy_nodes(variant, {{values.at(layer.input), ends[2 * i]}},
                                        {values.at(layer.output)}, b)[0];
      const ValueId error = b.add(ops::Sub{}, {actual, ends[2 * i + 1]});
      result.add_output({}, b.add(ops::ReduceMean{}, {b.add(ops::Mul{}, {error, error})}));
    }
  }
  return result;
}

std::vector<std::vector<LocalError>> read_local_errors(const std::vector<Tensor>& outputs,
                                                       size_t layers) {
  std::vector<std::vector<LocalError>> variants(outputs.size() / layers - 1);
  for (size_t i = layers; i < outputs.size(); ++i) {
    const double width = scalar_of(outputs[i % layers]);
    const double squared = scalar_of(outputs[i]);
    // An empty tensor has no mean, and no error.
    variants[i / layers - 1].push_back(
        std::isnan(squared) ? LocalError()
                            : LocalError{squared, width > 0 ? std::sqrt(squared) / width : 1});
  }
  return variants;
}

}  // namespace octavo::tuning

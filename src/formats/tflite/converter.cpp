#include "formats/tflite/converter.h"

#include "base/error.h"
#include "base/limits.h"
#include "formats/tflite/rules/rules.h"

namespace octavo::tflite {
namespace {

Rule find_rule(const Operator& op) {
  static const Rules kRules =
      merged({layer_rules(), math_rules(), array_rules(), sequence_rules(), detection_rules()});
  // A custom operator may take any name, a builtin one's too.
  if (op.is_custom != (op.type.starts_with("TFLite_") || op.type == kTransposeBias)) return nullptr;
  return kRules.contains(op.type) ? kRules.at(op.type) : nullptr;
}

struct DepthGuard {
  explicit DepthGuard(int& counter) : depth(++counter) {}
  ~DepthGuard() { --depth; }
  DepthGuard(const DepthGuard&) = delete;
  DepthGuard& operator=(const DepthGuard&) = delete;
  int& depth;
};

}  // namespace

bool Converter::supports(const Operator& op) { return find_rule(op) != nullptr; }

bool Converter::is_absent(const SubgraphInfo& subgraph, int64_t tensor) {
  return tensor == kNoTensor || subgraph.tensors[tensor].is_state;
}

ValueIds Converter::convert(const SubgraphInfo& subgraph, const Operator& op,
                            const ValueIds& inputs, Builder& b) {
  const Rule rule = find_rule(op);
  if (rule == nullptr) unsupported("no such operator");
  Call call(*this, subgraph, op, inputs, b);
  return call.finish(rule(call).values);
}

ValueIds Converter::expand(int64_t subgraph_index, const ValueIds& inputs, Builder& b) {
  const SubgraphInfo& subgraph = model_.subgraph(subgraph_index);
  const DepthGuard guard(depth_);
  expanded_size_ += 1 + std::ssize(subgraph.operators) + std::ssize(subgraph.tensors);
  for (const Operator& op : subgraph.operators) expanded_size_ += std::ssize(op.inputs) / 8;
  limits::kNesting.check(depth_, "its subgraphs call each other too deeply");
  limits::kNodes.check(expanded_size_, "its subgraphs call each other too often");
  if (inputs.size() != subgraph.inputs.size()) {
    fail("subgraph {} takes {} inputs, not {}", subgraph_index, subgraph.inputs.size(),
         inputs.size());
  }
  ValueIds values(subgraph.tensors.size());
  const auto write = [&](const Ints& tensors, const ValueIds& given) {
    for (size_t i = 0; i < tensors.size(); ++i) values[tensors[i]] = given[i];
  };
  const auto read = [&](int64_t tensor) {
    if (!values[tensor]) values[tensor] = b.constant(constant(subgraph.tensors[tensor]));
    return values[tensor];
  };
  write(subgraph.inputs, inputs);
  for (const Operator& op : subgraph.operators) {
    at_place(fmt::format("{} in subgraph {}", op.type, subgraph_index), [&] {
      ValueIds operands;
      for (const int64_t tensor : op.inputs) {
        operands.push_back(is_absent(subgraph, tensor) ? ValueId() : read(tensor));
      }
      write(op.outputs, convert(subgraph, op, operands, b));
    });
  }
  ValueIds outputs;
  for (const int64_t tensor : subgraph.outputs) outputs.push_back(read(tensor));
  return outputs;
}

}  // namespace octavo::tflite

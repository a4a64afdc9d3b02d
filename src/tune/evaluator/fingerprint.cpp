#include "tune/evaluator/fingerprint.h"

#include "base/hash.h"

namespace octavo::tuning {

void Fingerprint::add_bytes(std::span<const std::byte> bytes) {
  state_ = hash_bytes(bytes, state_);
}

void Fingerprint::add(const Tensor& tensor) {
  add(tensor.dtype());
  add(tensor.shape());
  add_bytes({tensor.bytes(), tensor.byte_size()});
}

void Fingerprint::add(const Subgraph& body) { add(fingerprint_of(*body)); }

void Fingerprint::add_op(const Op& op) {
  add(op.name());
  for (const Field& field : op.fields()) {
    std::visit([this](const auto* value) { add(*value); }, field.pointer);
  }
}

std::vector<uint64_t> value_fingerprints(const Graph& graph) {
  std::vector<uint64_t> prints(graph.value_count());
  const auto print_of = [&](ValueId id) -> uint64_t {
    if (!id) return 0;
    if (prints[id.index] == 0) {
      Fingerprint constant;
      constant.add(graph.value(id).constant);
      prints[id.index] = constant.value();
    }
    return prints[id.index];
  };
  for (size_t i = 0; i < graph.inputs().size(); ++i)
    prints[graph.inputs()[i].value.index] = input_fingerprint(i);
  for (const Node& node : graph.nodes()) {
    Fingerprint print;
    print.add_op(node.op);
    for (const ValueId id : node.inputs) print.add(print_of(id));
    print.add(node.outputs.size());
    for (const ValueId id : node.outputs) {
      print.add("next output");
      prints[id.index] = print.value();
    }
  }
  for (const Port& port : graph.outputs()) print_of(port.value);
  return prints;
}

uint64_t fingerprint_of(const Graph& graph) {
  const std::vector<uint64_t> values = value_fingerprints(graph);
  Fingerprint print;
  for (const Port& port : graph.outputs()) print.add(values[port.value.index]);
  return print.value();
}

uint64_t fingerprint_of(const quant::Choices& choices) {
  Fingerprint print;
  for (const auto& [name, tensor] : choices.tensors) {
    print.add(name);
    print.add(tensor.low);
    print.add(tensor.high);
    print.add(tensor.bits);
  }
  for (const auto& [name, layer] : choices.layers) {
    print.add(name);
    print.add(layer.precision);
    print.add(layer.per_channel);
    print.add(layer.span);
    print.add(layer.weight_limit);
  }
  return print.value();
}

}  // namespace octavo::tuning

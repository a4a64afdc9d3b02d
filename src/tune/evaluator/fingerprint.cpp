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
  std::vector<uint64_t> hashes(graph.value_count());
  const auto hash_of = [&](ValueId id) -> uint64_t {
    if (!id) return 0;
    if (hashes[id.index] == 0) {
      Fingerprint constant;
      constant.add(graph.value(id).constant);
      hashes[id.index] = constant.value();
    }
    return hashes[id.index];
  };
  for (size_t i = 0; i < graph.inputs().size(); ++i)
    hashes[graph.inputs()[i].value.index] = input_fingerprint(i);
  for (const Node& node : graph.nodes()) {
    Fingerprint hash;
    hash.add_op(node.op);
    for (const ValueId id : node.inputs) hash.add(hash_of(id));
    hash.add(node.outputs.size());
    for (const ValueId id : node.outputs) {
      hash.add("next output");
      hashes[id.index] = hash.value();
    }
  }
  for (const Port& port : graph.outputs()) hash_of(port.value);
  return hashes;
}

uint64_t fingerprint_of(const Graph& graph) {
  const std::vector<uint64_t> values = value_fingerprints(graph);
  Fingerprint hash;
  for (const Port& port : graph.outputs()) hash.add(values[port.value.index]);
  return hash.value();
}

uint64_t fingerprint_of(const quant::Choices& choices) {
  Fingerprint hash;
  for (const auto& [name, tensor] : choices.tensors) {
    hash.add(name);
    hash.add(tensor.low);
    hash.add(tensor.high);
    hash.add(tensor.bits);
  }
  for (const auto& [name, layer] : choices.layers) {
    hash.add(name);
    hash.add(layer.precision);
    hash.add(layer.per_channel);
    hash.add(layer.int16_depth);
    hash.add(layer.weight_limit);
  }
  return hash.value();
}

}  // namespace octavo::tuning

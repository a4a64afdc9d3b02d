#include <algorithm>
#include <array>
#include <cstring>

#include "base/hash.h"
#include "quant/recipe/recipe.h"

namespace octavo::quant {
namespace {

bool holds_shapes(DType dtype) { return dtype == DType::kInt64 || dtype == DType::kInt32; }

// Whether a change of the batch size may add or replace the node. The list is part of the hash.
bool follows_the_batch(const Graph& graph, const Node& node) {
  constexpr std::array<std::string_view, 3> kMovers = {"Reshape", "Transpose", "Expand"};
  return std::ranges::count(kMovers, node.op.name()) > 0 ||
         holds_shapes(graph.type(node.output()).dtype);
}

// A constant that is repeated for each sample of a batch counts once.
std::span<const std::byte> distinct_bytes(const Tensor& tensor) {
  const std::span bytes(tensor.bytes(), tensor.byte_size());
  if (tensor.rank() == 0 || bytes.empty()) return bytes;
  const size_t slice = bytes.size() / tensor.shape()[0];
  const bool repeats = std::memcmp(bytes.data(), bytes.data() + slice, bytes.size() - slice) == 0;
  return repeats ? bytes.first(slice) : bytes;
}

// Only attributes that are lists count, such as strides and pads: other attributes may be added in
// a later release.
uint64_t hash_of(const Op& op, uint64_t hash) {
  hash = hash_text(op.name(), hash);
  for (const Field& field : op.fields()) {
    const auto* list = std::get_if<Ints*>(&field.pointer);
    if (list != nullptr && !(*list)->empty())
      hash = hash_bytes(std::as_bytes(std::span(**list)), hash);
  }
  return hash;
}

uint64_t hash_of(const Graph& graph, uint64_t hash) {
  for (const Node& node : graph.nodes()) {
    if (!follows_the_batch(graph, node)) hash = hash_of(node.op, hash);
    for (const ValueId id : node.inputs) {
      const Tensor* constant = graph.constant(id);
      if (constant != nullptr && !holds_shapes(constant->dtype()))
        hash = hash_bytes(distinct_bytes(*constant), hash);
    }
    for (const Subgraph& body : node.op.subgraphs()) hash = hash_of(*body, hash);
  }
  return hash;
}

}  // namespace

uint64_t fingerprint_of(const Graph& graph) {
  Graph used = graph;
  used.remove_unused();
  return hash_of(used, 0);
}

}  // namespace octavo::quant

// Common subexpression elimination.
#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/strided_copy.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/shape.h"
#include "passes/rules.h"

namespace octavo::passes {
namespace {

// Exporters repeat small constants, so these are compared by content. Weights go by their ids.
constexpr size_t kMaxComparedBytes = 256;

// Each node is compared with the candidates one by one, so this keeps the time linear.
constexpr size_t kMaxCandidates = 1024;

const Tensor* small_constant(const Graph& graph, ValueId id) {
  const Tensor* constant = graph.constant(id);
  return constant != nullptr && constant->byte_size() <= kMaxComparedBytes ? constant : nullptr;
}

// The hash does not cover the attributes.
uint64_t hash_of(const Graph& graph, const Node& node) {
  uint64_t hash = hash_text(node.op.name());
  for (const ValueId& input : node.inputs) {
    const Tensor* constant = small_constant(graph, input);
    hash = hash_bytes(constant != nullptr ? std::span(constant->bytes(), constant->byte_size())
                                          : std::as_bytes(std::span(&input, 1)),
                      hash);
  }
  return hash;
}

bool are_duplicates(const Graph& graph, const Node& a, const Node& b) {
  const auto same_input = [&](ValueId ours, ValueId theirs) {
    const Tensor* first = small_constant(graph, ours);
    const Tensor* second = small_constant(graph, theirs);
    return ours == theirs || (first != nullptr && second != nullptr && identical(*first, *second));
  };
  return a.outputs.size() == b.outputs.size() &&
         std::ranges::equal(a.inputs, b.inputs, same_input) && a.op == b.op;
}

// The rule adds no nodes, so a node that it keeps gets the next index in the graph. Kept nodes are
// chained in hash buckets.
class DuplicateMerger {
 public:
  ValueIds operator()(Rewriter& r, const Node& node) {
    const Graph& graph = r.graph();
    if (newest_.empty()) newest_.assign(graph.value_count(), kNone);
    const uint64_t hash = hash_of(graph, node);
    int32_t& newest = newest_[hash % newest_.size()];
    size_t alike = 0;
    for (int32_t at = newest; at != kNone; at = links_[at].older, ++alike) {
      if (links_[at].hash == hash && are_duplicates(graph, graph.nodes()[at], node))
        return graph.nodes()[at].outputs;
    }
    OCTAVO_ASSERT(links_.size() == graph.nodes().size());
    links_.push_back({hash, newest});
    if (alike < kMaxCandidates) newest = static_cast<int32_t>(links_.size() - 1);
    return {};
  }

 private:
  static constexpr int32_t kNone = -1;

  struct Link {
    uint64_t hash = 0;
    int32_t older = kNone;
  };

  std::vector<int32_t> newest_;  // For each bucket.
  std::vector<Link> links_;      // For each node.
};

class DimensionSharer {
 public:
  ValueIds operator()(Rewriter& r, const Node& node) {
    if (node.op.is<ops::Equal>()) return decide_equal(r, node);
    const Value& value = r.graph().value(node.output());
    if (node.outputs.size() != 1 || !value.elements) return {};
    for (const Dim element : *value.elements) {
      if (is_number_or_extent(element)) continue;
      if (!node.op.is<ops::ShapeOf>() || extents_.size() == kMaxCandidates) return {};
      extents_.push_back(element);
    }
    for (const ValueId id : lists_) {
      const Value& earlier = r.graph().value(id);
      if (earlier.elements == value.elements && earlier.type.dims == value.type.dims &&
          earlier.type.dtype == value.type.dtype) {
        return {id};
      }
    }
    if (lists_.size() < kMaxCandidates) lists_.push_back(node.output());
    return {};
  }

 private:
  bool is_number_or_extent(Dim element) const {
    return element.known() || std::ranges::find(extents_, element) != extents_.end();
  }

  // PyTorch's expand() compares a shape with -1, which no real dimension equals.
  ValueIds decide_equal(Rewriter& r, const Node& node) const {
    const std::optional<Dims>& elements = r.graph().value(node.input(0)).elements;
    const Tensor* other = r.graph().constant(node.input(1));
    if (!elements || other == nullptr || other->rank() > 1) return {};
    const Ints numbers = to_ints(*other);
    if (numbers.size() != 1 && numbers.size() != elements->size()) return {};
    Ints answers;
    for (const Dim element : *elements) {
      const int64_t number = numbers[numbers.size() == 1 ? 0 : answers.size()];
      if (!element.known() && (number >= 0 || !is_number_or_extent(element))) return {};
      answers.push_back(element == number ? 1 : 0);
    }
    return {r.constant(from_ints(DType::kBool, r.type(node.output()).shape(), answers))};
  }

  Dims extents_;  // The symbols that a Shape node has given.
  ValueIds lists_;
};

}  // namespace

Rule duplicate_merger() { return DuplicateMerger(); }
Rule dimension_sharer() { return DimensionSharer(); }

}  // namespace octavo::passes

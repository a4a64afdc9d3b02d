// Computing each thing once.
#include <algorithm>
#include <unordered_map>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/binary.h"
#include "ops/shape.h"
#include "passes/rules.h"

namespace octavo::passes {
namespace {

// Exporters repeat small constants, so these are compared by content. Weights go by their ids.
constexpr size_t kMostComparedBytes = 256;

// Each node is compared with the candidates one by one, so this keeps the time linear.
constexpr size_t kMostCandidates = 1024;

std::string signature(const Graph& graph, const Node& node) {
  std::string text = fmt::format("{}/{}", node.op.name(), node.outputs.size());
  for (const ValueId input : node.inputs) {
    const Tensor* constant = graph.constant(input);
    if (constant == nullptr || constant->byte_size() > kMostComparedBytes) {
      text += fmt::format(" %{}", input.index);
      continue;
    }
    text += ' ' + to_string(graph.type(input));
    text.append(reinterpret_cast<const char*>(constant->bytes()), constant->byte_size());
  }
  return text;
}

class DuplicateMerger {
 public:
  ValueIds operator()(Rewriter& r, const Node& node) {
    auto& alike = seen_[signature(r.graph(), node)];
    for (const auto& [op, outputs] : alike) {
      if (op == node.op) return outputs;
    }
    if (alike.size() < kMostCandidates) alike.emplace_back(node.op, node.outputs);
    return {};
  }

 private:
  std::unordered_map<std::string, std::vector<std::pair<Op, ValueIds>>> seen_;
};

class DimensionSharer {
 public:
  ValueIds operator()(Rewriter& r, const Node& node) {
    if (node.op.is<ops::Equal>()) return decide_equal(r, node);
    const Value& value = r.graph().value(node.output());
    if (node.outputs.size() != 1 || !value.elements) return {};
    for (const Dim element : *value.elements) {
      if (is_number_or_extent(element)) continue;
      if (!node.op.is<ops::ShapeOf>() || extents_.size() == kMostCandidates) return {};
      extents_.push_back(element);
    }
    for (const ValueId id : lists_) {
      const Value& earlier = r.graph().value(id);
      if (earlier.elements == value.elements && earlier.type.dims == value.type.dims &&
          earlier.type.dtype == value.type.dtype) {
        return {id};
      }
    }
    if (lists_.size() < kMostCandidates) lists_.push_back(node.output());
    return {};
  }

 private:
  bool is_number_or_extent(Dim element) const {
    return element.known() || std::ranges::find(extents_, element) != extents_.end();
  }

  // PyTorch's expand() asks which entries of a shape are -1, and no tensor's extent is.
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

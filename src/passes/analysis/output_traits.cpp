#include "passes/analysis/output_traits.h"

#include <algorithm>
#include <numeric>

#include "base/dtype.h"
#include "ops/control_flow.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "ops/vision/resize.h"
#include "passes/match.h"

namespace octavo {
namespace {

using Kind = OutputTraits::Kind;

// How many operators a search goes back from an output.
constexpr int kMaxHeadDepth = 32;

// A value, and the graph or the branch that it belongs to.
struct GraphValue {
  const Graph* graph;
  ValueId id;

  const Node* producer() const { return graph->producer(id); }
  const TensorType& type() const { return graph->type(id); }
  GraphValue input(size_t index) const { return {graph, producer()->input(index)}; }
};

// The branches of an If give outputs of the same meaning, so the first stands for both.
GraphValue inside_branches(GraphValue value) {
  while (const Node* node = value.graph->produced_by<ops::If>(value.id)) {
    const Graph& branch = *node->op.as<ops::If>()->then_branch;
    const int64_t index = std::ranges::find(node->outputs, value.id) - node->outputs.begin();
    value = {&branch, branch.outputs()[index].value};
  }
  return value;
}

bool converts(const Op& op) {
  return op.is<ops::Identity, ops::Cast, ops::QuantizeLinear, ops::DequantizeLinear>();
}

bool rearranges(const Op& op) { return op.is<ops::Transpose>() || op.is_view(); }

// The axis of the input of the value's producer that becomes `axis` unchanged, or -1.
int64_t axis_before(GraphValue value, int64_t axis) {
  const Node& node = *value.producer();
  if (const auto perm = passes::transpose_perm(*value.graph, &node)) return (*perm)[axis];
  if (!value.type().has_rank() || !value.input(0).type().has_rank()) return -1;
  const Dims& before = *value.input(0).type().dims;
  const Dims& after = *value.type().dims;
  if (!node.op.is_view()) return before.size() == after.size() ? axis : -1;
  const auto stride = [](const Dims& dims, int64_t index) {
    return std::accumulate(dims.begin() + index + 1, dims.end(), Dim(1), std::multiplies());
  };
  for (int64_t i = 0; i < std::ssize(before); ++i) {
    if (before[i] == after[axis] && stride(before, i) == stride(after, axis)) return i;
  }
  return -1;
}

// Where the parts end that Concat nodes have joined along an axis. Empty if none has.
Ints concat_ends(GraphValue value, int64_t axis, int depth = 0) {
  for (; depth < kMaxHeadDepth && axis >= 0; ++depth) {
    value = inside_branches(value);
    const Node* node = value.producer();
    if (node == nullptr || !node->input(0) || !value.type().has_rank() ||
        axis >= value.type().rank())
      break;
    const auto* concat = node->op.as<ops::Concat>();
    if (concat != nullptr && normalize_axis(concat->axis, value.type().rank()) == axis) {
      Ints ends;
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        const TensorType& part = value.input(i).type();
        if (!part.has_rank() || !part.dim(axis).known()) return {};
        const int64_t begin = ends.empty() ? 0 : ends.back();
        Ints inner = concat_ends(value.input(i), axis, depth + kMaxHeadDepth / 4);
        if (inner.empty() && part.dim(axis).value() > 0) inner = {part.dim(axis).value()};
        for (const int64_t end : inner) ends.push_back(begin + end);
      }
      return ends;
    }
    if (concat == nullptr && !rearranges(node->op) && !passes::is_unary(*value.graph, *node)) break;
    axis = axis_before(value, axis);
    value = value.input(0);
  }
  return {};
}

// Whether a softmax normalizes the value along an axis.
bool is_softmax_axis(GraphValue value, int64_t axis) {
  for (int depth = 0; depth < kMaxHeadDepth && axis >= 0; ++depth) {
    value = inside_branches(value);
    const Node* node = value.producer();
    if (node == nullptr || !value.type().has_rank() || axis >= value.type().rank()) break;
    const int64_t rank = value.type().rank();
    if (const auto* op = node->op.as<ops::Softmax>()) return normalize_axis(op->axis, rank) == axis;
    if (const auto* op = node->op.as<ops::LogSoftmax>())
      return normalize_axis(op->axis, rank) == axis;
    if (!converts(node->op) && !rearranges(node->op) && !node->op.is<ops::Log, ops::Resize>())
      break;
    axis = axis_before(value, axis);
    value = value.input(0);
  }
  return false;
}

// The first input of the value's producer that is computed at run time.
GraphValue variable_input(GraphValue value) {
  for (const ValueId id : value.producer()->inputs) {
    if (id && value.graph->constant(id) == nullptr) return {value.graph, id};
  }
  return {value.graph, ValueId()};
}

// Numbers are classes if they come from an ArgMax, a TopK or a comparison, by way of conversions,
// rearrangements, table lookups and integer arithmetic.
Kind discrete_kind(GraphValue value) {
  for (int depth = 0; depth < kMaxHeadDepth && value.id; ++depth) {
    value = inside_branches(value);
    if (value.type().dtype == DType::kBool) return Kind::kClasses;
    const Node* node = value.producer();
    if (node == nullptr || passes::reduced_axes(*value.graph, *node)) break;
    if (node->op.is<ops::ArgMax, ops::ArgMin>()) return Kind::kClasses;
    if (const auto* top = node->op.as<ops::TopK>()) {
      if (node->output() == value.id) return Kind::kValues;
      const bool is_argmax = value.type().has_rank() && value.type().dim(top->axis) == Dim(1);
      return is_argmax ? Kind::kClasses : Kind::kRanking;
    }
    const bool selects = converts(node->op) || rearranges(node->op) ||
                         node->op.is<ops::Gather, ops::Slice, ops::Resize>();
    if (!selects && is_float(value.type().dtype)) break;
    value = variable_input(value);
  }
  return Kind::kValues;
}

// Whether an axis of a ranking is the one along which its TopK selects.
bool is_ranking_axis(GraphValue value, int64_t axis) {
  for (int depth = 0; depth < kMaxHeadDepth && axis >= 0 && value.id; ++depth) {
    value = inside_branches(value);
    const Node* node = value.producer();
    if (node == nullptr || !value.type().has_rank() || axis >= value.type().rank()) break;
    const int64_t rank = value.type().rank();
    if (const auto* op = node->op.as<ops::TopK>()) return normalize_axis(op->axis, rank) == axis;
    const GraphValue source = variable_input(value);
    if (rearranges(node->op)) {
      axis = axis_before(value, axis);
    } else if (!source.id || !source.type().has_rank() || source.type().rank() != rank) {
      break;
    }
    value = source;
  }
  return false;
}

bool ends_in_activation(GraphValue value) {
  for (int depth = 0; depth < kMaxHeadDepth; ++depth) {
    value = inside_branches(value);
    const Node* node = value.producer();
    if (node == nullptr) break;
    if (converts(node->op) || rearranges(node->op) || node->op.name().ends_with("Pool") ||
        node->op.is<ops::ReduceMean, ops::Resize>()) {
      value = value.input(0);
    } else {
      return passes::is_unary(*value.graph, *node) || node->op.name().ends_with("Normalization");
    }
  }
  return false;
}

int64_t last_layer_channels(GraphValue value) {
  for (int depth = 0; depth < kMaxHeadDepth && value.id; ++depth) {
    value = inside_branches(value);
    const Node* node = value.producer();
    if (node == nullptr) break;
    if (node->op.is<ops::Conv, ops::ConvTranspose, ops::MatMul>()) {
      if (!value.type().has_rank() || value.type().rank() == 0) break;
      const Dim channels = value.type().dim(node->op.is<ops::MatMul>() ? -1 : 1);
      return channels.known() ? channels.value() : 0;
    }
    value = variable_input(value);
  }
  return 0;
}

}  // namespace

std::vector<OutputTraits> output_traits(const Graph& graph) {
  std::vector<OutputTraits> all;
  for (const Port& port : graph.outputs()) {
    const GraphValue value{&graph, port.value};
    OutputTraits traits{.name = port.name,
                        .kind = discrete_kind(value),
                        .is_activation = ends_in_activation(value),
                        .layer_channels = last_layer_channels(value)};
    const Dims dims = value.type().dims.value_or(Dims());
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      if (!dims[axis].known()) traits.dynamic_axes.push_back(axis);
      if (Ints ends = concat_ends(value, axis); ends.size() > 1)
        traits.concat_ends[axis] = std::move(ends);
      if (traits.kind == Kind::kRanking && is_ranking_axis(value, axis)) traits.class_axis = axis;
      if (!is_softmax_axis(value, axis)) continue;
      traits.kind = Kind::kClassScores;
      traits.class_axis = axis;
    }
    all.push_back(std::move(traits));
  }
  return all;
}

}  // namespace octavo

// Recognizes scaled dot-product attention, and takes the copies around it into the operator.
#include <algorithm>

#include "base/dtype.h"
#include "compile/functions.h"
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "passes/match.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::Attention;

class AttentionMatcher {
 public:
  explicit AttentionMatcher(Rewriter& rewriter) : r_(rewriter), graph_(rewriter.graph()) {}

  // Matches backwards from the product of the attention weights with V.
  ValueIds match(const Node& mix) {
    const Node* softmax = find_softmax(mix.inputs[0]);
    if (softmax == nullptr) return {};
    const Node* scores =
        r_.sole_producer<ops::MatMul>(past_scales(past_bias(past_mask(softmax->inputs[0]))));
    // A product with constant weights is a dense layer, which has better kernels.
    if (scores == nullptr || is_real_constant(graph_, scores->inputs[1]) ||
        is_real_constant(graph_, mix.inputs[1]))
      return {};
    const TensorType& weights = r_.type(softmax->output());
    if (weights.dtype != DType::kFloat32 || !matrices(softmax->output()) ||
        !matrices(mix.inputs[1]) || !matrices(scores->inputs[0]) || !matrices(scores->inputs[1]) ||
        normalize_axis(softmax->op.as<ops::Softmax>()->axis, weights.rank()) !=
            weights.rank() - 1) {
      return {};
    }
    inputs_[Attention::kQ] =
        past_scales(past_transpose(past_scales(scores->inputs[0]), 1, op_.q_perm));
    inputs_[Attention::kK] =
        past_scales(past_transpose(past_scales(scores->inputs[1]), 2, op_.k_perm));
    inputs_[Attention::kV] = past_transpose(mix.inputs[1], 2, op_.v_perm);
    op_.output_perm = iota(r_.type(mix.output()).rank());
    r_.set_node_name(softmax->name);
    return {r_.add(op_, inputs_)};
  }

 private:
  bool matrices(ValueId id) const { return r_.type(id).has_rank() && r_.type(id).rank() >= 2; }

  // PyTorch follows the softmax with Where(IsNaN(w), 0, w).
  const Node* find_softmax(ValueId weights) {
    const Node* where = r_.sole_producer<ops::Where>(weights);
    if (where == nullptr) return r_.sole_producer<ops::Softmax>(weights);
    const Node* is_nan = r_.sole_producer<ops::IsNaN>(where->inputs[0]);
    const ValueId raw = where->inputs[2];
    op_.zero_for_nan = is_nan != nullptr && is_nan->inputs[0] == raw &&
                       graph_.value(raw).uses == 2 &&
                       passes::constant_scalar(graph_, where->inputs[1]) == 0.0F;
    return op_.zero_for_nan ? graph_.produced_by<ops::Softmax>(raw) : nullptr;
  }

  ValueId past_mask(ValueId x) {
    const Node* where = r_.sole_producer<ops::Where>(x);
    if (where == nullptr || !r_.type(x).has_rank()) return x;
    for (const size_t side : {1, 2}) {
      const std::optional<float> fill = passes::constant_scalar(graph_, where->inputs[side]);
      if (!fill || r_.type(where->inputs[side]).rank() > 1) continue;
      op_.fill = *fill;
      inputs_[Attention::kMask] =
          side == 1 ? where->inputs[0] : r_.add(ops::Not{}, {where->inputs[0]});
      return where->inputs[3 - side];
    }
    return x;
  }

  ValueId past_bias(ValueId x) {
    const Node* add = r_.sole_producer<ops::Add>(x);
    if (add == nullptr) return x;
    const float scale = op_.scale;
    const size_t side =
        r_.sole_producer<ops::MatMul>(past_scales(add->inputs[0])) != nullptr ? 0 : 1;
    op_.scale = scale;
    inputs_[Attention::kBias] = add->inputs[1 - side];
    return add->inputs[side];
  }

  ValueId past_scales(ValueId x) {
    while (const Node* node = r_.sole_producer<ops::Mul, ops::Div>(x)) {
      const std::optional<double> constant = passes::scalar_operand(graph_, *node, 1);
      if (!constant) break;
      const auto factor = static_cast<float>(*constant);
      op_.scale = node->op.is<ops::Mul>() ? op_.scale * factor : op_.scale / factor;
      x = node->inputs[0];
    }
    return x;
  }

  // The op kernel can absorb a Transpose that leaves the contiguous axis among the last `within`
  // axes.
  ValueId past_transpose(ValueId x, int64_t within, Ints& perm) {
    const int64_t rank = r_.type(x).rank();
    perm = iota(rank);
    const Node* node = graph_.produced_by<ops::Transpose>(x);
    if (node == nullptr || !r_.type(node->inputs[0]).has_rank()) return x;
    Ints found = ops::permutation_of(*node->op.as<ops::Transpose>(), rank);
    if (inverse_permutation(found).back() < rank - within) return x;
    perm = std::move(found);
    return node->inputs[0];
  }

  Rewriter& r_;
  const Graph& graph_;
  Attention op_;
  ValueIds inputs_ = ValueIds(Attention::kInputCount);
};

// optimize() may have moved the transpose behind a quantizer, onto the bytes.
ValueIds absorb_transpose(Rewriter& r, const Node& transpose) {
  const Node* quantize = r.sole_producer<ops::QuantizeLinear>(transpose.inputs[0]);
  if (quantize != nullptr && !quantizer_of(r.graph(), *quantize)) return {};
  const Node* node =
      r.sole_producer<Attention>((quantize != nullptr ? *quantize : transpose).inputs[0]);
  if (node == nullptr) return {};
  Attention op = *node->op.as<Attention>();
  const int64_t rank = std::ssize(op.output_perm);
  op.output_perm =
      permuted(op.output_perm, ops::permutation_of(*transpose.op.as<ops::Transpose>(), rank));
  if (op.output_perm.back() != rank - 1) return {};
  r.set_node_name(node->name);
  const ValueId result = r.add(op, node->inputs);
  if (quantize == nullptr) return {result};
  r.set_node_name(quantize->name);
  return {r.add(quantize->op, {result, quantize->input(1), quantize->input(2)})};
}

// mask.expand_as(scores) does nothing that Where would not, and keeps the scores from fusing.
ValueIds drop_expansion(Rewriter& r, const Node& where) {
  const Graph& graph = r.graph();
  const Node* expand = graph.produced_by<ops::Expand>(where.inputs[0]);
  if (expand == nullptr) return {};
  const std::optional<Dims>& stretched = r.type(expand->output()).dims;
  const Node* shape = graph.produced_by<ops::ShapeOf>(expand->inputs[1]);
  const bool as_scores =
      shape != nullptr && shape->op == ops::ShapeOf{} && shape->inputs[0] == where.inputs[2];
  if (!as_scores && (!stretched || stretched != r.type(where.inputs[2]).dims)) return {};
  return {r.add(ops::Where{}, {expand->inputs[0], where.inputs[1], where.inputs[2]})};
}

// If a node takes a range of one axis of its input as `piece`, returns that axis and the range's
// first index.
std::optional<std::pair<int64_t, int64_t>> range_taken(const Graph& graph, const Node& node,
                                                       ValueId piece) {
  const TensorType& whole = graph.type(node.inputs[0]);
  if (const auto* split = node.op.as<ops::Split>()) {
    const int64_t axis = normalize_axis(split->axis, whole.rank());
    Dim start = 0;
    for (size_t i = 0; node.outputs[i] != piece; ++i)
      start = start + graph.type(node.outputs[i]).dim(axis);
    return start.known() ? std::optional(std::pair(axis, start.value())) : std::nullopt;
  }
  const auto* gather = node.op.as<ops::Gather>();
  const auto start = passes::constant_ints(graph, node.input(1));
  const auto axes = gather ? Ints{gather->axis} : passes::constant_ints(graph, node.input(3));
  if (!start || !axes || start->size() != 1 || axes->size() != 1 || (*start)[0] < 0 ||
      (node.input(4) && passes::constant_ints(graph, node.inputs[4]) != Ints{1}))
    return std::nullopt;
  return std::pair(normalize_axis((*axes)[0], whole.rank()), (*start)[0]);
}

// Reads q, k or v in place if it is cut from a wider tensor, as from one layer for all three.
void absorb_cut(const Graph& graph, ValueId& input, Attention::Part& part) {
  ValueId piece = input;
  while (graph.producer(piece) != nullptr && graph.producer(piece)->op.is_view())
    piece = graph.producer(piece)->inputs[0];
  const Node* node = graph.produced_by<ops::Split, ops::Slice, ops::Gather>(piece);
  if (node == nullptr || !graph.type(node->inputs[0]).has_rank()) return;
  const auto range = range_taken(graph, *node, piece);
  const Dims& whole = *graph.type(node->inputs[0]).dims;
  const Dims& own = *graph.type(input).dims;
  if (!range || range->first >= std::ssize(own)) return;
  const auto [axis, start] = *range;
  const std::optional<Shape> below = to_numbers({whole.begin() + axis, whole.end()});
  const std::optional<Shape> shape = to_numbers({own.begin() + axis, own.end()});
  if (!below || !shape || start >= (*below)[0] ||
      !std::equal(own.begin(), own.begin() + axis, whole.begin()))
    return;
  part = {axis, start * strides_of(*below)[0], *shape};
  input = node->inputs[0];
}

// Marks the values that reach only 8-bit quantizers, through nothing but copies, activations and
// constant factors.
std::vector<bool> bound_for_quantizers(const Graph& graph) {
  std::vector<bool> bound(graph.value_count(), true);
  for (const Port& port : graph.outputs()) bound[port.value.index] = false;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (node->op.is<ops::ShapeOf>()) continue;
    const bool quantizes = node->op.is<ops::QuantizeLinear, ops::DynamicQuantizeLinear>() &&
                           size_of(graph.type(node->output()).dtype) == 1;
    const bool passes = only_selects(graph, *node) || unary_function(graph, *node) ||
                        (node->op.is<ops::Mul>() && is_real_constant(graph, node->inputs[1]));
    if (quantizes ||
        (passes && std::ranges::all_of(node->outputs, [&](ValueId id) { return bound[id.index]; })))
      continue;
    for (const ValueId id : node->inputs) {
      if (id) bound[id.index] = false;
    }
  }
  return bound;
}

}  // namespace

void refine_attention(Graph& graph) {
  const auto is_attention = [](const Node& node) { return node.op.is<Attention>(); };
  if (std::ranges::none_of(graph.nodes(), is_attention)) return;
  const std::vector<bool> bound = bound_for_quantizers(graph);
  rewrite(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
    if (!is_attention(node)) return {};
    Attention op = *node.op.as<Attention>();
    op.may_round = bound[node.output().index];
    ValueIds inputs = node.inputs;
    for (size_t i = 0; i < op.parts.size(); ++i) absorb_cut(r.graph(), inputs[i], op.parts[i]);
    return {r.add(op, inputs)};
  });
}

void fuse_attention(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    if (node.op.is<ops::MatMul>()) return AttentionMatcher(r).match(node);
    if (node.op.is<ops::Transpose>()) return absorb_transpose(r, node);
    return node.op.is<ops::Where>() ? drop_expansion(r, node) : ValueIds();
  });
}

}  // namespace octavo


#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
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

}  // namespace

void fuse_attention(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    if (node.op.is<ops::MatMul>()) return AttentionMatcher(r).match(node);
    if (node.op.is<ops::Transpose>()) return absorb_transpose(r, node);
    return node.op.is<ops::Where>() ? drop_expansion(r, node) : ValueIds();
  });
}

}  // namespace octavo

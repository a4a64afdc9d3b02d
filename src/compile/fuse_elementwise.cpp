#include <algorithm>

#include "compile/functions.h"
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"
#include "passes/match.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::FusedElementwise;

// Each register is a buffer, and together they should fit the first-level cache.
constexpr size_t kMaxRegisters = 10;

// Builds a Pointwise node. Until the inputs are all known, input i goes by the number -1 - i and
// function i by i.
class Chain {
 public:
  explicit Chain(Rewriter& rewriter, const Node& node) : r_(rewriter), node_(node) {}

  int64_t input(ValueId value, float scale = 1, int64_t zero_point = 0) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] == value && op_.input_scales[i] == scale &&
          op_.input_zero_points[i] == zero_point) {
        return -1 - static_cast<int64_t>(i);
      }
    }
    inputs_.push_back(value);
    op_.input_scales.push_back(scale);
    op_.input_zero_points.push_back(zero_point);
    return -std::ssize(inputs_);
  }

  // Takes in the chain that makes the value, unless that would do its work more than once.
  int64_t operand(ValueId value) {
    const Node* node = r_.graph().produced_by<FusedElementwise>(value);
    if (node == nullptr) return input(value);
    const FusedElementwise& other = *node->op.as<FusedElementwise>();
    const bool once =
        r_.used_once(value) && (node_.op.is<ops::QuantizeLinear>() || node_.inputs.size() == 1 ||
                                r_.type(value).dims == r_.type(node_.output()).dims);
    const size_t registers =
        inputs_.size() + op_.functions.size() + node->inputs.size() + other.functions.size();
    if (!other.functions.empty() && (!once || registers >= kMaxRegisters)) return input(value);
    Ints numbers;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      numbers.push_back(input(node->inputs[i], other.input_scales[i], other.input_zero_points[i]));
    }
    for (size_t i = 0; i < other.functions.size(); ++i) {
      numbers.push_back(
          apply({other.functions[i], other.parameters[2 * i], other.parameters[2 * i + 1]},
                numbers[other.operands[2 * i]], numbers[other.operands[2 * i + 1]]));
    }
    return numbers.back();
  }

  int64_t apply(const UnaryFunction& function, int64_t a, int64_t b) {
    op_.functions.push_back(function.name);
    op_.operands.insert(op_.operands.end(), {a, b});
    op_.parameters.insert(op_.parameters.end(), {function.alpha, function.beta});
    return std::ssize(op_.functions) - 1;
  }

  ValueIds finish(const Quantizer& output = {DType::kFloat32}) {
    for (int64_t& number : op_.operands)
      number = number < 0 ? -1 - number : number + std::ssize(inputs_);
    op_.output_dtype = output.dtype;
    op_.output_scale = output.scale;
    op_.output_zero_point = output.zero_point;
    return {r_.add(op_, inputs_)};
  }

 private:
  Rewriter& r_;
  const Node& node_;
  FusedElementwise op_;
  ValueIds inputs_;
};

ValueIds fuse_power(Rewriter& r, const Node& node, Chain& chain) {
  const std::optional<double> exponent = passes::scalar_operand(r.graph(), node, 1);
  if (!exponent) return {};
  const int64_t x = chain.operand(node.inputs[0]);
  if (*exponent == 0.5 || *exponent == -1) {
    chain.apply({*exponent > 0 ? "Sqrt" : "Reciprocal"}, x, x);
  } else if (*exponent == 2 || *exponent == 3) {
    const int64_t square = chain.apply({"Mul"}, x, x);
    if (*exponent == 3) chain.apply({"Mul"}, square, x);
  } else {
    return {};
  }
  return chain.finish();
}

ValueIds fuse_node(Rewriter& r, const Node& node) {
  const Graph& graph = r.graph();
  const auto constant = [&](ValueId id) { return !id || graph.constant(id) != nullptr; };
  if (node.op.is<ops::DequantizeLinear>() && std::ranges::all_of(node.inputs, constant)) {
    std::vector<Tensor> inputs;
    for (const ValueId id : node.inputs) inputs.push_back(id ? *graph.constant(id) : Tensor());
    return {r.constant(evaluate(node.op, inputs)[0])};
  }
  Chain chain(r, node);
  if (const std::optional<Quantizer> quantizer = quantizer_of(graph, node)) {
    if (node.op.is<ops::QuantizeLinear>()) {
      chain.operand(node.inputs[0]);
      return chain.finish(*quantizer);
    }
    chain.input(node.inputs[0], quantizer->scale, quantizer->zero_point);
    return chain.finish();
  }
  if (graph.type(node.output()).dtype != DType::kFloat32) return {};
  if (const std::optional<UnaryFunction> function = unary_function(graph, node)) {
    const int64_t x = chain.operand(node.inputs[0]);
    chain.apply(*function, x, x);
  } else if (engine::binary_named(node.op.name()) && node.inputs.size() == 2) {
    const int64_t a = chain.operand(node.inputs[0]);
    chain.apply({std::string(node.op.name())}, a, chain.operand(node.inputs[1]));
  } else if (node.op.is<ops::Cast>() && (r.type(node.inputs[0]).dtype == DType::kUInt8 ||
                                         r.type(node.inputs[0]).dtype == DType::kInt8)) {
    chain.input(node.inputs[0]);
  } else {
    return node.op.is<ops::Pow>() ? fuse_power(r, node, chain) : ValueIds();
  }
  return chain.finish();
}

}  // namespace

void fuse_elementwise(Graph& graph) { rewrite(graph, fuse_node); }

}  // namespace octavo

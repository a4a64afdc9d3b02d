#include <algorithm>
#include <map>

#include "base/dtype.h"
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
using engine::LookupTable;
using kernels::Binary;
using kernels::Unary;

// Each register is a buffer, and together they should fit the first-level cache.
constexpr size_t kMaxRegisters = 10;

// Builds a FusedElementwise node. The number of inputs is known only at the end, so until then
// input i has the register number -1 - i, and function i has the number i.
class Chain {
 public:
  explicit Chain(Rewriter& rewriter, const Node& node) : r_(rewriter), node_(node) {}

  int64_t input(ValueId value, const Quantizer& quantizer = {}) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] == value && op_.inputs[i].scale == quantizer.scale &&
          op_.inputs[i].zero_point == quantizer.zero_point) {
        return -1 - static_cast<int64_t>(i);
      }
    }
    inputs_.push_back(value);
    op_.inputs.push_back({r_.type(value).dtype, quantizer.scale, quantizer.zero_point});
    return -std::ssize(inputs_);
  }

  // Returns the register that holds a value. If another chain makes the value, this one absorbs it,
  // unless that would repeat its work.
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
      numbers.push_back(input(node->inputs[i], other.inputs[i]));
    }
    for (FusedElementwise::Function function : other.functions) {
      function.a = numbers[function.a];
      function.b = numbers[function.b];
      numbers.push_back(append(function));
    }
    return numbers.back();
  }

  int64_t apply(const kernels::Activation& unary, int64_t x) {
    return append({.unary = unary, .a = x, .b = x});
  }
  int64_t apply(Binary binary, int64_t a, int64_t b) {
    return append({.is_binary = true, .binary = binary, .a = a, .b = b});
  }

  ValueIds finish(const Quantizer& output = {}) {
    for (FusedElementwise::Function& function : op_.functions) {
      for (int64_t* number : {&function.a, &function.b})
        *number = *number < 0 ? -1 - *number : *number + std::ssize(inputs_);
    }
    op_.output = output;
    return {r_.add(op_, inputs_)};
  }

 private:
  int64_t append(const FusedElementwise::Function& function) {
    op_.functions.push_back(function);
    return std::ssize(op_.functions) - 1;
  }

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
    chain.apply({*exponent > 0 ? Unary::kSqrt : Unary::kReciprocal}, x);
  } else if (*exponent == 2 || *exponent == 3) {
    const int64_t square = chain.apply(Binary::kMul, x, x);
    if (*exponent == 3) chain.apply(Binary::kMul, square, x);
  } else {
    return {};
  }
  return chain.finish();
}

ValueIds fuse_node(Rewriter& r, const Node& node) {
  const Graph& graph = r.graph();
  const auto constant = [&](ValueId id) { return !id || graph.constant(id) != nullptr; };
  if (node.op.is<ops::DequantizeLinear>() && std::ranges::all_of(node.inputs, constant)) {
    return {r.constant(dequantize_constants(graph, node))};
  }
  Chain chain(r, node);
  if (const std::optional<Quantizer> quantizer = quantizer_of(graph, node)) {
    if (node.op.is<ops::QuantizeLinear>()) {
      chain.operand(node.inputs[0]);
      return chain.finish(*quantizer);
    }
    chain.input(node.inputs[0], *quantizer);
    return chain.finish();
  }
  if (graph.type(node.output()).dtype != DType::kFloat32) return {};
  if (const std::optional<kernels::Activation> function = unary_function(graph, node)) {
    const int64_t x = chain.operand(node.inputs[0]);
    chain.apply(*function, x);
  } else if (const std::optional<Binary> binary = binary_function(node)) {
    const int64_t a = chain.operand(node.inputs[0]);
    chain.apply(*binary, a, chain.operand(node.inputs[1]));
  } else if (node.op.is<ops::Cast>() && (r.type(node.inputs[0]).dtype == DType::kUInt8 ||
                                         r.type(node.inputs[0]).dtype == DType::kInt8)) {
    chain.input(node.inputs[0]);
  } else {
    return node.op.is<ops::Pow>() ? fuse_power(r, node, chain) : ValueIds();
  }
  return chain.finish();
}

// A value that equals table[bytes], for a uint8 tensor `bytes`.
struct Tabulated {
  ValueId bytes;
  Ints table;
};

Tabulated tabulated(const Graph& graph, ValueId id) {
  const Node* node = graph.produced_by<LookupTable>(id);
  if (node == nullptr) return {id, iota(256)};
  return {node->inputs[0], node->op.as<LookupTable>()->table};
}

// The lookups made so far. A growing concatenation requantizes the same tensor again and again.
using Lookups = std::map<std::pair<ValueId, Ints>, ValueId>;

ValueIds tabulate(Rewriter& r, const Node& node, Lookups& lookups) {
  const auto* chain = node.op.as<FusedElementwise>();
  if (chain == nullptr || chain->output.dtype() != DType::kUInt8 ||
      !r.type(node.output()).has_rank())
    return {};
  ValueId bytes;
  std::vector<Tensor> inputs;
  for (const ValueId id : node.inputs) {
    if (const Tensor* constant = r.graph().constant(id); constant && constant->size() == 1) {
      inputs.push_back(constant->reshaped({1}));
      continue;
    }
    const Tabulated input = tabulated(r.graph(), id);
    if (r.type(id).dtype != DType::kUInt8 || (bytes && input.bytes != bytes)) return {};
    bytes = input.bytes;
    inputs.push_back(from_ints(DType::kUInt8, {256}, input.table));
  }
  if (!bytes || r.type(bytes).rank() != r.type(node.output()).rank()) return {};
  const Ints table = to_ints(evaluate(node.op, inputs)[0]);
  ValueId& result = lookups[{bytes, table}];
  if (!result) result = r.add(LookupTable{table}, {bytes});
  return {result};
}

}  // namespace

void fuse_elementwise(Graph& graph) { rewrite(graph, fuse_node); }

void make_lookup_tables(Graph& graph) {
  Lookups lookups;
  rewrite(graph, [&](Rewriter& r, const Node& node) { return tabulate(r, node, lookups); });
}

}  // namespace octavo

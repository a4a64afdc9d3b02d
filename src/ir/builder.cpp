#include "ir/builder.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "ir/fold_budget.h"

namespace octavo {
namespace {

// Folding may add this many elements to a model. Beyond it, an Expand is cheaper kept as a node.
constexpr int64_t kMaxGrowth = int64_t{1} << 20;

bool worth_running(const Op& op, const std::vector<const ValueInfo*>& inputs,
                   const std::vector<ValueInfo>& outputs) {
  int64_t growth = 0;
  for (const ValueInfo* input : inputs) {
    if (input == nullptr) continue;
    if (!input->constant) return false;
    growth -= input->constant.size();
  }
  if (op.name() == "DequantizeLinear" || !op.subgraphs().empty()) return false;
  for (const ValueInfo& output : outputs) {
    if (output.type.is_static()) growth += element_count(output.type.shape());
  }
  const FoldScope at_least_for_this_node;
  return growth <= kMaxGrowth && FoldScope::budget()->spend(op, inputs, outputs);
}

}  // namespace

ValueIds Builder::fold(const Op& op, const ValueIds& inputs, size_t output_count) {
  std::vector<const ValueInfo*> info;
  for (const ValueId input : inputs) info.push_back(input ? &graph_.value(input) : nullptr);
  while (!info.empty() && info.back() == nullptr) info.pop_back();
  std::vector<Tensor> results;
  try {
    const std::vector<ValueInfo> outputs = infer(op, info, output_count);
    if (std::ranges::all_of(outputs, [](const ValueInfo& known) { return bool(known.constant); })) {
      for (const ValueInfo& output : outputs) results.push_back(output.constant);
    } else if (worth_running(op, info, outputs)) {
      std::vector<Tensor> tensors;
      for (const ValueInfo* input : info) tensors.push_back(input ? input->constant : Tensor());
      results = evaluate(op, tensors, output_count);
      if (FoldBudget* budget = FoldScope::budget()) budget->note_results(results);
    }
  } catch (const Error& error) {
    rethrow_at(Node{op, {}, {}, node_name_}.place(), error);
  }
  ValueIds constants;
  for (Tensor& result : results) constants.push_back(constant(std::move(result)));
  return constants;
}

ValueIds Builder::add(Op op, ValueIds inputs, size_t output_count) {
  ValueIds folded = fold(op, inputs, output_count);
  if (!folded.empty()) return folded;
  return graph_.add_node(std::move(op), std::move(inputs), output_count, node_name_).outputs;
}

ValueId Builder::add(Op op, ValueIds inputs) { return add(std::move(op), std::move(inputs), 1)[0]; }

ValueId Builder::ints(const Ints& values) {
  return constant(Tensor::of({std::ssize(values)}, values));
}

ValueId Builder::floats(const Floats& values) {
  return constant(Tensor::of({std::ssize(values)}, values));
}

ValueId Builder::scalar(double value, DType dtype) {
  return constant(from_doubles(dtype, {}, {value}));
}

}  // namespace octavo

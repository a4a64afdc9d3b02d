#include "ir/fold_budget.h"

#include <algorithm>
#include <cmath>

#include "base/limits.h"

namespace octavo {
namespace {

// Time is counted in operations: one element that is read or written, or this many multiplications.
constexpr double kProductsPerOperation = 8;
constexpr double kOperationsPerByte = 2;

// Arithmetic on shapes, which inference relies on, is well under this.
constexpr double kFreeOperations = 1024;

// Enough to widen a float16 weight and then to make three more copies of it.
constexpr double kBytesPerStoredByte = 8;

thread_local FoldBudget* current_budget = nullptr;

// The number of elements, with each dimension of 0 counted as 1, since loops may run over the
// others.
double loop_count(const TensorType& type) {
  double count = 1;
  if (!type.dims) return count;
  for (const Dim dim : *type.dims) {
    if (dim.known()) count *= static_cast<double>(std::max<int64_t>(dim.value(), 1));
  }
  return count;
}

// An upper estimate of the multiplications, for operators whose work grows faster than their
// tensors.
double products_of(std::string_view op, std::span<const ValueInfo* const> inputs, double written,
                   double touched) {
  const auto among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, op) > 0;
  };
  const auto count = [&](size_t input) { return loop_count(inputs[input]->type); };
  if (among({"MatMul", "MatMulInteger", "Gemm"})) return std::sqrt(count(0) * count(1) * written);
  if (among({"Conv", "ConvInteger", "ConvTranspose"})) {
    const auto filters = std::max<int64_t>(inputs[1]->constant.shape()[0], 1);
    return std::max(count(0), written) * count(1) / static_cast<double>(filters);
  }
  if (op == "Einsum") {
    double product = 1;
    for (size_t i = 0; i < inputs.size(); ++i) product *= count(i);
    return product;
  }
  if (among({"Max", "Mean", "Min", "Sum"})) {
    return kProductsPerOperation * written * static_cast<double>(inputs.size());
  }
  if (among({"GridSample", "RoiAlign"})) return HUGE_VAL;
  // The engine's operators are what lowering makes of the nodes that were left unfolded.
  const bool quadratic =
      among({"AveragePool", "Det", "GRU", "LRN", "LSTM", "LpPool", "MaxPool", "NonMaxSuppression",
             "RNN"}) ||
      among({"engine.Attention", "engine.Conv", "engine.Dense", "engine.IntegerMatMul",
             "engine.OverlapAdd", "engine.Pool", "engine.Recurrent"});
  return quadratic ? touched * touched : 0;
}

}  // namespace

FoldBudget::FoldBudget()
    : bytes_(static_cast<double>(limits::kFoldedBytes.max)),
      operations_(bytes_ * kOperationsPerByte) {}

FoldBudget::FoldBudget(const Graph& graph, int times) : FoldBudget() {
  bytes_ *= times;
  operations_ *= times;
  credit(graph);
  crediting_ = false;
}

void FoldBudget::credit(const Tensor& weights) {
  if (!crediting_ || weights.size() == 0 || !seen_.insert(weights.bytes()).second) return;
  const double bytes = kBytesPerStoredByte * static_cast<double>(weights.byte_size());
  bytes_ += bytes;
  operations_ += bytes * kOperationsPerByte;
}

void FoldBudget::credit(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.inputs) {
      const Tensor* weights = graph.constant(id);
      if (weights != nullptr && static_cast<double>(weights->size()) > kFreeOperations)
        credit(*weights);
    }
    for (const Subgraph& body : node.op.subgraphs()) credit(*body);
  }
}

bool FoldBudget::spend(const Op& op, std::span<const ValueInfo* const> inputs,
                       std::span<const ValueInfo> outputs) {
  double read = 0;
  for (const ValueInfo* input : inputs) read += input != nullptr ? loop_count(input->type) : 0;
  double written = 0;
  double bytes = 0;
  for (const ValueInfo& output : outputs) {
    // An output whose size depends on the data, such as NonZero's, grows with the inputs.
    const double count = loop_count(output.type) * (output.type.is_static() ? 1 : read);
    written += count;
    bytes += count * static_cast<double>(size_of(output.type.dtype));
  }
  const double operations =
      read + written +
      products_of(op.name(), inputs, written, read + written) / kProductsPerOperation;
  if (operations <= kFreeOperations) return true;
  for (const ValueInfo* input : inputs) {
    if (input != nullptr) credit(input->constant);
  }
  if (bytes > bytes_ || operations > operations_) return false;
  bytes_ -= bytes;
  operations_ -= operations;
  return true;
}

void FoldBudget::note_results(std::span<const Tensor> results) {
  for (const Tensor& result : results) {
    if (crediting_ && static_cast<double>(result.size()) > kFreeOperations)
      seen_.insert(result.bytes());
  }
}

FoldScope::FoldScope() {
  if (current_budget == nullptr) current_budget = &own_.emplace();
}

FoldScope::FoldScope(const Graph& graph) {
  if (current_budget == nullptr) current_budget = &own_.emplace(graph);
}

FoldScope::~FoldScope() {
  if (own_) current_budget = nullptr;
}

FoldBudget* FoldScope::budget() { return current_budget; }

}  // namespace octavo

// A request's profiling runs, which give each step's kernel, precision, operations, bytes and time.

#include <algorithm>
#include <chrono>

#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/pooling.h"
#include "runtime/engine_ops.h"
#include "runtime/executor.h"

namespace octavo {
namespace {

// The customary counts: two operations for a multiply-add or a term of a mean, one for a term of a
// maximum, and three for an element of a softmax. With 0, the op kernel's own count is used.
int64_t count_operations(const Op& op, std::span<const Tensor> inputs, const Tensor& output) {
  const auto terms = [&](const ops::Window& window) {
    return output.size() * element_count(window.kernel_shape);
  };
  if (output.size() == 0) return 0;
  if (const auto* pool = op.as<engine::Pool>())
    return (pool->average ? 2 : 1) * terms(pool->window);
  if (const auto* pool = op.as<ops::MaxPool>()) return terms(pool->window);
  if (const auto* pool = op.as<ops::AveragePool>()) return 2 * terms(pool->window);
  if (op.is<engine::Reduce, ops::GlobalAveragePool>()) return 2 * inputs[0].size();
  if (op.is<engine::Softmax>() || op.name() == "Softmax" || op.name() == "LogSoftmax")
    return 3 * output.size();
  if (op.is<ops::Conv>()) return 2 * output.size() * (inputs[1].size() / inputs[1].shape()[0]);
  if (op.is<ops::MatMul>()) return 2 * output.size() * inputs[0].shape().back();
  if (op.is<ops::Gemm>()) return 2 * inputs[0].size() * output.shape()[1];
  return 0;
}

int64_t count_bytes(const Op& op, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  size_t bytes = 0;
  for (const Tensor& output : outputs) bytes += output.byte_size();
  // These read only what they pick out of their first input.
  const bool picks = op.name().starts_with("Gather") || op.name() == "Slice";
  if (picks) bytes += std::min(bytes, inputs[0].byte_size());
  for (const Tensor& input : inputs.subspan(picks ? 1 : 0)) bytes += input.byte_size();
  return static_cast<int64_t>(bytes);
}

std::string_view precision_of(std::string_view kernel, std::span<const Tensor> inputs,
                              const Tensor& output) {
  // An elementwise step counts as float, whatever it reads, unless its output is 8-bit too.
  const bool widens = (kernel == "pointwise" || kernel == "affine") && size_of(output.dtype()) > 1;
  const size_t data = kernel == "affine" ? size_t{engine::Affine::kFirstPiece} : 0;
  const DType dtype = widens || inputs.empty() ? output.dtype() : inputs[data].dtype();
  if (kernel == "attention-words") return "int8";
  if (dtype == DType::kFloat32) return "fp32";
  return dtype == DType::kUInt8 ? "int8" : name_of(dtype);
}

// Scripts read these labels from a profile's JSON and CSV, so they do not follow the types' names.
std::string_view label_of(const Op& op) {
  if (op.is<engine::Conv, engine::Dense>()) return "Layer";
  if (op.is<engine::FusedElementwise, engine::Affine>()) return "Pointwise";
  if (op.is<engine::PixelShuffle>()) return "DepthToSpace";
  if (const auto* norm = op.as<engine::Normalize>())
    return norm->center ? "LayerNormalization" : "RMSNormalization";
  if (op.is<engine::LookupTable>()) return "Lookup";
  if (op.is<engine::Reduce>()) return "Total";
  return op.name().substr(op.name().starts_with("engine.") ? op.name().find('.') + 1 : 0);
}

}  // namespace

std::vector<StepProfile> Request::profile(const std::vector<Tensor>& inputs) {
  std::vector<StepProfile> steps;
  const auto tensors = [&](const ValueIds& ids) {
    std::vector<Tensor> found;
    for (const ValueId id : ids) found.push_back(executor_->tensor(id));
    return found;
  };
  const auto describe = [&](const Instruction& instruction, const NodeRunner::Result& result) {
    const Node& node = executor_->graph().nodes()[instruction.node];
    const std::vector<Tensor> read = tensors(node.inputs);
    const std::vector<Tensor> written = tensors(node.outputs);
    const int64_t counted = count_operations(node.op, read, written[0]);
    steps.push_back({.name = node.name,
                     .fused = node.fused,
                     .op = std::string(label_of(node.op)),
                     .kernel = std::string(result.kernel),
                     .precision = std::string(precision_of(result.kernel, read, written[0])),
                     .shape = written[0].shape(),
                     .flops = counted > 0 ? counted : result.flops,
                     .bytes = count_bytes(node.op, read, written),
                     .node = instruction.node});
  };
  const Executor::Watcher watcher(describe);
  executor_->run(inputs, &watcher);
  return steps;
}

void Request::time_steps(const std::vector<Tensor>& inputs, std::vector<double>& seconds) {
  auto last = std::chrono::steady_clock::now();
  const auto lap = [&](const Instruction&, const NodeRunner::Result&) {
    const auto now = std::chrono::steady_clock::now();
    seconds.push_back(std::chrono::duration<double>(now - std::exchange(last, now)).count());
  };
  const Executor::Watcher watcher(lap);
  executor_->run(inputs, &watcher);
}

}  // namespace octavo

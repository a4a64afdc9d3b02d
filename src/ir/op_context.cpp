#include "ir/op_context.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "ir/type_limits.h"

namespace octavo {
namespace {

// No shape, and so no tensor computed from shapes, is longer than this.
constexpr int64_t kMaxElements = limits::kAxes.max;

bool fits(const Tensor& output, const TensorType& inferred) {
  if (!output || output.dtype() != inferred.dtype) return false;
  const auto agree = [](int64_t extent, Dim dim) { return !conflict(extent, dim); };
  return !inferred.dims || std::ranges::equal(output.shape(), *inferred.dims, agree);
}

bool is_empty(const ValueInfo& output) {
  return output.type.is_static() && bytes_if_known(output.type) == 0;
}

}  // namespace

const ValueInfo& InferContext::info(size_t input) const {
  if (!has(input)) fail("input {} is missing", input);
  return *inputs_[input];
}

void InferContext::expect_inputs(size_t min, size_t max) const {
  for (size_t input = 0; input < min; ++input) info(input);
  if (input_count() > max) fail("it has {} inputs, but takes at most {}", input_count(), max);
}

const Tensor* InferContext::constant(size_t input) const {
  return has(input) && inputs_[input]->constant ? &inputs_[input]->constant : nullptr;
}

std::optional<Ints> InferContext::ints(size_t input) const {
  const Tensor* tensor = constant(input);
  return tensor != nullptr ? std::optional(to_ints(*tensor)) : std::nullopt;
}

std::optional<Dims> InferContext::elements(size_t input) const {
  if (!has(input)) return std::nullopt;
  const ValueInfo& known = *inputs_[input];
  if (known.elements) return known.elements;
  if (!is_integer(known.type.dtype) || !known.type.is_static() || known.type.rank() > 1) {
    return std::nullopt;
  }
  const int64_t count = known.type.rank() == 0 ? 1 : known.type.dim(0).value();
  if (count > kMaxElements) return std::nullopt;
  return known.constant ? to_dims(to_ints(known.constant)) : Dims(count);
}

void InferContext::set(size_t output, TensorType type) {
  if (output >= outputs_.size()) return;
  if (type.dims && std::ssize(*type.dims) <= limits::kAxes.max) {
    for (const Dim dim : *type.dims) {
      if (dim.known() && dim.value() < 0) fail("its output would be {}", to_string(type));
    }
  }
  check_shape(type);
  outputs_[output].type = std::move(type);
  outputs_set_ = std::max(outputs_set_, output + 1);
}

void InferContext::set_elements(size_t output, Dims elements) {
  if (output < outputs_.size()) outputs_[output].elements = std::move(elements);
}

const Tensor& RunContext::input(size_t index) const {
  OCTAVO_ASSERT(has(index));
  return inputs_[index];
}

void RunContext::set(size_t output, Tensor tensor) {
  if (output < outputs_.size()) outputs_[output] = std::move(tensor);
}

void RunContext::set_doubles(size_t output, const std::vector<double>& values) {
  if (output >= outputs_.size()) return;
  set(output, from_doubles(output_dtype(output), output_shape(output), values));
}

void RunContext::set_ints(size_t output, const Ints& values) {
  if (output >= outputs_.size()) return;
  set(output, from_ints(output_dtype(output), output_shape(output), values));
}

std::vector<Tensor> RunContext::run_body(const Graph& body,
                                         const std::vector<Tensor>& inputs) const {
  OCTAVO_ASSERT(run_body_ != nullptr);
  return run_body_(body, inputs);
}

std::vector<ValueInfo> infer(const Op& op, std::span<const ValueInfo* const> inputs,
                             size_t output_count) {
  limits::kNodeOutputs.check(output_count, "it is too wide");
  std::vector<ValueInfo> outputs(output_count);
  InferContext context(inputs, outputs);
  op.infer(context);
  if (context.outputs_set_ < output_count) {
    fail("it has {} outputs, but gives only {}", output_count, context.outputs_set_);
  }
  for (ValueInfo& output : outputs) {
    if (!output.elements) continue;
    if (!is_integer(output.type.dtype) || !output.type.is_static() || output.type.rank() > 1 ||
        std::ssize(*output.elements) > kMaxElements) {
      output.elements.reset();
    } else if (const std::optional<Ints> numbers = to_numbers(*output.elements)) {
      output = ValueInfo::of(from_ints(output.type.dtype, output.type.shape(), *numbers));
    }
  }
  return outputs;
}

std::vector<Tensor> evaluate(const Op& op, const std::vector<Tensor>& inputs, size_t output_count,
                             const BodyRunner& run_body) {
  std::vector<ValueInfo> info(inputs.size());
  std::vector<const ValueInfo*> pointers(inputs.size(), nullptr);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    info[i] = ValueInfo::of(inputs[i]);
    pointers[i] = &info[i];
  }
  const std::vector<ValueInfo> inferred = infer(op, pointers, output_count);
  std::vector<Tensor> outputs(output_count);
  // Empty outputs need no computing, which spares the operators from loops over huge other
  // dimensions.
  if (std::ranges::all_of(inferred, is_empty)) {
    for (size_t i = 0; i < output_count; ++i) {
      outputs[i] = Tensor(inferred[i].type.dtype, inferred[i].type.shape());
    }
    return outputs;
  }
  for (const ValueInfo& output : inferred) check_size(output.type);
  RunContext context(inputs, inferred, outputs, run_body);
  op.run(context);
  for (size_t i = 0; i < output_count; ++i) {
    if (fits(outputs[i], inferred[i].type)) continue;
    // A body's types depend on the model's own claims about its symbols, which may be wrong. Any
    // other mismatch is our fault.
    OCTAVO_ASSERT(!op.subgraphs().empty());
    fail("its output {} is {}, but its body declares {}", i, to_string(type_of(outputs[i])),
         to_string(inferred[i].type));
  }
  return outputs;
}

}  // namespace octavo

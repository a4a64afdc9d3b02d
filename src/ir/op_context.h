// What an operator sees when it infers its outputs' types, and when it runs.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace octavo {

// What is known about a tensor before the model runs.
struct ValueInfo {
  TensorType type;
  Tensor constant;  // Its value, if that is known.

  // For an integer tensor of rank 0 or 1 that is computed from shapes: its elements, as far as they
  // are known. This is how a Reshape learns that its target is [batch,?,12,64].
  std::optional<Dims> elements;

  static ValueInfo of(const Tensor& tensor) { return {type_of(tensor), tensor, std::nullopt}; }
};

// The argument of an operator's infer(). Shape inference must work with whatever is known, even
// with unknown ranks. From static shapes and constant inputs it must give static shapes, unless
// they depend on the data (NonZero, If). Nothing else validates a node, so infer() throws for any
// type, shape or attribute that run() could not handle. run() itself throws for bad data, such as
// an index out of range.
class InferContext {
 public:
  // An optional input that is left out is null.
  InferContext(std::span<const ValueInfo* const> inputs, std::span<ValueInfo> outputs)
      : inputs_(inputs), outputs_(outputs) {}

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }

  // Throws unless the first `min` inputs are present, and there are at most `max` inputs.
  void expect_inputs(size_t min, size_t max) const;

  // Throws if the input is missing.
  const TensorType& type(size_t input) const { return info(input).type; }

  // constant() and ints() return nothing if the input is omitted or not constant. elements() gives
  // the items of an integer scalar or short vector of static length, each of which may be unknown.
  const Tensor* constant(size_t input) const;
  std::optional<Ints> ints(size_t input) const;
  std::optional<Dims> elements(size_t input) const;

  // Setting an output that the node does not have does nothing.
  void set(size_t output, TensorType type);
  void set_elements(size_t output, Dims elements);

 private:
  friend std::vector<ValueInfo> infer(const Op&, std::span<const ValueInfo* const>, size_t);
  const ValueInfo& info(size_t input) const;

  std::span<const ValueInfo* const> inputs_;
  std::span<ValueInfo> outputs_;
  size_t outputs_set_ = 0;
};

// Runs the body of an If, Loop or Scan. The interpreter and the executor each supply their own.
using BodyRunner = std::function<std::vector<Tensor>(const Graph&, const std::vector<Tensor>&)>;

// The argument of an operator's run().
class RunContext {
 public:
  RunContext(std::span<const Tensor> inputs, std::span<const ValueInfo> inferred,
             std::span<Tensor> outputs, const BodyRunner& run_body)
      : inputs_(inputs), inferred_(inferred), outputs_(outputs), run_body_(run_body) {}

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  bool has(size_t input) const { return input < inputs_.size() && bool(inputs_[input]); }
  const Tensor& input(size_t index) const;

  // The type and the shape that infer() gave an output.
  DType output_dtype(size_t output) const { return inferred_[output].type.dtype; }
  Shape output_shape(size_t output) const { return inferred_[output].type.shape(); }

  // Setting an output that the node does not have does nothing. An output may share the elements of
  // an input. set_doubles() and set_ints() convert to the inferred type and take the inferred
  // shape.
  void set(size_t output, Tensor tensor);
  void set_doubles(size_t output, const std::vector<double>& values);
  void set_ints(size_t output, const Ints& values);

  std::vector<Tensor> run_body(const Graph& body, const std::vector<Tensor>& inputs) const;

 private:
  std::span<const Tensor> inputs_;
  std::span<const ValueInfo> inferred_;
  std::span<Tensor> outputs_;
  const BodyRunner& run_body_;
};

// Infers a node's outputs. An output whose ValueInfo::elements are all numbers becomes a constant.
std::vector<ValueInfo> infer(const Op& op, std::span<const ValueInfo* const> inputs,
                             size_t output_count);

// Checks the inputs and runs the reference implementation. A missing input is a null Tensor.
std::vector<Tensor> evaluate(const Op& op, const std::vector<Tensor>& inputs,
                             size_t output_count = 1, const BodyRunner& run_body = {});

}  // namespace octavo

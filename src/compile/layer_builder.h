// Assembles an engine::Conv or an engine::Dense node, with its attributes and its inputs.
#pragma once

#include <optional>

#include "compile/quantizers.h"
#include "ir/rewriter.h"
#include "runtime/engine_ops.h"

namespace octavo {

struct LayerBuilder : engine::Linear {
  LayerBuilder() = default;
  // Starts from a copy of a Conv or Dense node.
  explicit LayerBuilder(const Node& node);

  // If a Conv or Dense makes `value` for a single reader, and `stage` can still be appended to its
  // epilogue (the steps after its matrix product), returns a copy of it. The node that the rewriter
  // adds next gets that layer's name.
  static std::optional<LayerBuilder> for_appending(Rewriter& rewriter, ValueId value,
                                                   engine::Epilogue::Stage stage);

  // `bias` is a real constant with one value, or one for each of the `outputs` channels. An integer
  // layer keeps an int32 bias if its scale is the input's times the weights' and the accumulators
  // still fit; otherwise the bias becomes float32.
  void set_bias(Builder& builder, ValueId bias, int64_t outputs);
  void set_residual(const Operand& residual);  // A tensor to add to the layer's result.

  // Whether an integer layer's accumulators fit 32 bits for every possible input, given this bias
  // for each output channel. Octavo's own layers always fit, but those of other tools may not.
  bool accumulators_fit(const Graph& graph, const Ints& bias = {}) const;

  ValueId add_to(Builder& builder) const;

  ValueIds inputs = ValueIds(kInputCount);  // Indexed by kX, kWeights and so on, from Linear.
  std::optional<engine::Conv> conv;         // Has the window and the groups. A Dense has none.
};

}  // namespace octavo

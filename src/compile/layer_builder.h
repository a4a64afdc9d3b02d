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

  // If a Conv or Dense makes `value` for a single reader, and its epilogue can take the stage,
  // returns a copy of it. The node that the rewriter adds next gets that layer's name.
  static std::optional<LayerBuilder> for_appending(Rewriter& rewriter, ValueId value,
                                                   engine::Epilogue::Stage stage);

  // `bias` is a real constant with one value, or one for each of the `outputs` channels. An integer
  // layer keeps an int32 bias if that is stored in the units of its accumulators.
  void set_bias(Builder& builder, ValueId bias, int64_t outputs);
  void set_residual(const Operand& residual);

  // Whether an integer layer's accumulators fit 32 bits for every possible input, given this bias
  // for each output channel. Octavo's own layers always fit, but those of other tools may not.
  bool accumulators_fit(const Graph& graph, const Ints& bias = {}) const;

  ValueId add_to(Builder& builder) const;

  ValueIds inputs = ValueIds(kInputCount);
  std::optional<engine::Conv> conv;  // Has the window and the groups. A Dense has none.
};

}  // namespace octavo

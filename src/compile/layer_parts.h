// Putting together the inputs of an engine::Layer.
#pragma once

#include "compile/quantizers.h"
#include "ir/builder.h"
#include "runtime/engine_ops.h"

namespace octavo {

struct LayerParts {
  engine::Layer layer;
  ValueIds inputs = ValueIds(engine::Layer::kInputs);

  LayerParts() = default;
  explicit LayerParts(const Node& node);

  // Gives the layer a bias with one value for each output, from a real constant that has as many or
  // just one. An integer layer keeps a bias that is stored in the units of its sums.
  void set_bias(Builder& builder, ValueId bias, int64_t outputs);

  // Whether no input can take an integer layer's sums, with a bias of this magnitude for each
  // output, past 32 bits. Octavo's own layers never can, but other tools' may.
  bool sums_fit(const Graph& graph, int64_t output_axis, const Ints& bias = {}) const;

  void set_residual(const Source& residual);

  ValueId add_to(Builder& builder) const { return builder.add(layer, inputs); }
};

}  // namespace octavo

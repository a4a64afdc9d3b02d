// Finds which channels equalization may scale, and which of them must share one scale.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "quant/network/weighted_layer.h"

namespace octavo {

// A positive scale on an output channel of a layer or a layer normalization commutes with ReLU,
// pooling and copies, until the layers that read the channel divide it out. Channels that must
// share a scale, like the two sides of a residual sum, form a class (a set in a union-find). A
// class that meets an operator which blocks scales, or a graph input or output, is fixed at 1.
class ChannelClasses {
 public:
  ChannelClasses(const Graph& graph, const std::vector<WeightedLayer>& layers);

  // An upper bound on the class numbers.
  size_t size() const { return parents_.size(); }

  // The class of each channel of a value, or -1 for a fixed one. Empty if all are fixed.
  Ints of(ValueId id) const;

  // The channel axis of such a value: 1, or -1 for the last axis.
  int64_t axis(ValueId id) const { return values_.at(id).axis; }

 private:
  struct Channels {
    int64_t axis;  // 1, or -1 for the last.
    Ints members;  // For each channel, its element in the union-find.
  };

  Channels fresh(int64_t axis, int64_t count);
  const Channels* along(ValueId id, int64_t axis) const;
  std::optional<Channels> pass_through(const Node& node);
  std::optional<Channels> select(const Node& node, const Channels& from, size_t output) const;
  std::optional<Channels> concatenate(const Node& node) const;
  void visit(const Node& node);
  void fix(ValueId id);
  int64_t root(int64_t member) const;

  const Graph& graph_;
  std::map<ValueId, Channels> values_;
  Ints parents_ = {0};  // Member 0 stands for everything that is fixed.
};

}  // namespace octavo

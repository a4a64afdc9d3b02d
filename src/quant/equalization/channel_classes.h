// Which channels of a network can be scaled without changing what it computes.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "quant/weighted_layer.h"

namespace octavo {

// A positive factor on one output channel of a layer or a layer normalisation passes unchanged
// through rectifiers, pools and copies, until the layers that read it take it out again. Channels
// that must then share one factor, like the two sides of a residual sum, form a class. A class that
// meets any other operator, or a port, is fixed.
class ChannelClasses {
 public:
  ChannelClasses(const Graph& graph, const std::vector<WeightedLayer>& layers);

  // Classes are numbered below this.
  size_t size() const { return leaders_.size(); }

  // The class of each channel of a value, or -1 for a fixed one. Empty if all are fixed.
  Ints of(ValueId id) const;

  // Where those channels lie: 1, or -1 for the last axis.
  int64_t axis(ValueId id) const { return values_.at(id).axis; }

 private:
  struct Channels {
    int64_t axis;  // 1, or -1 for the last.
    Ints members;
  };

  Channels fresh(int64_t axis, int64_t count);
  const Channels* along(ValueId id, int64_t axis) const;
  std::optional<Channels> pass_through(const Node& node);
  std::optional<Channels> select(const Node& node, const Channels& from, size_t output) const;
  std::optional<Channels> concatenate(const Node& node) const;
  void visit(const Node& node);
  void fix(ValueId id);
  int64_t leader(int64_t member) const;

  const Graph& graph_;
  std::map<ValueId, Channels> values_;
  Ints leaders_ = {0};  // Member 0 stands for everything that is fixed.
};

}  // namespace octavo

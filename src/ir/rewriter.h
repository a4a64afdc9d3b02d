// Graph rewriting, on which most passes are built. One sweep offers each node, in order, to a rule
// that may replace it.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace octavo {

class Rewriter;

// A rule returns the values that replace the node's outputs, one for each, or an empty list to keep
// the node.
//
// A rule matches a pattern backwards from the node. graph().producer() shows the earlier nodes as
// they are after rewriting, with exact use counts, so a chain of nodes fuses in a single sweep.
// Nodes that end up unused are removed, including any that a rule added before it declined.
using Rule = std::function<ValueIds(Rewriter&, const Node&)>;

// Makes one sweep, and returns whether any node was replaced. It infers again the types that a
// change affects. The time is linear in the size of the graph. It does not enter bodies (of If,
// Loop and Scan): see rewrite_bodies(). If a rule throws, the graph is no longer usable.
bool rewrite(Graph& graph, const Rule& rule);

// Replaces each body of the graph's own control-flow nodes with a copy that `transform` has
// changed. Bodies inside those are left to `transform`.
void rewrite_bodies(Graph& graph, const std::function<void(Graph&)>& transform);

// What a rule adds its nodes with. New nodes take the name of the offered node, unless
// set_node_name() gives another. A new, unnamed value takes the name of the one that it replaces.
class Rewriter : public Builder {
 public:
  // Whether exactly one node input or graph output reads the value.
  bool used_once(ValueId id) const { return graph().value(id).uses == 1; }

  // The producer, if it is one of these operators and nothing else reads the value.
  template <class... Ts>
  const Node* sole_producer(ValueId id) const {
    const Node* node = graph().template produced_by<Ts...>(id);
    return node != nullptr && used_once(id) ? node : nullptr;
  }

 private:
  friend bool rewrite(Graph& graph, const Rule& rule);
  using Builder::Builder;

  bool sweep(const Rule& rule);
  ValueId current(ValueId id) const;
  void refresh(Node& node);
  void keep(Node node);
  void replace(const Node& node, const ValueIds& values, size_t first_node, size_t first_value);
  void revive(const ValueIds& values);
  Strings release(const ValueIds& inputs);
  void drop_unused(size_t first_node);

  ValueIds replacements_;
  std::vector<bool> retyped_;  // Values whose readers have to be inferred again.
  std::vector<bool> dropped_;
};

}  // namespace octavo

// The one way to change a graph: a single sweep that offers each node, in order, to a rule.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace octavo {

class Rewriter;

// Returns the values that replace the node's outputs, one for each, or nothing to keep the node.
//
// A rule matches backwards from the node: graph().producer() sees the nodes before it as already
// rewritten, with exact use counts, so a chain fuses link by link in one sweep. Whatever a
// replacement leaves unused goes away, and so does anything added by a rule that then declines.
using Rule = std::function<ValueIds(Rewriter&, const Node&)>;

// Returns whether any node was replaced. Types that a change affects are inferred anew on the
// way. The time is linear in the size of the graph. Bodies are left alone: see rewrite_bodies(). If
// a rule throws, the graph is no longer usable.
bool rewrite(Graph& graph, const Rule& rule);

// Applies `transform` to a copy of each body of the graph's own control-flow nodes.
void rewrite_bodies(Graph& graph, const std::function<void(Graph&)>& transform);

// New nodes take the name of the node on offer unless set_node_name() says otherwise, and new
// values the names of those that they replace.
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

// A node that reads a transposed tensor may stay as it is, or move: work on the tensor as it was
// before, and leave the Transpose to whoever follows. Each tensor then costs one transposition for
// every order of its elements that is wanted beyond the one in which it is made. That sum is
// minimised over all nodes at once, which settles fan-out and joins with no special cases.
#include "passes/layout/plan_layouts.h"

#include <algorithm>

#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"
#include "passes/folding/weights.h"
#include "passes/layout/min_cut.h"
#include "passes/layout/permute_node.h"
#include "passes/match.h"
#include "passes/views.h"

namespace octavo::passes {
namespace {

constexpr double kTypicalExtent = 32;    // The assumed size of a symbolic dimension.
constexpr double kTypicalGrowth = 4;     // The assumed factor by which an operator enlarges one.
constexpr double kNodeCost = 1.0 / 256;  // A tie between equal bytes goes to fewer transposes.

class Planner {
 public:
  explicit Planner(const Graph& graph) : graph_(graph), views_(graph.value_count()) {}

  std::map<ValueId, Ints> plan() {
    for (const Port& input : graph_.inputs()) want_as_is(input.value, std::nullopt);
    for (const Node& node : graph_.nodes()) visit(node);
    for (const Port& output : graph_.outputs()) want_as_is(output.value, std::nullopt);
    for (const auto& [key, demand] : demands_) {
      if (demand.always) continue;
      const double cost = bytes(key.first) + kNodeCost;
      choices_.charge_if_any_yes(demand.if_moved, cost);
      choices_.charge_if_any_no(demand.if_staying, cost);
    }
    const std::vector<bool> moves = choices_.solve();
    std::map<ValueId, Ints> perms;
    for (const Candidate& candidate : candidates_) {
      if (moves[candidate.choice]) perms[candidate.output] = candidate.perm;
    }
    return perms;
  }

 private:
  // A value is Transpose(root, from_root), where no Transpose produces the root. If all nodes
  // before it move, it is Transpose(what is then made, pending).
  struct View {
    ValueId root;
    Ints from_root;
    Ints pending;
    double growth = 1;
  };

  // The nodes that produce or read a root in one order of its elements.
  struct Demand {
    bool always = false;
    std::vector<MinCut::Id> if_moved;
    std::vector<MinCut::Id> if_staying;
  };

  struct Candidate {
    ValueId output;
    Ints perm;
    MinCut::Id choice;
  };

  bool tracked(ValueId id) const {
    return id && graph_.type(id).has_rank() && graph_.type(id).rank() > 1 && !is_weight(graph_, id);
  }

  View& view(ValueId id) {
    View& found = views_[id.index];
    if (!found.root) {
      const Ints identity = iota(graph_.type(id).rank());
      found = {id, identity, identity};
    }
    return found;
  }

  double bytes(ValueId id) {
    double total = view(id).growth * static_cast<double>(size_of(graph_.type(id).dtype));
    for (const Dim dim : *graph_.type(id).dims) {
      total *= dim.known() ? static_cast<double>(dim.value()) : kTypicalExtent;
    }
    return std::min(total, 0x1p60);
  }

  // For Transpose(id, perm), where `perm` may count leading axes that broadcasting adds.
  Demand& demand(ValueId id, const Ints& perm) {
    const View& own = view(id);
    const int64_t added = std::ssize(perm) - std::ssize(own.from_root);
    Ints axes;
    for (const int64_t axis : perm) {
      if (axis >= added) axes.push_back(own.from_root[axis - added]);
    }
    return demands_[{own.root, element_order(*graph_.type(own.root).dims, axes)}];
  }

  void want_as_is(ValueId id, std::optional<MinCut::Id> unless_moved) {
    if (!tracked(id)) return;
    Demand& wanted = demand(id, iota(graph_.type(id).rank()));
    if (unless_moved) wanted.if_staying.push_back(*unless_moved);
    wanted.always = wanted.always || !unless_moved;
  }

  void want_either(ValueId id, const Ints& perm, MinCut::Id choice) {
    if (!tracked(id)) return;
    Demand& moved = demand(id, inverse_permutation(perm));
    if (&moved == &demand(id, iota(std::ssize(perm)))) return want_as_is(id, std::nullopt);
    moved.if_moved.push_back(choice);
    want_as_is(id, choice);
  }

  // The input whose permutation a node would take on: the largest that has one pending.
  ValueId leading_input(const Node& node) {
    ValueId leader;
    for (size_t i = 0; i < data_input_count(node); ++i) {
      const ValueId id = node.input(i);
      if (!tracked(id) || is_identity(view(id).pending)) continue;
      if (!leader || bytes(id) > bytes(leader)) leader = id;
    }
    return leader;
  }

  void add_candidate(const Node& node, ValueId leader, const PermutedNode& moved) {
    const Ints perm = view(leader).pending;
    const MinCut::Id choice = choices_.add();
    candidates_.push_back({node.output(), perm, choice});
    if (moved.slower) choices_.charge_if_any_yes({choice}, bytes(leader) / 4);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (i < data_input_count(node)) want_either(node.input(i), perm, choice);
      if (i >= data_input_count(node)) want_as_is(node.input(i), std::nullopt);
    }
    for (const ValueId output : node.outputs) {
      if (!tracked(output)) continue;
      view(output).pending = moved.output_perm;
      view(output).growth = view(leader).growth * (grows_unseen(node) ? kTypicalGrowth : 1);
      want_either(output, moved.output_perm, choice);
    }
  }

  // Whether a node turns a symbolic dimension into another, which is probably larger.
  bool grows_unseen(const Node& node) const {
    if (!node.op.is<ops::Resize, ops::Tile>()) return false;
    const TensorType& after = graph_.type(node.output());
    for (int64_t axis = 0; axis < after.rank(); ++axis) {
      if (!after.dim(axis).known() && after.dim(axis) != graph_.type(node.input(0)).dim(axis))
        return true;
    }
    return false;
  }

  void visit(const Node& node) {
    if (node.op.is<ops::ShapeOf>()) return;
    if (const std::optional<Ints> perm = transpose_perm(graph_, &node);
        perm && tracked(node.input(0))) {
      const View& input = view(node.input(0));
      views_[node.output().index] = {input.root, permuted(input.from_root, *perm),
                                     permuted(input.pending, *perm), input.growth};
      return;
    }
    if (const ValueId leader = leading_input(node)) {
      if (const auto moved = permute_node(graph_, node, view(leader).pending)) {
        return add_candidate(node, leader, *moved);
      }
    }
    for (const ValueId id : node.inputs) want_as_is(id, std::nullopt);
    for (const ValueId id : node.outputs) want_as_is(id, std::nullopt);
  }

  const Graph& graph_;
  std::vector<View> views_;
  std::map<std::pair<ValueId, Ints>, Demand> demands_;
  std::vector<Candidate> candidates_;
  MinCut choices_;
};

}  // namespace

std::map<ValueId, Ints> plan_layouts(const Graph& graph) { return Planner(graph).plan(); }

}  // namespace octavo::passes

#include "formats/tensorflow/graph/training.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/dtype.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"

namespace octavo::tensorflow {
namespace {

constexpr int kLoopRounds = 8;

// The steps that Nodes::spend() charges for copying an entry of a set.
constexpr uint64_t kEntrySteps = 8;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

bool is_optimizer(const NodeDef& node) {
  return node.op.starts_with("Apply") || node.op.starts_with("ResourceApply") ||
         contains(node.op, "SparseApply");
}

bool is_gradient(const NodeDef& node) {
  return node.op.ends_with("Grad") ||
         (contains(node.name, "gradients") && contains(node.name, "_grad/"));
}

// Whether a node trains, saves, checks or reports, and so is no part of the network.
bool is_bookkeeping(const NodeDef& node) {
  return is_optimizer(node) || is_gradient(node) || node.op.starts_with("Assign") ||
         contains(node.op, "Summary") || contains(node.name, "AssignMovingAvg") ||
         node.is({"Assert", "MergeV2Checkpoints", "NoOp", "PrintV2", "RestoreV2", "SaveV2"});
}

// The kinds of node that a node's value depends on.
struct Ancestry {
  bool bookkeeping = false;
  bool variables = false;
  std::set<const NodeDef*> placeholders;

  bool is_weight() const { return variables && placeholders.empty(); }
};

class OutputFinder {
 public:
  explicit OutputFinder(Nodes& nodes)
      : nodes_(nodes), training_(std::ranges::any_of(nodes, [](const NodeDef& node) {
          return is_optimizer(node) || is_gradient(node);
        })) {
    Strings names;
    for (const NodeDef& node : nodes) {
      if (node.output_count > 0) names.push_back(node.name);
    }
    // What a loop's body reads reaches the loop's results only on a later round.
    const bool loops = std::ranges::any_of(nodes, [](const NodeDef& n) { return n.is({"Exit"}); });
    const std::vector<NodeDef*> order = nodes.needed(names, {}, false);
    for (int round = 0; round < (loops ? kLoopRounds : 1); ++round) {
      for (const NodeDef* node : order) trace(*node);
    }
  }

  Strings find() { return training_ ? network_head() : unread_results(); }

 private:
  Ancestry& of(const std::string& tensor) { return ancestry_[nodes_.find(tensor)]; }

  void trace(const NodeDef& node) {
    Ancestry own{.bookkeeping = is_bookkeeping(node),
                 .variables = node.is({"Variable", "VariableV2", "VarHandleOp"})};
    if (node.is({"Placeholder"})) own.placeholders = {&node};
    // A loss takes the batch size from the network, but that does not make it part of it.
    const bool measures = training_ && node.is({"Rank", "Shape", "Size", "ZerosLike"});
    for (const std::string& input : node.inputs) {
      const Ancestry& other = of(input);
      own.bookkeeping |= other.bookkeeping;
      if (measures) continue;
      own.variables |= other.variables;
      // In a graph without a loss, it only matters whether there is any placeholder.
      if (!training_ && !own.placeholders.empty()) continue;
      nodes_.spend(kEntrySteps * other.placeholders.size());
      own.placeholders.insert(other.placeholders.begin(), other.placeholders.end());
    }
    ancestry_[&node] = std::move(own);
  }

  // Returns the tensors that depend on the inputs and that nothing reads.
  Strings unread_results() {
    std::set<std::string> read;
    for (const NodeDef& node : nodes_) {
      if (contains(node.op, "Summary")) continue;
      for (const std::string& input : node.inputs) read.insert(node_of(input));
    }
    Strings outputs;
    for (const NodeDef& node : nodes_) {
      const Ancestry& own = of(node.name);
      if (read.contains(node.name) || own.bookkeeping || own.placeholders.empty()) continue;
      // Control flow leaves Exits, and copies of Switches, that nothing reads.
      if (node.is({"Exit", "Placeholder"}) || nodes_.source(node.name, {"Switch"}) != nullptr) {
        continue;
      }
      const bool one_result = node.op.starts_with("FusedBatchNorm") || node.is({"Merge"});
      for (size_t i = 0; i < (one_result ? 1 : node.output_count); ++i) {
        outputs.push_back(tensor_name(node.name, i));
      }
    }
    return outputs;
  }

  // Returns the placeholders that are combined with weights. The others are labels.
  std::set<const NodeDef*> network_inputs() {
    std::set<const NodeDef*> inputs;
    for (const NodeDef& node : nodes_) {
      const auto is_weight = [&](const std::string& input) { return of(input).is_weight(); };
      if (of(node.name).bookkeeping || std::ranges::none_of(node.inputs, is_weight)) continue;
      // Adding weight decay to a loss does not make the labels an input of the network.
      const bool is_layer = contains(node.op, "Conv") || contains(node.op, "MatMul") ||
                            contains(node.op, "BatchNorm");
      for (const std::string& input : node.inputs) {
        const Ancestry& data = of(input);
        if (!is_layer && data.variables) continue;
        nodes_.spend(data.placeholders.size());
        inputs.insert(data.placeholders.begin(), data.placeholders.end());
      }
    }
    return inputs;
  }

  // Steps back over what a loss or a metric does to a network's result before it uses the labels.
  const NodeDef* before_loss(const NodeDef* node) const {
    for (size_t step = 0; step < nodes_.size() && !node->inputs.empty(); ++step) {
      if (!node->is({"ArgMax", "Cast", "ExpandDims", "Log", "Reshape", "Squeeze"})) break;
      node = nodes_.find(node->inputs[0]);
    }
    return node;
  }

  // Returns the nodes of the network that no other node of it reads. It leaves out those that only
  // bookkeeping reads, such as the statistics of a batch.
  std::vector<const NodeDef*> network_ends() {
    const std::set<const NodeDef*> inputs = network_inputs();
    const auto in_network = [&](const NodeDef& node) {
      const Ancestry& own = of(node.name);
      return !own.bookkeeping && own.variables && !own.placeholders.empty() &&
             std::ranges::includes(inputs, own.placeholders);
    };
    enum class Reader { kNone, kBookkeeping, kLoss, kNetwork };
    std::map<std::string, Reader> readers;
    for (const NodeDef& node : nodes_) {
      Reader kind = in_network(node) ? Reader::kNetwork : Reader::kLoss;
      if (of(node.name).bookkeeping) kind = Reader::kBookkeeping;
      for (const std::string& input : node.inputs) {
        Reader& known = readers[node_of(input)];
        known = std::max(known, kind);
      }
    }
    std::vector<const NodeDef*> ends;
    for (const NodeDef& node : nodes_) {
      const Reader reader = readers[node.name];
      const bool loose = reader == Reader::kNone && !node.is({"Exit"});
      if (in_network(node) && (loose || reader == Reader::kLoss)) ends.push_back(&node);
    }
    return ends;
  }

  Strings network_head() {
    std::set<const NodeDef*> ends;
    Strings before_ends;
    for (const NodeDef* node : network_ends()) {
      const NodeDef* end = before_loss(node);
      ends.insert(end);
      before_ends.insert(before_ends.end(), end->inputs.begin(), end->inputs.end());
    }
    for (const NodeDef* node : nodes_.needed(before_ends, {}, false)) ends.erase(node);
    Strings heads;
    for (const NodeDef& node : nodes_) {
      if (ends.contains(&node)) heads.push_back(node.name);
    }
    if (heads.size() > 1) {
      fail(
          "this is a training graph, and its network ends in several places; choose among them "
          "with `outputs={}`",
          join(heads, ","));
    }
    return heads;
  }

  Nodes& nodes_;
  bool training_;
  std::unordered_map<const NodeDef*, Ancestry> ancestry_;
};

// Whether a tensor is one number that does not come from the network, like a dropout's rate.
bool is_setting(const Nodes& nodes, const std::string& tensor, int depth = 3) {
  if (const NodeDef* node = nodes.source(tensor, {"Const"})) {
    return node->dtype() && node->value && node->value().size() == 1;
  }
  if (const NodeDef* node = nodes.source(tensor, {"Placeholder", "PlaceholderWithDefault"})) {
    return !node->recorded_dims || node->recorded_dims->size() <= 1;
  }
  const NodeDef* node = nodes.source(tensor, {"Cast", "RealDiv", "Sub", "Switch"});
  return node != nullptr && depth > 0 &&
         std::ranges::all_of(node->inputs, [&](const std::string& input) {
           return is_setting(nodes, input, depth - 1);
         });
}

// Whether a tensor comes from uniform noise by a few of the steps that make a mask of it.
bool is_noise(const Nodes& nodes, const std::string& tensor, int depth = 4) {
  if (nodes.source(tensor, {"RandomUniform", "StatelessRandomUniformV2"}) != nullptr) return true;
  const NodeDef* node = nodes.source(tensor, {"Add", "AddV2", "Mul"});
  return node != nullptr && depth > 0 && node->inputs.size() == 2 &&
         (is_noise(nodes, node->inputs[0], depth - 1) ||
          is_noise(nodes, node->inputs[1], depth - 1));
}

bool is_mask(const Nodes& nodes, std::string tensor) {
  const NodeDef* cast = nodes.source(tensor, {"Cast"});
  if (cast != nullptr && !cast->inputs.empty()) tensor = cast->inputs[0];
  const NodeDef* node = nodes.source(tensor, {"Floor", "GreaterEqual"});
  return node != nullptr && !node->inputs.empty() && is_noise(nodes, node->inputs[0]);
}

// One value, with a name such as "is_training", "isTrain" or "phase_train", but not "constraint".
bool is_training_flag(const NodeDef& node) {
  const Ints shape = node.peek<Ints>("shape");
  if (std::ranges::count(shape, 1) != std::ssize(shape)) return false;
  const std::string name = lower_case(node.name);
  for (size_t at = name.find("train"); at != std::string::npos; at = name.find("train", at + 1)) {
    const bool starts_word = at == 0 ||
                             std::isalpha(static_cast<unsigned char>(name[at - 1])) == 0 ||
                             node.name[at] == 'T';
    if (starts_word || (at >= 2 && name.compare(at - 2, 2, "is") == 0)) return true;
  }
  return contains(name, "learning_phase");
}

}  // namespace

Strings find_outputs(Nodes& nodes) { return OutputFinder(nodes).find(); }

void clear_training_flags(Nodes& nodes, const Strings& inputs, const Observer& observer) {
  for (NodeDef& node : nodes) {
    if (!node.op.starts_with("Placeholder") || node.dtype() != DType::kBool) continue;
    if (!is_training_flag(node) || std::ranges::count(inputs, node.name) > 0) continue;
    const NodeDef* preset = node.inputs.empty() ? nullptr : nodes.source(node.inputs[0], {"Const"});
    if (preset == nullptr || !preset->value || to_ints(preset->value()) != Ints{0}) {
      warn(observer, fmt::format("'{}' is taken to be false, for inference", node.name));
    }
    node.become_constant(Tensor::scalar(false));
  }
}

void remove_dropout(Nodes& nodes) {
  for (NodeDef& node : nodes) {
    // It is either scaled * mask, or select(mask, scaled, 0).
    const bool selects = node.is({"SelectV2"}) && node.inputs.size() == 3;
    if (!selects && !(node.is({"Mul"}) && node.inputs.size() == 2)) continue;
    if (!is_mask(nodes, node.inputs[selects ? 0 : 1])) continue;
    const NodeDef* scaled = nodes.source(node.inputs[selects ? 1 : 0], {"Div", "Mul", "RealDiv"});
    if (scaled != nullptr && scaled->inputs.size() == 2 && is_setting(nodes, scaled->inputs[1])) {
      node.become_identity(scaled->inputs[0]);
    }
  }
}

void resolve_switches(Nodes& nodes, const Strings& outputs, const Strings& cut,
                      const Predicate& predicate) {
  // As in TensorFlow, the output that a Switch does not take is dead, and so is all that follows
  // from it up to a Merge.
  std::set<std::string> dead_nodes;
  std::set<std::string> dead_outputs;
  const auto never_runs = [&](const std::string& node) { return dead_nodes.contains(node); };
  const auto is_dead = [&](const std::string& tensor) {
    return dead_outputs.contains(tensor) || never_runs(node_of(tensor));
  };
  std::map<std::string, std::optional<bool>> predicates;
  for (NodeDef* node : nodes.needed(outputs, cut, true)) {
    if (node->is({"Merge"})) {
      Strings live = node->inputs;
      std::erase_if(live, is_dead);
      if (live.empty()) dead_nodes.insert(node->name);
      if (live.size() == 1) node->become_identity(live[0]);
    } else if (std::ranges::any_of(node->inputs, is_dead) ||
               std::ranges::any_of(node->controls, never_runs)) {
      dead_nodes.insert(node->name);
    } else if (node->is({"Switch", "RefSwitch"}) && node->inputs.size() == 2) {
      const auto [entry, is_new] = predicates.try_emplace(nodes.origin(node->inputs[1]));
      if (is_new) entry->second = predicate(entry->first);
      const std::optional<bool> taken = entry->second;
      if (!taken) continue;
      dead_outputs.insert(tensor_name(node->name, *taken ? 0 : 1));
      node->become_fork();
    }
  }
  for (const std::string& output : outputs) {
    if (is_dead(output)) fail("output '{}' lies in a branch that inference never takes", output);
  }
}

void expect_stateless(Nodes& nodes, const Strings& outputs, const Strings& controls,
                      const Strings& cut) {
  const std::vector<NodeDef*> read = nodes.needed(outputs, cut, false);
  const std::set<const NodeDef*> is_read(read.begin(), read.end());
  Strings roots = outputs;
  roots.insert(roots.end(), controls.begin(), controls.end());
  for (const NodeDef* node : nodes.needed(roots, cut, true)) {
    const bool writes = node->op.starts_with("Assign") || node->op.starts_with("ResourceScatter") ||
                        node->is({"ResourceStridedSliceAssign"});
    if (!writes || node->inputs.empty()) continue;
    const std::string variable = nodes.origin(node->inputs[0]);
    if (!is_read.contains(nodes.find(variable))) continue;
    unsupported(
        "node '{}' ({}) changes the variable '{}' as the model runs; export the model with its "
        "state as inputs and outputs",
        node->name, node->op, variable);
  }
}

}  // namespace octavo::tensorflow

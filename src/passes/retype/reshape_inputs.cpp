#include "passes/retype/reshape_inputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ir/fold_budget.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"
#include "passes/match.h"
#include "passes/views.h"

namespace octavo {
namespace {

// Copies a graph onto new inputs. Comparing a value's old and new dimensions shows where the batch
// has gone, and so which constants repeat it.
class Resizer {
 public:
  Resizer(const Graph& source, Graph& target)
      : source_(source),
        builder_(target),
        copies_(source.value_count()),
        leads_(source.value_count(), 1) {}

  void add_input(const Port& port, const Dims* dims) {
    TensorType type = source_.type(port.value);
    if (dims != nullptr) {
      if (type.has_rank() && type.rank() != std::ssize(*dims)) {
        fail("input '{}' is {}, so it cannot take shape {}; give {} dimensions", port.name,
             to_string(type), to_string(*dims), type.rank());
      }
      if (!dims->empty() && type.dim(0).known() && type.dim(0) != dims->front())
        batch_ = type.dim(0).value();
      type.dims = *dims;
    }
    copies_[port.value.index] = builder_.graph().add_input(port.name, type, port.layout);
  }

  void add_node(const Node& node) {
    builder_.set_node_name(node.name);
    ValueIds inputs;
    for (const ValueId id : node.inputs) inputs.push_back(copy_of(id));
    for (const ValueId id : node.outputs) {
      if (node.input(0)) leads_[id.index] = leads_[node.input(0).index];
    }
    const Op op = batch_ > 0 && node.op.is<ops::Reshape>() ? relax_reshape(node, inputs) : node.op;
    if (batch_ > 0 && node.op.is<ops::Resize>()) relax_resize(node, inputs);
    if (batch_ > 0 && node.op.is<ops::Concat>()) stretch_constants(node, inputs);
    const Node& copy = builder_.graph().add_node(op, inputs, node.outputs.size(), node.name);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      copies_[node.outputs[i].index] = copy.outputs[i];
      builder_.graph().set_name(copy.outputs[i], source_.value(node.outputs[i]).name);
    }
  }

  void add_output(Port port) {
    Graph& target = builder_.graph();
    check_batched(port);
    const std::optional<Dims>& before = source_.type(port.value).dims;
    port.value = copy_of(port.value);
    // What the source declared holds only for its own inputs.
    if (before != target.type(port.value).dims) port.declared.reset();
    target.add_output(port.name, port.value);
    target.set_output(target.outputs().size() - 1, port);
  }

 private:
  ValueId copy_of(ValueId id) {
    if (!id) return id;
    if (const Value& value = source_.value(id); !copies_[id.index]) {
      copies_[id.index] = builder_.graph().add_constant(value.constant, value.name);
    }
    return copies_[id.index];
  }

  // The first axis of a value that was a multiple of the old batch and has changed.
  std::optional<int64_t> batch_axis(ValueId original) {
    const TensorType& before = source_.type(original);
    for (int64_t axis = 0; before.has_rank() && axis < before.rank(); ++axis) {
      const Dim dim = before.dim(axis);
      if (dim.known() && dim.value() % batch_ == 0 &&
          dim != builder_.type(copy_of(original)).dim(axis))
        return axis;
    }
    return std::nullopt;
  }

  ValueId extent_of(ValueId x, int64_t axis) {
    return builder_.add(ops::ShapeOf{axis, axis + 1}, {x});
  }

  ValueId with_entry(const Ints& list, int64_t index, ValueId entry) {
    return builder_.add(ops::Concat{}, {builder_.ints({list.begin(), list.begin() + index}), entry,
                                        builder_.ints({list.begin() + index + 1, list.end()})});
  }

  // The position of the batch in a shape. If its axis also merges earlier axes, `lead` is the
  // product of their sizes.
  struct BatchPlace {
    int64_t axis = 0;
    int64_t lead = 1;
  };

  // Where a Reshape to `shape` puts the batch, which has `outer` elements before it. A batch of 1
  // could join either neighbour; it joins the one after it, unless that is the last, the features.
  std::optional<BatchPlace> place_batch(int64_t outer, const Shape& shape) const {
    const int64_t last = std::ssize(shape) - 1;
    for (int64_t axis = 0; axis <= last; ++axis) {
      const int64_t before = element_count(shape, 0, axis);
      const int64_t through = before * shape[axis];
      if (before == 0 || outer % before != 0 || through % (outer * batch_) != 0) continue;
      const bool ends_here = through == outer && before != outer;
      if (ends_here && (axis + 1 < last || (axis < last && shape[last] == 1))) continue;
      return BatchPlace{axis, outer / before};
    }
    return std::nullopt;
  }

  // With a batch of 1, a Transpose that moves the batch may have been simplified to a Reshape.
  std::optional<Ints> moves_only_the_batch(const Node& reshape, int64_t axis) const {
    const Dims& before = *source_.type(reshape.input(0)).dims;
    const Dims& after = *source_.type(reshape.output()).dims;
    Ints perm = passes::long_axes(before);
    if (before[axis] != 1 || before.size() < 3 || after.size() != before.size() ||
        perm.size() + 1 != before.size() ||
        permuted(before, perm) != permuted(after, passes::long_axes(after))) {
      return std::nullopt;
    }
    perm.insert(perm.begin() + (std::ranges::find(after, Dim(1)) - after.begin()), axis);
    return perm;
  }

  // Returns the operator to use: PyTorch sets allowzero even where no entry is 0.
  Op relax_reshape(const Node& node, ValueIds& inputs) {
    std::optional<Ints> target = passes::constant_ints(source_, node.input(1));
    const std::optional<int64_t> axis = batch_axis(node.input(0));
    if (!target || target->empty() || !axis ||
        (node.op.as<ops::Reshape>()->allowzero && std::ranges::count(*target, 0) > 0)) {
      return node.op;
    }
    if (const std::optional<Ints> perm = moves_only_the_batch(node, *axis)) {
      inputs.pop_back();
      return ops::Transpose{*perm};
    }
    const TensorType& before = source_.type(node.input(0));
    const TensorType& after = source_.type(node.output());
    const int64_t lead = leads_[node.input(0).index];
    std::optional<BatchPlace> place;
    if (*axis == 0 && lead == 1 && before.dim(0) == target->front()) {
      target->front() = 0;
    } else if (before.is_static() && after.is_static() && element_count(before.shape()) > 0) {
      place = place_batch(element_count(before.shape(), 0, *axis) * lead, after.shape());
    }
    if (place && (*target)[place->axis] > 0) {
      const auto free = std::ranges::find(*target, -1);
      if (free != target->end()) *free = after.dim(free - target->begin()).value();
      (*target)[place->axis] = -1;
    }
    leads_[node.output().index] = place ? place->lead : 1;
    relaxed_ = relaxed_ || target != passes::constant_ints(source_, node.input(1));
    inputs[1] = builder_.ints(*target);
    return ops::Reshape{};
  }

  // Throws if a wrong guess in relax_reshape() has moved the batch into another axis of an output.
  void check_batched(const Port& output) {
    const TensorType& before = source_.type(output.value);
    if (!relaxed_ || !before.has_rank() || before.rank() == 0 || before.dim(0) != batch_ ||
        source_.producer(output.value) == nullptr) {
      return;
    }
    const std::optional<int64_t> axis = batch_axis(output.value);
    if (axis && before.dim(*axis) == batch_) return;
    fail(
        "output '{}' does not follow the batch, because a batch of {} is built into the model; "
        "export it with the batch that you need, or with a symbolic one",
        output.name, batch_);
  }

  void relax_resize(const Node& node, ValueIds& inputs) {
    const std::optional<Ints> sizes = passes::constant_ints(source_, node.input(3));
    const Ints& axes = node.op.as<ops::Resize>()->axes;
    const int64_t index = axes.empty() ? 0 : std::ranges::find(axes, 0) - axes.begin();
    if (!sizes || index >= std::ssize(*sizes) || batch_axis(node.input(0)) != 0 ||
        source_.type(node.input(0)).dim(0) != (*sizes)[index]) {
      return;
    }
    inputs[3] = with_entry(*sizes, index, extent_of(inputs[0], 0));
  }

  // Expands constants that an exporter has written for a batch of 1, such as a vision transformer's
  // class token.
  void stretch_constants(const Node& node, ValueIds& inputs) {
    const auto batched =
        std::ranges::find_if(node.inputs, [&](ValueId id) { return batch_axis(id) == 0; });
    if (batched == node.inputs.end()) return;
    const int64_t rank = source_.type(*batched).rank();
    if (normalize_axis(node.op.as<ops::Concat>()->axis, rank) == 0) return;
    for (ValueId& input : inputs) {
      const Tensor* constant = builder_.graph().constant(input);
      if (constant == nullptr || constant->shape()[0] != 1) continue;
      input = builder_.add(ops::Expand{},
                           {input, with_entry(Ints(rank, 1), 0, extent_of(copy_of(*batched), 0))});
    }
  }

  const Graph& source_;
  Builder builder_;
  ValueIds copies_;
  Ints leads_;  // By source value: see BatchPlace.
  bool relaxed_ = false;
  int64_t batch_ = 0;  // The old one, if it was a number and has changed.
};

Graph resized(const Graph& graph, const std::map<std::string, Dims>& dims_by_input) {
  Graph target;
  target.metadata = graph.metadata;
  const FoldScope folding(graph);
  Resizer resizer(graph, target);
  for (const Port& input : graph.inputs()) {
    const auto found = dims_by_input.find(input.name);
    resizer.add_input(input, found != dims_by_input.end() ? &found->second : nullptr);
  }
  at_place("the model does not work with these input shapes", [&] {
    for (const Node& node : graph.nodes()) resizer.add_node(node);
  });
  for (const Port& output : graph.outputs()) resizer.add_output(output);
  target.remove_unused();
  return target;
}

}  // namespace

void reshape_inputs(Graph& graph, const std::map<std::string, Dims>& dims_by_input) {
  Strings names;
  for (const Port& input : graph.inputs()) names.push_back(input.name);
  for (const auto& [name, dims] : dims_by_input) {
    if (std::ranges::find(names, name) != names.end()) continue;
    fail("the model has no input '{}'; its inputs are {}", name, join(names, ", "));
  }
  // Shape inference finds few mismatches among symbols, so a fixed batch is first tried with
  // another number.
  std::map<std::string, Dims> trial = dims_by_input;
  for (const Port& input : graph.inputs()) {
    const auto found = trial.find(input.name);
    const Dims before = graph.type(input.value).dims.value_or(Dims());
    if (found == trial.end() || found->second.empty() || before.empty()) continue;
    if (before[0].known() && !found->second[0].known()) found->second[0] = before[0] * 7;
  }
  if (trial != dims_by_input) resized(graph, trial);
  graph = resized(graph, dims_by_input);
}

void set_batch(Graph& graph, Dim batch) {
  if (batch.unknown()) batch = Dim::fresh();
  std::map<std::string, Dims> dims_by_input;
  for (const Port& input : graph.inputs()) {
    const std::optional<Dims>& dims = graph.type(input.value).dims;
    if (!dims || dims->empty()) continue;
    dims_by_input[input.name] = *dims;
    dims_by_input[input.name][0] = batch;
  }
  reshape_inputs(graph, dims_by_input);
}

}  // namespace octavo

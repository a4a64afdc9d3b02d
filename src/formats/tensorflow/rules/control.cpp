// Conditionals, loops, and the tensor lists that loops read and fill.
//
// A list is a tensor whose first axis counts the elements. Until the first element is set, the
// other axes may be missing or of size 1; they are broadcast when the real shape turns up.
#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/source_graph.h"
#include "formats/tensorflow/rules/rules.h"
#include "ir/extract.h"
#include "ops/control_flow.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/shape.h"

namespace octavo::tensorflow {
namespace {

Graph import_for(const Call& c, const std::string& name, const Graph& graph,
                 const ValueIds& arguments) {
  std::vector<ValueInfo> known;
  for (const ValueId id : arguments) known.push_back(graph.value(id));
  return c.import_function(name, known);
}

// Adds the nodes of a function to the graph of `b`.
ValueIds call(const Call& c, Builder& b, const std::string& name, const ValueIds& arguments) {
  ValueIds results = inline_graph(import_for(c, name, b.graph(), arguments), arguments, b);
  b.set_node_name(c.node.name);
  return results;
}

ValueId as_condition(Builder& b, ValueId x) {
  if (b.type(x).has_rank() && b.type(x).rank() > 0) {
    unsupported("a condition of {} is not supported; make it a scalar", to_string(b.type(x)));
  }
  return arrays::cast_to(b, x, DType::kBool);
}

Results conditional(Call& c) {
  c.attributes.ignore({"Tcond", "Tin", "Tout", "output_shapes"});
  const auto yes = c.attributes.get<std::string>("then_branch");
  const auto no = c.attributes.get<std::string>("else_branch");
  ValueIds inputs = c.inputs;
  const ValueId condition = as_condition(c.b, c.input(0));
  inputs[0] = condition;
  const ValueIds arguments(inputs.begin() + 1, inputs.end());
  if (const Tensor* known = c.b.graph().constant(condition)) {
    return call(c, c.b, scalar_of(*known) != 0 ? yes : no, arguments);
  }
  const auto branch = [&](const std::string& name) {
    return std::make_shared<const Graph>(import_for(c, name, c.b.graph(), arguments));
  };
  return c.b.add(ops::If{branch(yes), branch(no)}, inputs, c.node.output_count);
}

// Gives a list that is still [count] the rank of its elements, and broadcasts it to their `shape`.
ValueId shape_list(Builder& b, ValueId list, ValueId shape, int64_t rank) {
  limits::kAxes.check(std::max<int64_t>(rank, 0), "an element of the list");
  if (b.type(list).rank() == 1 && rank > 0) {
    list = b.add(ops::Unsqueeze{}, {list, b.ints(arrays::axis_range(1, rank + 1))});
  }
  return arrays::fill(b, shape, list);
}

// A While passes all its values through its body. A Loop carries those that change, and captures
// the others; constants among those go into the body, where weights need to be.
class LoopConverter {
 public:
  explicit LoopConverter(Call& call)
      : c_(call),
        condition_(call.attributes.get<std::string>("cond")),
        body_(call.attributes.get<std::string>("body")),
        values_(call.inputs) {
    const auto found = call.functions.find(body_);
    if (found == call.functions.end() || found->second.outputs.size() != values_.size() ||
        found->second.argument_count != values_.size()) {
      fail("its body '{}' is missing, or does not map {} values", body_, values_.size());
    }
    const Function& function = found->second;
    auto argument = function.nodes.begin();
    for (size_t i = 0; i < values_.size(); ++i, ++argument) {
      types_.push_back(call.type(i));
      if (function.nodes.origin(function.outputs[i]) != argument->name) {
        carried_.push_back(i);
      } else if (call.b.graph().constant(values_[i]) == nullptr) {
        captured_.push_back(i);
      }
    }
  }

  ValueIds convert() {
    if (carried_.empty()) return values_;
    Graph body = make_body();
    if (shape_lists(body)) body = make_body();
    while (widen_types(body)) body = make_body();
    ValueIds inputs = {ValueId(), condition_of(c_.b, values_)};
    for (const size_t i : carried_) inputs.push_back(values_[i]);
    for (const size_t i : captured_) inputs.push_back(values_[i]);
    const ops::Loop loop{std::make_shared<const Graph>(std::move(body)), std::ssize(captured_)};
    const ValueIds results = c_.b.add(loop, inputs, carried_.size());
    for (size_t k = 0; k < carried_.size(); ++k) values_[carried_[k]] = results[k];
    return values_;
  }

 private:
  ValueId condition_of(Builder& b, const ValueIds& values) const {
    return as_condition(b, call(c_, b, condition_, values)[0]);
  }

  Graph make_body() const {
    Graph body;
    Builder b(body);
    body.add_input("trip", {DType::kInt64, Dims()});
    body.add_input("condition", {DType::kBool, Dims()});
    ValueIds arguments(values_.size());
    for (const auto* group : {&carried_, &captured_}) {
      for (const size_t i : *group)
        arguments[i] = body.add_input(fmt::format("in{}", i), types_[i]);
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!arguments[i]) arguments[i] = b.constant(*c_.b.graph().constant(values_[i]));
    }
    const ValueIds results = call(c_, b, body_, arguments);
    body.add_output("again", condition_of(b, results));
    for (const size_t i : carried_) body.add_output(fmt::format("out{}", i), results[i]);
    body.remove_unused();
    return body;
  }

  static const TensorType& result_type(const Graph& body, size_t carried_index) {
    return body.type(body.outputs()[1 + carried_index].value);
  }

  // Gives each list, before the loop, the shape of its elements as far as one iteration shows it.
  bool shape_lists(const Graph& body) {
    const Ints codes = c_.node.peek<Ints>("T");
    bool changed = false;
    for (size_t k = 0; k < carried_.size(); ++k) {
      const size_t i = carried_[k];
      const TensorType& type = result_type(body, k);
      if (i >= codes.size() || codes[i] != kVariantType || !type.dims || type.rank() < 2) continue;
      Ints shape;
      for (const Dim dim : *type.dims) shape.push_back(dim.known() ? dim.value() : 1);
      values_[i] = shape_list(c_.b, values_[i], c_.b.ints(shape), type.rank() - 1);
      types_[i] = c_.b.type(values_[i]);
      changed = true;
    }
    return changed;
  }

  // The body must accept the types that it returns. Returns whether any type had to be widened.
  bool widen_types(const Graph& body) {
    bool changed = false;
    for (size_t k = 0; k < carried_.size(); ++k) {
      changed |= widen_type(types_[carried_[k]], result_type(body, k));
    }
    return changed;
  }

  Call& c_;
  std::string condition_;
  std::string body_;
  ValueIds values_;
  std::vector<TensorType> types_;  // As the body takes them.
  std::vector<size_t> carried_;    // Indices into the two above.
  std::vector<size_t> captured_;
};

Results loop(Call& c) {
  c.attributes.ignore({"output_shapes", "parallel_iterations"});
  return LoopConverter(c).convert();
}

void ignore_list_types(Call& c) {
  c.attributes.ignore({"element_dtype", "num_elements", "shape_type"});
}

Results list_as_tensor(Call& c) {
  ignore_list_types(c);
  return c.input(0);
}

// A list of zeros. Its elements' `shape`, if there is one, has -1 for what is not known.
ValueId make_list(Builder& b, ValueId count, DType dtype, ValueId shape) {
  const ValueId list = arrays::fill(b, count, b.scalar(0, dtype));
  if (!b.type(shape).is_static() || b.type(shape).rank() != 1) return list;
  const ValueId known_shape = b.add(ops::Max{}, {arrays::index_list(b, shape), b.ints({1})});
  return shape_list(b, list, known_shape, b.type(shape).shape()[0]);
}

ValueId set_item(Builder& b, ValueId list, ValueId index, ValueId item) {
  list = shape_list(b, list, arrays::shape_of(b, item), b.type(item).rank());
  return b.add(ops::ScatterND{}, {list, arrays::index_list(b, index), item});
}

ValueId length_of(Builder& b, ValueId list) {
  return arrays::gather(b, arrays::shape_of(b, list, DType::kInt32), b.scalar(0, DType::kInt64), 0);
}

void expect_fixed_length(Call& c, std::string_view attribute) {
  if (!c.attributes.get<bool>(attribute, false)) return;
  unsupported("lists that grow are not supported; give the TensorArray a fixed size");
}

Results list_reserve(Call& c) {
  ignore_list_types(c);
  return make_list(c.b, c.input(1), c.attributes.get<DType>("element_dtype"), c.input(0));
}

Results list_get(Call& c) {
  ignore_list_types(c);
  return arrays::gather(c.b, c.input(0), c.input(1), 0);
}

Results list_set(Call& c) {
  ignore_list_types(c);
  expect_fixed_length(c, "resize_if_index_out_of_bounds");
  return set_item(c.b, c.input(0), c.input(1), c.input(2));
}

// TensorFlow 1's arrays have a handle, and a "flow" that each change passes on to the next reader.
// Here the flow is the list itself, and the handle means nothing.
Results array_create(Call& c) {
  c.attributes.ignore({"clear_after_read", "identical_element_shapes", "tensor_array_name"});
  expect_fixed_length(c, "dynamic_size");
  const ValueId shape = c.b.ints(c.attributes.get<Ints>("element_shape", {}));
  return ValueIds{c.b.scalar(0),
                  make_list(c.b, c.input(0), c.attributes.get<DType>("dtype"), shape)};
}

Results array_read(Call& c) {
  c.attributes.ignore({"dtype", "element_shape"});
  return arrays::gather(c.b, c.input(2), c.input(1), 0);
}

Results array_scatter(Call& c) {
  const ValueId items = c.input(2);
  const ValueId shape = c.b.add(ops::ShapeOf{.start = 1}, {items});
  const ValueId list = shape_list(c.b, c.input(3), shape, c.type(2).rank() - 1);
  const ValueId indices = arrays::index_list(c.b, c.input(1));
  return c.b.add(ops::ScatterND{},
                 {list, c.b.add(ops::Unsqueeze{}, {indices, c.b.ints({1})}), items});
}

Results unresolved(Call& /*c*/) {
  unsupported("it is not part of a whole conditional; move the cut out of the branch");
}

}  // namespace

Rules control_rules() {
  return {{"If", conditional},
          {"Merge", unresolved},
          {"StatelessIf", conditional},
          {"StatelessWhile", loop},
          {"Switch", unresolved},
          {"TensorArrayGatherV3", array_read},
          {"TensorArrayReadV3", array_read},
          {"TensorArrayScatterV3", array_scatter},
          {"TensorArraySizeV3", [](Call& c) -> Results { return length_of(c.b, c.input(1)); }},
          {"TensorArrayV3", array_create},
          {"TensorArrayWriteV3",
           [](Call& c) -> Results { return set_item(c.b, c.input(3), c.input(1), c.input(2)); }},
          {"TensorListFromTensor", list_as_tensor},
          {"TensorListGather", list_get},
          {"TensorListGetItem", list_get},
          {"TensorListLength", [](Call& c) -> Results { return length_of(c.b, c.input(0)); }},
          {"TensorListReserve", list_reserve},
          {"TensorListSetItem", list_set},
          {"TensorListStack", list_as_tensor},
          {"While", loop}};
}

}  // namespace octavo::tensorflow

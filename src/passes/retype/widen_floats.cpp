#include "passes/retype/widen_floats.h"

#include <algorithm>

#include "base/dtype.h"
#include "ir/builder.h"
#include "ops/elementwise/unary.h"

namespace octavo {
namespace {

bool is_narrow(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }
DType widened(DType dtype) { return is_narrow(dtype) ? DType::kFloat32 : dtype; }

bool has_narrow_floats(const Graph& graph) {
  const auto narrow = [&](ValueId id) { return id && is_narrow(graph.type(id).dtype); };
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return std::ranges::any_of(node.inputs, narrow) || std::ranges::any_of(node.outputs, narrow) ||
           std::ranges::any_of(node.op.subgraphs(),
                               [](const Subgraph& body) { return has_narrow_floats(*body); });
  });
}

Graph widened(const Graph& source, bool keep_port_types);

Op widened(const Op& original) {
  Op op = original.clone();
  for (const Field& field : op.fields()) {
    if (DType* const* dtype = std::get_if<DType*>(&field.pointer)) {
      **dtype = widened(**dtype);
    } else if (auto* const* maybe = std::get_if<std::optional<DType>*>(&field.pointer)) {
      if (**maybe) **maybe = widened(***maybe);
    } else if (Tensor* const* tensor = std::get_if<Tensor*>(&field.pointer)) {
      **tensor = cast(**tensor, widened((*tensor)->dtype()));
    } else if (Subgraph* const* body = std::get_if<Subgraph*>(&field.pointer)) {
      **body = std::make_shared<const Graph>(widened(***body, false));
    }
  }
  return op;
}

Graph widened(const Graph& source, bool keep_port_types) {
  Graph target;
  target.metadata = source.metadata;
  Builder builder(target);
  ValueIds copies(source.value_count());
  const auto converted = [&](ValueId id, DType dtype) {
    return target.type(id).dtype == dtype ? id : builder.add(ops::Cast{dtype}, {id});
  };
  const auto copy_of = [&](ValueId id) {
    if (!id) return id;
    if (const Value& value = source.value(id); !copies[id.index]) {
      copies[id.index] =
          target.add_constant(cast(value.constant, widened(value.type.dtype)), value.name);
    }
    return copies[id.index];
  };

  for (const Port& port : source.inputs()) {
    TensorType type = source.type(port.value);
    if (!keep_port_types) type.dtype = widened(type.dtype);
    copies[port.value.index] =
        converted(target.add_input(port.name, type, port.layout), widened(type.dtype));
  }
  for (const Node& node : source.nodes()) {
    ValueIds inputs;
    for (const ValueId id : node.inputs) inputs.push_back(copy_of(id));
    if (node.op.is<ops::BitCast>()) {  // The bits are those of the types as they were.
      const ValueId bits =
          builder.add(node.op, {converted(inputs[0], source.type(node.input(0)).dtype)});
      copies[node.output().index] = converted(bits, widened(target.type(bits).dtype));
      continue;
    }
    const Op op = widened(node.op);
    const auto* cast_op = op.as<ops::Cast>();
    if (cast_op != nullptr && cast_op->to == target.type(inputs[0]).dtype) {
      copies[node.output().index] = inputs[0];
      continue;
    }
    const Node& copy = target.add_node(op, inputs, node.outputs.size(), node.name);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      copies[node.outputs[i].index] = copy.outputs[i];
      target.set_name(copy.outputs[i], source.value(node.outputs[i]).name);
    }
  }
  for (Port port : source.outputs()) {
    const DType dtype = source.type(port.value).dtype;
    port.value = converted(copy_of(port.value), keep_port_types ? dtype : widened(dtype));
    target.add_output(port.name, port.value);
    target.set_output(target.outputs().size() - 1, port);
  }
  target.remove_unused();
  return target;
}

}  // namespace

void widen_floats(Graph& graph) {
  if (has_narrow_floats(graph)) graph = widened(graph, true);
}

}  // namespace octavo

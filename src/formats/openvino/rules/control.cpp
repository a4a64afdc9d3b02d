// The control-flow layers: If, Loop and TensorIterator.
#include <algorithm>
#include <set>

#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/openvino/converter.h"
#include "ops/control_flow.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::openvino {
namespace {

// Joins a port of the layer to a Parameter or a Result of its body.
struct Link {
  int64_t port;  // Negative for a Loop's counter and its condition.
  int64_t layer;
  std::optional<int64_t> axis;  // The axis along which it is sliced or concatenated.
  bool backwards = false;
};

// Returns the links of one side, "input" or "output", sorted by port.
std::vector<Link> links_of(Body& body, std::string_view side) {
  std::vector<Link> links;
  for (TextFields* fields : body.links.groups(side)) {
    const auto stride = fields->get<int64_t>("stride", 1);
    const auto start = fields->get<int64_t>("start", 0);
    const auto end = fields->get<int64_t>("end", -1);
    const bool whole =
        (stride == 1 && start == 0 && end == -1) || (stride == -1 && start == -1 && end == 0);
    if (!whole || fields->get<int64_t>("part_size", 1) != 1) {
      unsupported("only whole axes can be sliced or joined, one element at a time");
    }
    links.push_back({fields->get<int64_t>("external_port_id"),
                     fields->get<int64_t>("internal_layer_id"), fields->find<int64_t>("axis"),
                     stride < 0});
  }
  std::ranges::stable_sort(links, {}, &Link::port);
  return links;
}

ValueId input_for(const ValueIds& inputs, const Link& link) {
  if (link.port < 0 || link.port >= std::ssize(inputs)) fail("input {} is missing", link.port);
  return inputs[link.port];
}

// Builds the graph of a body.
class BodyBuilder {
 public:
  explicit BodyBuilder(Body& body) : body_(body) {}

  Builder& builder() { return builder_; }

  ValueId add_input(TensorType type) {
    return graph_.add_input(fmt::format("input_{}", graph_.inputs().size()), std::move(type));
  }

  void add_output(ValueId value) {
    graph_.add_output(fmt::format("output_{}", graph_.outputs().size()), value);
  }

  void bind(int64_t parameter, ValueId value) { values_[parameter] = {value}; }

  // A constant moves into the body. Anything else becomes an input, and joins `operands`.
  ValueId capture(const Graph& outer, ValueId value, ValueIds& operands) {
    if (const Tensor* constant = outer.constant(value)) return builder_.constant(*constant);
    operands.push_back(value);
    return add_input(outer.type(value));
  }

  TensorType declared_type(int64_t parameter) {
    const auto found = std::ranges::find(body_.layers, parameter, &LayerText::id);
    if (found == body_.layers.end()) fail("the body has no layer {}", parameter);
    return parameter_type(*found);
  }

  // Converts the body's layers. Every Parameter must have been bound.
  void convert_layers(Converter& converter) {
    std::set<std::pair<size_t, size_t>> read;
    for (const LayerText& layer : body_.layers) {
      for (const Source& source : layer.sources) read.emplace(source.layer, source.output);
    }
    for (size_t i = 0; i < body_.layers.size(); ++i) {
      LayerText& layer = body_.layers[i];
      if (layer.type == "Parameter") continue;
      std::vector<bool> needed;
      for (size_t output = 0; output < layer.outputs.size(); ++output) {
        needed.push_back(read.contains({i, output}));
      }
      builder_.set_node_name(layer.name);
      at_place(fmt::format("layer '{}' ({}) of its body", layer.name, layer.type), [&] {
        ValueIds inputs;
        for (const Source& source : layer.sources) {
          inputs.push_back(value_of(body_.layers[source.layer].id, source.output));
        }
        values_[layer.id] =
            layer.type == "Result" ? inputs : converter.convert(layer, inputs, needed, builder_);
      });
    }
  }

  ValueId value_of(int64_t layer, size_t output = 0) {
    const ValueIds& values = values_[layer];
    if (output >= values.size())
      fail("output {} of layer {} is read before it is computed", output, layer);
    return values[output];
  }

  Subgraph finish() {
    graph_.remove_unused();
    return std::make_shared<Graph>(std::move(graph_));
  }

 private:
  Body& body_;
  Graph graph_;
  Builder builder_{graph_};
  std::map<int64_t, ValueIds> values_;  // By the layers' ids.
};

ValueId one_value(Builder& b, ValueId x, DType dtype) {
  return arrays::reshape(b, arrays::cast_to(b, x, dtype), b.ints({}));
}

ValueIds convert_if(Converter& converter, LayerText& layer, const ValueIds& inputs, Builder& b) {
  ValueIds operands;
  std::vector<Subgraph> branches;
  for (Body& body : layer.bodies) {
    BodyBuilder branch(body);
    operands = {inputs[0]};
    ValueIds inner;
    for (const ValueId input : inputs) inner.push_back(branch.capture(b.graph(), input, operands));
    for (const Link& link : links_of(body, "input"))
      branch.bind(link.layer, input_for(inner, link));
    branch.convert_layers(converter);
    for (const Link& link : links_of(body, "output"))
      branch.add_output(branch.value_of(link.layer));
    branches.push_back(branch.finish());
  }
  return b.add(ops::If{branches[0], branches[1]}, operands, layer.outputs.size());
}

// A TensorIterator becomes a Scan, and a Loop a Loop.
class LoopConverter {
 public:
  LoopConverter(LayerText& layer, const ValueIds& inputs, Builder& b)
      : text_(layer.bodies[0]), inputs_(inputs), b_(b), is_loop_(layer.type == "Loop") {
    for (TextFields* edge : text_.links.groups("edge")) {
      fed_by_[edge->get<int64_t>("to-layer")] = edge->get<int64_t>("from-layer");
    }
  }

  ValueIds convert(Converter& converter) {
    const std::vector<Link> ins = links_of(text_, "input");
    std::vector<Link> outs = links_of(text_, "output");
    if (is_loop_) add_counter(ins);
    add_carried(ins);
    add_sliced(ins);
    const int64_t uncaptured = std::ssize(operands_);
    for (const Link& link : ins) {
      if (link.port < 0 || link.axis || fed_by_.contains(link.layer)) continue;
      body_.bind(link.layer, body_.capture(b_.graph(), input_for(inputs_, link), operands_));
    }
    scan_.captured = std::ssize(operands_) - uncaptured;
    body_.convert_layers(converter);
    if (is_loop_) add_condition(outs);
    std::erase_if(outs, [](const Link& link) { return link.port < 0; });
    return add_node(outs);
  }

 private:
  // A negative number of trips sets no limit.
  void add_counter(const std::vector<Link>& ins) {
    ValueId trips = one_value(b_, input_for(inputs_, {0}), DType::kInt64);
    const Tensor* known = b_.graph().constant(trips);
    const bool endless = known != nullptr && known->values<int64_t>()[0] < 0;
    if (known == nullptr) {
      const ValueId negative = b_.add(ops::Less{}, {trips, b_.scalar(0, DType::kInt64)});
      trips = b_.add(ops::Where{}, {negative, b_.constant(Tensor::scalar(INT64_MAX)), trips});
    }
    operands_ = {endless ? ValueId() : trips, one_value(b_, input_for(inputs_, {1}), DType::kBool)};
    const ValueId trip = body_.add_input({DType::kInt64, Dims()});
    body_.add_input({DType::kBool, Dims()});
    for (const Link& link : ins) {
      if (link.port >= 0) continue;
      const TensorType type = body_.declared_type(link.layer);
      Builder& inner = body_.builder();
      body_.bind(link.layer,
                 arrays::reshape(inner, arrays::cast_to(inner, trip, type.dtype),
                                 inner.ints(Ints(type.has_rank() ? type.rank() : 0, 1))));
    }
  }

  void add_condition(const std::vector<Link>& outs) {
    if (outs.empty() || outs[0].port >= 0) fail("its body has no condition");
    body_.add_output(one_value(body_.builder(), body_.value_of(outs[0].layer), DType::kBool));
  }

  // In a Loop, a dimension that the body leaves dynamic may change between iterations.
  TensorType carried_type(const Link& link) {
    TensorType type = b_.type(input_for(inputs_, link));
    if (!is_loop_) return type;
    const TensorType declared = body_.declared_type(link.layer);
    if (!type.has_rank() || !declared.has_rank()) return {type.dtype, std::nullopt};
    for (int64_t axis = 0; axis < type.rank(); ++axis) {
      if (!declared.dim(axis).known()) (*type.dims)[axis] = Dim();
    }
    return type;
  }

  void add_carried(const std::vector<Link>& ins) {
    for (const Link& link : ins) {
      if (link.port < 0 || !fed_by_.contains(link.layer)) continue;
      operands_.push_back(input_for(inputs_, link));
      body_.bind(link.layer, body_.add_input(carried_type(link)));
      carried_.push_back(fed_by_[link.layer]);
    }
  }

  // IR's slices keep their axis, and those of a Scan lose it.
  void add_sliced(const std::vector<Link>& ins) {
    for (const Link& link : ins) {
      if (!link.axis) continue;
      if (is_loop_) unsupported("a Loop with a sliced input is not supported");
      operands_.push_back(input_for(inputs_, link));
      TensorType type = b_.type(operands_.back());
      const int64_t axis = normalize_axis(*link.axis, type.rank());
      type.dims->erase(type.dims->begin() + axis);
      Builder& inner = body_.builder();
      body_.bind(link.layer,
                 inner.add(ops::Unsqueeze{}, {body_.add_input(type), inner.ints({axis})}));
      ++scan_.num_scan_inputs;
      scan_.scan_input_axes.push_back(axis);
      scan_.scan_input_directions.push_back(link.backwards ? 1 : 0);
    }
  }

  // Builds an output from the values of all iterations, which are stacked along a new first axis.
  ValueId from_stack(ValueId stack, const Link& link) {
    if (!link.axis) return b_.add(ops::Gather{}, {stack, b_.scalar(-1, DType::kInt64)});
    const int64_t rank = b_.type(stack).rank() - 1;
    const int64_t axis = normalize_axis(*link.axis, rank);
    if (link.backwards) stack = arrays::reverse(b_, stack, b_.ints({0}));
    Ints perm = iota(rank);
    std::rotate(perm.begin(), perm.begin() + 1, perm.begin() + axis + 1);
    return b_.add(ops::Transpose{perm}, {arrays::squeeze(b_, stack, {axis + 1})});
  }

  ValueIds add_node(const std::vector<Link>& outs) {
    Ints results = carried_;
    std::vector<size_t> indices;
    for (const Link& link : outs) {
      const auto carried = link.axis ? carried_.end() : std::ranges::find(carried_, link.layer);
      indices.push_back(carried == carried_.end() ? results.size() : carried - carried_.begin());
      if (carried == carried_.end()) results.push_back(link.layer);
    }
    for (const int64_t result : results) body_.add_output(body_.value_of(result));
    scan_.body = body_.finish();
    const ValueIds values = b_.add(is_loop_ ? Op(ops::Loop{scan_.body, scan_.captured}) : Op(scan_),
                                   operands_, results.size());
    ValueIds outputs;
    for (size_t i = 0; i < outs.size(); ++i) {
      const ValueId value = values[indices[i]];
      outputs.push_back(indices[i] < carried_.size() ? value : from_stack(value, outs[i]));
    }
    return outputs;
  }

  Body& text_;
  const ValueIds& inputs_;
  Builder& b_;
  bool is_loop_;
  BodyBuilder body_{text_};
  std::map<int64_t, int64_t> fed_by_;  // For each carried Parameter, its Result.
  Ints carried_;                       // Those Results, in the order of the operands.
  ValueIds operands_;
  ops::Scan scan_;
};

}  // namespace

ValueIds convert_control(Converter& converter, LayerText& layer, const ValueIds& inputs,
                         Builder& builder) {
  const bool is_if = layer.type == "If";
  if (layer.bodies.size() != (is_if ? 2 : 1) || inputs.empty())
    fail("it lacks a body or its inputs");
  if (is_if) return convert_if(converter, layer, inputs, builder);
  return LoopConverter(layer, inputs, builder).convert(converter);
}

}  // namespace octavo::openvino

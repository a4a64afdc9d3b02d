// The graph, which is Octavo's intermediate representation: typed values in static single
// assignment form, and nodes in the order in which they run.
//
// Operators have the meanings of the newest ONNX opset; importers convert other versions and
// layouts. Weights and other stored constants are values without a node: there is no Constant
// operator. An id means the same value in a copy of the graph, and after rewrite() unless that
// replaced or dropped it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/stable_vector.h"
#include "ir/op.h"
#include "ir/op_context.h"
#include "ir/type.h"

namespace octavo {

// The default id is null, which stands for an optional input that is omitted.
struct ValueId {
  int32_t index = -1;

  explicit operator bool() const { return index >= 0; }
  friend auto operator<=>(ValueId, ValueId) = default;
};

using ValueIds = std::vector<ValueId>;

struct Value : ValueInfo {
  std::string name;       // As in the source model. It may be empty, and need not be unique.
  int32_t producer = -1;  // An index into Graph::nodes(), or -1 if no node makes the value.
  int32_t uses = 0;       // How many node inputs and graph outputs read it.
};

struct Node {
  Op op;
  ValueIds inputs;
  ValueIds outputs;
  std::string name;
  Strings fused;  // The names of up to 64 other source nodes that were fused into this one.

  // Returns a null id if the input is omitted.
  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : ValueId(); }
  ValueId output() const { return outputs.front(); }

  // "node 'conv1' (Conv)", to begin a message with.
  std::string place() const;
};

// An input or output of the graph, as its callers know it.
struct Port {
  std::string name;
  ValueId value;
  std::string layout;  // Such as "NHWC", if the source model or the user tells it; else empty.

  // For an output: the shape that the source model declares, kept for names such as "batch".
  std::optional<Dims> declared;
};

class Graph {
 public:
  ValueId add_input(std::string name, TensorType type, std::string layout = {});
  void add_output(std::string name, ValueId value, std::string layout = {});
  ValueId add_constant(Tensor tensor, std::string name = {});

  // Appends a node and infers its outputs. If it throws, naming the node, nothing is added.
  const Node& add_node(Op op, ValueIds inputs, size_t output_count = 1, std::string name = {});

  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  // All ids are below this number. References to values and nodes stay valid when more are added.
  size_t value_count() const { return values_.size(); }
  const Value& value(ValueId id) const;
  const TensorType& type(ValueId id) const { return value(id).type; }

  // constant() is null unless the value is constant; producer() is null if no node makes it.
  const Tensor* constant(ValueId id) const;
  const Node* producer(ValueId id) const;

  // The producer, if it is one of these operators.
  template <class... Ts>
  const Node* produced_by(ValueId id) const {
    const Node* node = producer(id);
    return node != nullptr && node->op.is<Ts...>() ? node : nullptr;
  }

  // For each value, the nodes that read it, in order. A node that reads it twice is there twice.
  std::vector<std::vector<const Node*>> consumers() const;

  void set_name(ValueId id, std::string name) { values_[id.index].name = std::move(name); }

  // Changes a port's name, layout or declared dimensions; its value must stay the same.
  void set_input(size_t index, Port port);
  void set_output(size_t index, Port port);

  // Drops the nodes and frees the constants that no output depends on. Inputs all stay.
  void remove_unused();

  // The source's own entries, and Octavo's under keys that start with "octavo.".
  std::map<std::string, std::string> metadata;

 private:
  friend class Rewriter;

  ValueId add_value(ValueInfo info, std::string name);
  std::vector<ValueInfo> infer_outputs(const Node& node, size_t count) const;

  StableVector<Value> values_;
  std::deque<Node> nodes_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  bool tidy_ = true;  // True if no value can have become unused since remove_unused().
};

}  // namespace octavo

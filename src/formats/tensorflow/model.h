// A TensorFlow model as plain data.
//
// A tensor is named "node" if it is its node's first output, and "node:1" and so on otherwise. That
// holds inside functions too, whatever the file says there.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/common/attributes.h"
#include "ir/type.h"

namespace octavo::tensorflow {

// The code of the type of tensor lists.
constexpr int64_t kVariantType = 21;

// The element type for one of TensorFlow's codes. Quantized types are their integers.
std::optional<DType> dtype_from_code(int64_t code);

std::string tensor_name(std::string_view node, size_t index);
std::string node_of(std::string_view tensor);
size_t index_of(std::string_view tensor);

struct NodeDef {
  std::string name;
  std::string op;
  Strings inputs;
  Strings controls;  // The nodes that have to run first.
  size_t output_count = 1;

  // A shape is Ints, with -1 for unknown, or is absent if its rank is unknown. A function is its
  // name, a list of types is their codes, and a type that Octavo lacks is unreadable. A tensor of
  // text is Strings; any other tensor is `value`.
  Attributes attributes;

  // Makes the tensor of a constant or a variable. Most of a training graph's are never needed.
  std::function<Tensor()> value;

  std::optional<Dims> recorded_dims;  // Of the first output, if the file has them.

  size_t attribute_bytes = 0;  // Roughly, and without the elements of `value`.

  // What a copy of it costs, where an ordinary node counts 1.
  int64_t weight() const;

  // An attribute, without counting it as read.
  template <class T>
  T peek(std::string_view attribute, T fallback = {}) const {
    return Attributes(attributes).get<T>(attribute, std::move(fallback));
  }

  // The type attribute "dtype", unless Octavo lacks that type.
  std::optional<DType> dtype() const;

  bool is(std::initializer_list<std::string_view> ops) const;
  void become_identity(std::string input);
  void become_constant(Tensor tensor);
  void become_fork();  // For a Switch: both outputs are then copies of its data.
};

// What copying a node of weight 1 counts for in Nodes::spend().
constexpr uint64_t kCopySteps = 128;

// Nodes in the order of the file, by name. Pointers to them survive additions.
class Nodes {
 public:
  // Throws if the name is taken.
  NodeDef& add(NodeDef node);

  // The node of a tensor, or null.
  NodeDef* find(std::string_view tensor);
  const NodeDef* find(std::string_view tensor) const;

  // The tensor that `tensor` is a copy of, through Identity and its kin.
  std::string origin(std::string tensor) const;

  // The node of the origin, if it is one of `ops`.
  const NodeDef* source(const std::string& tensor,
                        std::initializer_list<std::string_view> ops) const;

  // The nodes that `tensors` need, each after those it reads (cycles aside), up to the `cut`.
  std::vector<NodeDef*> needed(const Strings& tensors, const Strings& cut, bool with_controls);

  // Counts work that a file could make grow with the square of its size, and throws once there has
  // been too much. Each find() counts as one step.
  void spend(uint64_t steps) const;

  int64_t weight() const;  // Of all nodes.
  size_t size() const { return nodes_.size(); }
  NodeDef& operator[](size_t index) { return nodes_[index]; }
  auto begin() { return nodes_.begin(); }
  auto end() { return nodes_.end(); }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }

 private:
  std::deque<NodeDef> nodes_;
  std::unordered_map<std::string, size_t> indices_;
  mutable uint64_t steps_ = 0;
};

struct Function {
  Nodes nodes;  // The first ones stand for the arguments.
  size_t argument_count = 0;
  Strings outputs;
  Strings controls;  // The nodes that run for their effects alone.
};

using Library = std::map<std::string, Function>;

// The names that callers use, and the tensors they stand for.
struct Signature {
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
  std::map<std::string, TensorType> input_types;  // By name, where Octavo has the type.
};

enum class Container { kGraph, kMetaGraph, kSavedModel };

struct Model {
  Container container = Container::kGraph;
  Nodes nodes;
  Library functions;
  std::map<std::string, Signature> signatures;
};

// The function that a node calls outright, if it does.
std::optional<std::string> callee_of(const NodeDef& node, const Library& functions);

// Puts the nodes of each function that is called outright in place of the call, which becomes an
// IdentityN of the results. It adds the weight of the new nodes to `weight`, which has a limit.
void inline_calls(Nodes& nodes, const Library& functions, int64_t& weight);

}  // namespace octavo::tensorflow

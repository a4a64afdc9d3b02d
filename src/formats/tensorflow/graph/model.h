// A TensorFlow model as plain structs, and the searches and edits that prepare it for conversion.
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
#include <utility>
#include <vector>

#include "formats/common/attributes.h"
#include "ir/type.h"

namespace octavo::tensorflow {

// TensorFlow's code for DT_VARIANT, the type of tensor lists.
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

  // Among the attributes, a shape is Ints, with -1 for unknown, or is absent if its rank is
  // unknown. A function is its name, a list of types is their codes, and a type that Octavo lacks
  // is unreadable. A tensor of text is Strings; any other tensor is `value`.
  Attributes attributes;

  // Makes the tensor of a constant or a variable. Most of a training graph's are never needed.
  std::function<Tensor()> value;

  std::optional<Dims> recorded_dims;  // Of the first output, if the file has them.

  size_t attribute_bytes = 0;  // An estimate, without the elements of `value`.

  // Returns the cost of copying the node, for the limits on work. An ordinary node counts 1.
  int64_t copy_cost() const;

  // Returns an attribute without marking it as read.
  template <class T>
  T peek(std::string_view attribute, T fallback = {}) const {
    return Attributes(attributes).get<T>(attribute, std::move(fallback));
  }

  // The type attribute "dtype", unless Octavo lacks that type.
  std::optional<DType> dtype() const;

  bool is(std::initializer_list<std::string_view> ops) const;  // Whether `op` is one of `ops`.
  void become_identity(std::string input);
  void become_constant(Tensor tensor);
  void become_fork();  // Turns a Switch into a node that copies its data to both outputs.
};

// The search steps (see Nodes::spend()) that one unit of copy_cost() counts as.
constexpr uint64_t kCopySteps = 128;

// The nodes of a graph in the file's order, indexed by name. Pointers to them survive additions.
class Nodes {
 public:
  // Throws if the name is taken.
  NodeDef& add(NodeDef node);

  // These return the node that writes a tensor, or null.
  const NodeDef* find(std::string_view tensor) const;
  NodeDef* find(std::string_view tensor) {
    return const_cast<NodeDef*>(std::as_const(*this).find(tensor));
  }

  // Follows Identity and similar nodes back, and returns the tensor that `tensor` is a copy of.
  std::string origin(std::string tensor) const;

  // Returns the node that writes origin(tensor), if its operator is one of `ops`, or else null.
  const NodeDef* source(const std::string& tensor,
                        std::initializer_list<std::string_view> ops) const;

  // Returns the nodes that `tensors` depend on, in topological order (cycles aside). The search
  // stops at the tensors in `cut`, and follows control dependencies only `with_controls`.
  std::vector<NodeDef*> needed(const Strings& tensors, const Strings& cut, bool with_controls);

  // Counts work that a file could make quadratic in its size, and throws once the total passes
  // limits::kSearchSteps. Its unit, a search step, is the work of one find().
  void spend(uint64_t steps) const;

  int64_t copy_cost() const;  // Of all nodes.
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

// Inlines every function call, but not the bodies of If and While. Each call node becomes an
// IdentityN of the results. It adds the copy_cost() of the new nodes to `cost`, and throws if that
// passes limits::kNodes.
void inline_calls(Nodes& nodes, const Library& functions, int64_t& cost);

}  // namespace octavo::tensorflow

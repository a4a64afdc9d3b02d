// An ONNX file as plain structs. Protobuf stays inside read_model.cpp and write_model.cpp.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace octavo::onnx {

// The newest version of the standard operators whose changes the importer knows.
inline constexpr int64_t kNewestOpset = 29;

// Keys of Graph::metadata. The model's own fields, such as its producer, go under kFieldPrefix. A
// port's layout goes under kLayoutPrefix, then "input." or "output.", then the port's name.
inline const std::string kFieldPrefix = "octavo.onnx.";
inline const std::string kLayoutPrefix = "octavo.layout.";

struct GraphDef;

// A value that Octavo cannot hold. That is an error only if an output depends on it.
struct Unreadable {
  std::string cause;
  Tensor widened;  // For 2-bit and 4-bit integers, a copy widened to 8 bits.
};

// In a function, an attribute that stands for one of the caller's.
struct Reference {
  std::string name;
};

using Body = std::shared_ptr<const GraphDef>;
using AttributeDef = std::variant<Unreadable, Reference, int64_t, float, std::string, Ints, Floats,
                                  Strings, Tensor, Body>;
using AttributeDefs = std::map<std::string, AttributeDef>;

struct NodeDef {
  std::string name;
  std::string type;  // "domain.Op", or just "Op" in the standard domain.
  Strings inputs;
  Strings outputs;
  AttributeDefs attributes;
  int64_t opset = 0;  // The version of its domain.
};

struct ValueDef {
  std::string name;
  std::optional<TensorType> type;
  std::string unreadable;  // If the file gives a type that Octavo lacks, the error message.
  std::string doc;
};

// Initializers appear as Constant nodes, and never as inputs.
struct GraphDef {
  std::vector<NodeDef> nodes;
  std::vector<ValueDef> inputs;
  std::vector<ValueDef> outputs;
  std::vector<ValueDef> others;  // The declared types of inner values: ONNX's value_info.
  Strings defaulted_inputs;      // The inputs that have an initializer, and so are constants.
};

struct FunctionDef {
  Strings inputs;
  Strings outputs;
  AttributeDefs defaults;  // For the attributes that a caller leaves out.
  std::vector<NodeDef> nodes;
};

struct ModelDef {
  int64_t opset = 0;  // The version of the standard domain.
  GraphDef graph;
  std::map<std::string, FunctionDef> functions;  // By the type of the nodes that call them.
  std::map<std::string, std::string> metadata;
};

NodeDef constant_node(std::string name, AttributeDef value);

// ONNX's numbers for element types. dtype_from_code() throws for a type that Octavo lacks.
DType dtype_from_code(int64_t code);
int32_t code_of(DType dtype);

// Whether a node must have this attribute: ONNX gives it no default, although our operator does.
bool is_required(std::string_view op, std::string_view attribute);

ModelDef read_model(const std::string& path);

// Reads a file that holds one tensor, as in ONNX's test data.
Tensor read_tensor(const std::string& path);

// Protobuf cannot parse 2 GiB, so past this total, weights of 1 KiB or more go to `path` + ".data".
inline constexpr uint64_t kMaxInlineBytes = 2'000'000'000;

void write_model(const ModelDef& model, const std::string& path,
                 uint64_t max_inline_bytes = kMaxInlineBytes);
uint64_t written_size(const ModelDef& model);  // The bytes that write_model() would write.

}  // namespace octavo::onnx

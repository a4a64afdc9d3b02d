// What every importer has in common: cutting, ordering and naming, and one report of everything
// that is not supported. An importer describes its file and converts one node at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/common/import_options.h"
#include "ir/builder.h"

namespace octavo {

struct SourceNode {
  std::string name;
  std::string type;  // The format's own name for the operator.
  Strings inputs;    // Tensor names, each written by one node at most. "" is left out.
  Strings outputs;
  bool supported = true;  // False if the importer has no rule for this type.
};

struct SourceGraph {
  std::vector<SourceNode> nodes;  // In any order. A constant is a node with no inputs.
  Strings inputs;                 // Tensors that no node writes.
  Strings outputs;

  // What the file says of a tensor, if anything. It must know the inputs.
  std::function<std::optional<TensorType>(const std::string& tensor)> declared_type;

  // Adds one node's work and returns a value for each of its outputs; no value will do for one that
  // nothing reads. Errors need not name the node.
  std::function<ValueIds(size_t node, const ValueIds& inputs, Builder& builder)> convert;
};

// Converts the nodes that the outputs need and no others. If some are not supported, it goes on
// and then throws one error that lists them all. With no cut, every input stays, used or not.
Graph import_graph(const SourceGraph& source, const ImportOptions& options);

}  // namespace octavo

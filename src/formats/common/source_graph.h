// The driver that all importers share. An importer describes its file as a SourceGraph, with a
// function that converts one node. import_graph() sorts the nodes, converts them and names the
// values. The user may cut out a sub-network, by naming the tensors at which it starts and ends in
// ImportOptions::inputs and ImportOptions::outputs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "formats/common/import_options.h"
#include "ir/builder.h"

namespace octavo {

struct SourceNode {
  std::string name;
  std::string type;  // The format's own name for the operator.
  Strings inputs;    // Tensor names; "" is an omitted one. At most one node writes each tensor.
  Strings outputs;
  bool supported = true;  // False if the importer has no rule for this type.
};

struct SourceGraph {
  std::vector<SourceNode> nodes;  // In any order. A constant is a node with no inputs.
  Strings inputs;                 // Tensors that no node writes.
  Strings outputs;

  // Returns the type that the file declares for a tensor, if any. It should return one for each of
  // `inputs`: an input without one becomes float32 of unknown rank.
  std::function<std::optional<TensorType>(const std::string& tensor)> declared_type;

  // Converts nodes[node], given the values of its inputs, and returns a value for each of its
  // outputs. An output that nothing reads may be an empty ValueId. Errors need not name the node.
  std::function<ValueIds(size_t node, const ValueIds& inputs, Builder& builder)> convert;
};

// Converts the nodes that the outputs need and no others. If some are not supported, it goes on
// and then throws one error that lists them. With a cut, the inputs that no output depends on are
// dropped; without one, every input stays.
Graph import_graph(const SourceGraph& source, const ImportOptions& options);

// Cuts a sub-network out of a finished graph, such as that of an .oct file, as import_graph() cuts
// a file's. The metadata is kept, and so are the layouts of the inputs and outputs that remain.
Graph cut_graph(const Graph& graph, const ImportOptions& options);

// Lets `edit` change the name, layout or declared dimensions of each input, and then each output.
void edit_ports(Graph& graph, FunctionRef<void(Port& port, bool is_input)> edit);

// Makes unknown each dimension of `type`, or its rank, where `other` differs. Returns whether that
// changed `type`. Importers use it to find a type for a loop-carried value that holds in every
// iteration.
bool widen_type(TensorType& type, const TensorType& other);

}  // namespace octavo

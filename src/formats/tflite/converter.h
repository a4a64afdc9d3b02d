// Converts TFLite operators and whole subgraphs to nodes, by calling the rule for each operator.
// Values going in and out are as the file stores them: a quantized tensor is its integers.
#pragma once

#include <cstdint>

#include "formats/common/filled_bytes.h"
#include "formats/tflite/file/model.h"
#include "ir/builder.h"
#include "octavo/progress.h"

namespace octavo::tflite {

class Converter {
 public:
  explicit Converter(const Model& model) : model_(model) {}

  static bool supports(const Operator& op);

  // Whether an operator's input has no value: it is left out, or it is a recurrent operator's own
  // memory (TensorInfo::is_state), which starts from zeros in each run.
  static bool is_absent(const SubgraphInfo& subgraph, int64_t tensor);

  ValueIds convert(const SubgraphInfo& subgraph, const Operator& op, const ValueIds& inputs,
                   Builder& b);

  // Inlines a subgraph into the builder's graph, and returns its outputs.
  ValueIds expand(int64_t subgraph_index, const ValueIds& inputs, Builder& b);

  Tensor constant(const TensorInfo& tensor) { return model_.constant(tensor, filled_); }

  const Model& model() const { return model_; }
  FilledBytes& filled() { return filled_; }  // Limits tensors that the file does not store.

 private:
  const Model& model_;
  FilledBytes filled_;
  int depth_ = 0;
  int64_t expanded_size_ = 0;
};

struct StateOutput {
  std::string name;
  int64_t tensor = 0;  // The tensor that holds the variable after the run.
};

// A streaming model keeps its state between runs in resource variables, and Octavo's models keep
// none. This takes the variables' operators out of the network, adds an input "state_NAME" for each
// variable that is read before it is assigned, and returns the matching outputs "next_state_NAME"
// for the caller to add. A variable that is never assigned becomes a constant, if it has an initial
// value.
std::vector<StateOutput> expose_variables(SubgraphInfo& network, const Model& model,
                                          Converter& converter, const Observer& observer);

}  // namespace octavo::tflite

// A streaming model feeds some outputs, its states, back as inputs. Where the samples hold only
// zeros for those inputs, this computes the states that the model really has, for calibration.
#pragma once

#include "quant/network/quantized_graph.h"
#include "quant/samples/outlier_filter.h"

namespace octavo {

class StateFeedback {
 public:
  // Finds the float inputs that are zero in all the samples at `indices`, and runs the float graph
  // over those and the 64 samples before each, in the dataset's order, with each such input fed
  // from its output. Throws, naming them, if it is not clear which output feeds such an input and
  // it looks like a state: it has several elements, and they reach a layer.
  StateFeedback(const Graph& graph, OutlierFilter& filter, Ints indices,
                const QuantizerOptions& options);

  // Puts the states of one of those samples into its feed.
  void apply(int64_t index, Feed& feed) const;

  // A sentence for the report, or "" if there are no such states, or if every input is zero.
  const std::string& note() const { return note_; }

 private:
  std::map<int64_t, std::map<size_t, Tensor>> states_;  // By sample, and then by input.
  std::string note_;
};

}  // namespace octavo

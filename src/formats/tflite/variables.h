// Resource variables, in which a streaming model keeps its state between runs. Octavo's models keep
// none, so each variable becomes an input for its value before a run and an output for that after.
#pragma once

#include <string>
#include <vector>

#include "formats/tflite/converter.h"
#include "octavo/progress.h"

namespace octavo::tflite {

struct StateOutput {
  std::string name;
  int64_t tensor = 0;  // The tensor that holds the variable after the run.
};

// Takes the variables' operators out of the network, and adds the inputs: "state_NAME" goes with
// the output "next_state_NAME". A variable that is never assigned becomes its initial value.
std::vector<StateOutput> expose_variables(SubgraphInfo& network, const Model& model,
                                          Converter& converter, const Observer& observer);

}  // namespace octavo::tflite

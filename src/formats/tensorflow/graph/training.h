// Finds the inference network in a training graph, and removes what only training uses. The `cut`
// is the tensors that the user has made the inputs: the nodes before them are left alone.
#pragma once

#include <functional>

#include "formats/tensorflow/graph/model.h"
#include "octavo/progress.h"

namespace octavo::tensorflow {

// Returns the outputs of a graph that does not name them: the results of the nodes that depend on a
// placeholder and that no other node reads. Nodes that only save, check or report do not count as
// outputs. If the graph has an optimizer or gradients, the output is instead the tensor where the
// network feeds the loss; if it does so in several places, this throws and lists them.
Strings find_outputs(Nodes& nodes);

// Replaces each boolean placeholder that is named like "is_training" by the constant false, unless
// it is one of the `inputs`.
void clear_training_flags(Nodes& nodes, const Strings& inputs, const Observer& observer);

// Replaces each dropout (a product with a random mask, scaled to keep the mean) by an Identity.
void remove_dropout(Nodes& nodes);

// Returns the value of a boolean tensor, or nullopt if it is not constant.
using Predicate = std::function<std::optional<bool>(const std::string& tensor)>;

// Between the `cut` and the `outputs`, resolves each Switch and Merge whose predicate is constant.
// Throws if an output lies in a branch that is never taken.
void resolve_switches(Nodes& nodes, const Strings& outputs, const Strings& cut,
                      const Predicate& predicate);

// Throws if running the `outputs` or the nodes `controls` changes a variable that the outputs read.
void expect_stateless(Nodes& nodes, const Strings& outputs, const Strings& controls,
                      const Strings& cut);

}  // namespace octavo::tensorflow

// Reads variables from a checkpoint in the tensor bundle format. PREFIX.index is a sorted table
// that says where each tensor lies in the files PREFIX.data-00000-of-0000N.
#pragma once

#include <string>

#include "formats/tensorflow/graph/model.h"

namespace octavo::tensorflow {

// Gives each variable a value that is read from the checkpoint when it is first needed. `prefix`
// may also be one of the checkpoint's files, or empty if there is none. Run inline_calls() first:
// each variable's key in the checkpoint comes from the graph's RestoreV2 nodes, or else is its
// name.
void bind_variables(Nodes& nodes, const std::string& prefix);

}  // namespace octavo::tensorflow

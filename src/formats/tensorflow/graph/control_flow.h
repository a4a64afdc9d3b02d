// TensorFlow 1 writes control flow as Switch, Merge, Enter and Exit nodes in one flat graph, and
// freezing lowers TensorFlow 2's to the same form. These functions raise it back to While and If
// nodes, whose bodies they add to `functions`. They leave what they do not recognise as it is.
#pragma once

#include "formats/tensorflow/graph/model.h"

namespace octavo::tensorflow {

// Each loop becomes a While, and each of its Exits an Identity of the matching output.
void raise_loops(Nodes& nodes, Library& functions);

// Each Merge on which the `outputs` depend becomes an If, apart from those before the `cut` (the
// tensors that the user has made the inputs). Loops must have been raised.
void raise_conditionals(Nodes& nodes, const Strings& outputs, const Strings& cut,
                        Library& functions);

}  // namespace octavo::tensorflow

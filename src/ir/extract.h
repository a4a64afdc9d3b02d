// Copies parts of one graph into another, and folds constants on the way (see Builder).
#pragma once

#include <map>

#include "ir/builder.h"

namespace octavo {

// Adds to `target` the nodes of `source` that lie between `bound` and `wanted`, and returns the
// copies of `wanted`. `bound` maps values of `source` to the values of `target` that stand for
// them; they may have other shapes, and types are inferred anew. Throws if `wanted` depends on an
// input of `source` that is not bound. The time is linear in the size of what is copied.
ValueIds copy_nodes(const Graph& source, std::map<ValueId, ValueId> bound, const ValueIds& wanted,
                    Builder& target);

// Adds all of `source` to `target`, fed by `inputs`, and returns its outputs.
ValueIds inline_graph(const Graph& source, const ValueIds& inputs, Builder& target);

// The part of `source` that computes `outputs` from `inputs`, with ports named after the values.
Graph extract(const Graph& source, const ValueIds& inputs, const ValueIds& outputs);

}  // namespace octavo

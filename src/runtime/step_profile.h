// Describes one executed node for a profile: its kernel, precision, operations and bytes.
#pragma once

#include <span>

#include "runtime/node_runner.h"
#include "runtime/request.h"

namespace octavo {

// Fills in everything except StepProfile::node.
StepProfile describe_step(const Node& node, std::span<const Tensor> inputs,
                          std::span<const Tensor> outputs, const NodeRunner::Result& result);

}  // namespace octavo

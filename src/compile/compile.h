// The compiler: lowers a graph to the engine's fused operators (runtime/engine_ops.h).
#pragma once

#include <memory>

#include "ir/graph.h"
#include "runtime/program.h"

namespace octavo {

// Takes a float graph, or a QDQ graph (one with QuantizeLinear and DequantizeLinear nodes). The
// result has channels last, with quantizers, activations and residual sums fused into the layers.
// It does not depend on the CPU.
Graph lower(Graph graph);

// Lowers an optimized graph, and makes a program of it for the CPU backend.
std::shared_ptr<const Program> compile(Graph graph, Isa isa = best_isa());

}  // namespace octavo

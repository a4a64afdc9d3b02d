// The compiler: lowers a graph to the engine's fused operators (runtime/engine_ops.h).
#pragma once

#include <memory>

#include "ir/graph.h"
#include "runtime/program.h"

namespace octavo {

// Takes a float graph, or a QDQ graph (one with QuantizeLinear and DequantizeLinear nodes). The
// result's layers have channels last, and absorb quantizers, activations and residual sums where
// they can. Inputs and outputs keep their layouts. It does not depend on the CPU.
Graph lower(Graph graph);

// Lowers a graph that has been through optimize(), and makes a program of it for the CPU backend,
// with the kernels of the instruction set `isa`.
std::shared_ptr<const Program> compile(Graph graph, Isa isa = best_isa());

}  // namespace octavo

// The sdot, usmmla and AMX microkernels, compiled on software models of those instructions so that
// any CPU runs them.
#pragma once

#include "kernels/kernels.h"

namespace octavo::kernels {

// Returns `base`, made to select the GEMM kernel of `isa` and to run it on the model. `isa` is
// kAmx, kNeonDot or kNeonI8mm; the last two need a base with four lanes.
Kernels with_modelled_gemm(Kernels base, Isa isa);

// A model of a CPU whose tdpbusd wrongly takes the inputs as signed.
void faulty_amx_gemm(const GemmBlock& block);

// These two act on the calling thread's model of the tile registers.
int64_t tile_configuration_loads();
void configure_tiles_as_another_library();

}  // namespace octavo::kernels

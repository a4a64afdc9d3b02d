// The VNNI microkernel tables, compiled on SIMDe's portable intrinsics so that any x86 CPU runs
// them.
#pragma once

#include "kernels/kernels.h"

namespace octavo::kernels {

extern const Kernels kEmulatedAvxVnni;
extern const Kernels kEmulatedAvx512;

}  // namespace octavo::kernels

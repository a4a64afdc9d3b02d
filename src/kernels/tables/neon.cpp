#include "kernels/tables/tables.h"

#if defined(__aarch64__)
#define OCTAVO_NEON
#include "kernels/simd/table.h"

namespace octavo::kernels {

constinit const Kernels kNeonKernels = make_table(Isa::kNeon);

}  // namespace octavo::kernels
#endif

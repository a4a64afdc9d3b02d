#include "kernels/tables/tables.h"

#if defined(__x86_64__)
#define OCTAVO_AVX2
#include "kernels/simd/table.h"

namespace octavo::kernels {

constinit const Kernels kAvx2Kernels = make_table(Isa::kAvx2);

}  // namespace octavo::kernels
#endif

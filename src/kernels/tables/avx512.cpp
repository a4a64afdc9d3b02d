#include "kernels/tables/tables.h"

#if defined(__x86_64__)
#define OCTAVO_AVX512
#define OCTAVO_VNNI
#include "kernels/simd/table.h"

namespace octavo::kernels {

constinit const Kernels kAvx512VnniKernels = make_table(Isa::kAvx512Vnni);

}  // namespace octavo::kernels
#endif

#include "kernels/tables/tables.h"

#if defined(__x86_64__)
#define OCTAVO_AVX2
#define OCTAVO_VNNI
#include "kernels/simd/int8_dot_table.h"

namespace octavo::kernels {

constinit const Int8DotKernels kAvxVnniKernels = make_int8_dot_table<kAvx2Kernels>();

}  // namespace octavo::kernels
#endif

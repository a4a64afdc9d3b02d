#include "kernels/tables/tables.h"

#include "kernels/simd/table.h"

namespace octavo::kernels {

constinit const Kernels kScalarKernels = make_table(Isa::kScalar);

}  // namespace octavo::kernels

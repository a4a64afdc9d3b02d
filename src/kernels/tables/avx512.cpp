#include "kernels/tables/tables.h"

#if defined(__x86_64__)
#define OCTAVO_AVX512
#include "kernels/simd/table.h"

namespace octavo::kernels {
namespace {

// The sparse product has a row in each byte of a vector, and kSparseRows fill no whole number of
// 512-bit vectors.
constexpr Kernels with_avx2_sparse_gemm(Kernels table) {
  table.transpose_rows = [](const TransposeRowsArgs& args) { kAvx2Kernels.transpose_rows(args); };
  table.sparse_gemm = [](const SparseGemmArgs& args) { kAvx2Kernels.sparse_gemm(args); };
  return table;
}

}  // namespace

constinit const Kernels kAvx512Kernels = with_avx2_sparse_gemm(make_table(Isa::kAvx512));

}  // namespace octavo::kernels
#endif

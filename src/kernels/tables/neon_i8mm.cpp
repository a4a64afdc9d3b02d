#include "kernels/tables/tables.h"

#if defined(__aarch64__)
#define OCTAVO_NEON
#define OCTAVO_NEON_DOT
#define OCTAVO_NEON_I8MM
#include "kernels/simd/arm_gemm.h"
#include "kernels/simd/int8_dot_table.h"

namespace octavo::kernels {
namespace {

struct I8mm {
  static OCTAVO_INLINE I32 usmmla(I32 acc, U8 inputs, U8 weights) {
    // With the intrinsic, GCC 12 copies accumulators to other registers and back.
    asm volatile("usmmla %0.4s, %1.16b, %2.16b" : "+w"(acc) : "w"(inputs), "w"(weights));
    return acc;
  }
};

}  // namespace

constinit const Int8DotKernels kNeonI8mmKernels = make_int8_dot_table<kNeonKernels>();
constinit const DedicatedGemm kI8mmGemm = arm_gemm<I8mmTile<I8mm>>;

}  // namespace octavo::kernels
#endif

#include "kernels/tables/tables.h"

#if defined(__aarch64__)
#define OCTAVO_NEON
#define OCTAVO_NEON_DOT
#include "kernels/simd/arm_gemm.h"
#include "kernels/simd/int8_dot_table.h"

namespace octavo::kernels {
namespace {

struct Sdot {
  template <int kLane>
  static OCTAVO_INLINE I32 sdot(I32 acc, U8 weights, U8 inputs) {
    // With the intrinsic, GCC 12 copies accumulators to other registers and back.
    asm("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(acc) : "w"(weights), "w"(inputs), "i"(kLane));
    return acc;
  }
};

}  // namespace

constinit const Int8DotKernels kNeonDotKernels = make_int8_dot_table<kNeonKernels>();
constinit const DedicatedGemm kSdotGemm = arm_gemm<SdotTile<Sdot>>;

}  // namespace octavo::kernels
#endif

#include "kernels/tables/tables.h"

#if defined(__x86_64__)
#include "kernels/simd/amx_gemm.h"

namespace octavo::kernels {
namespace {

// The tile instructions. GCC 12's intrinsics do not tell the compiler which memory they touch.
struct Amx {
  static void ldtilecfg(const TileConfig& config) { asm volatile("ldtilecfg %0" : : "m"(config)); }
  static void sttilecfg(TileConfig& config) { asm volatile("sttilecfg %0" : "=m"(config)); }

  template <int kTile>
  static void tileloadd(const std::byte* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kTile>
  static void tilestored(std::byte* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kSums, int kUnsigned, int kSigned>
  static void tdpbusd() {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0"
                 :
                 : "i"(kSums), "i"(kUnsigned), "i"(kSigned));
  }
};

}  // namespace

constinit const DedicatedGemm kAmxGemm = amx_gemm<Amx>;

}  // namespace octavo::kernels
#endif

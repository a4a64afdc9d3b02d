#include "kernels/isa.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "kernels/gemm/amx.h"
#include "kernels/tables/tables.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace octavo {
namespace {

struct InstructionSet {
  Isa isa;
  std::string_view name;
  const kernels::Kernels* kernels;
  bool (*present)();
  const kernels::Int8DotKernels* int8_dot = nullptr;
  const kernels::DedicatedGemm* dedicated_gemm = nullptr;
};

#if defined(__x86_64__)
// The builtin also asks whether the operating system saves the registers.
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

bool has_avx_vnni() {
  unsigned features = 0;
  unsigned other = 0;
  return has_avx2() && __get_cpuid_count(7, 1, &features, &other, &other, &other) != 0 &&
         (features & bit_AVXVNNI) != 0;
}

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

bool has_avx512_vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }

// Linux lets a process use the tile registers only after it has asked for them.
bool may_use_amx() {
  constexpr unsigned kTileAndInt8 = 3U << 24;  // In EDX of CPUID's leaf 7.
  constexpr unsigned kTileState = 3U << 17;    // In XCR0: the configuration and the data.
  constexpr int kRequestPermission = 0x1023;   // ARCH_REQ_XCOMP_PERM.
  constexpr int kTileData = 18;
  unsigned features = 0;
  unsigned other = 0;
  if (!has_avx512_vnni() || __get_cpuid_count(7, 0, &other, &other, &other, &features) == 0 ||
      (features & kTileAndInt8) != kTileAndInt8) {
    return false;
  }
  unsigned enabled = 0;
  asm volatile("xgetbv" : "=a"(enabled), "=d"(other) : "c"(0));
  return (enabled & kTileState) == kTileState &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

// The AMX kernel has been tested only on a model of its instructions, so it is tried out first.
bool has_amx() {
  if (!may_use_amx()) return false;
  kernels::Kernels amx = kernels::kAvx512Kernels;
  amx.dedicated_gemm = kernels::kAmxGemm;
  return kernels::amx_gemm_agrees(amx, kernels::kScalarKernels);
}
#elif defined(__aarch64__)
bool has_neon_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_neon_i8mm() { return has_neon_dot() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }
#endif

constexpr InstructionSet kSets[] = {
    {Isa::kScalar, "scalar", &kernels::kScalarKernels, [] { return true; }},
#if defined(__x86_64__)
    {Isa::kAvx2, "avx2", &kernels::kAvx2Kernels, has_avx2},
    {Isa::kAvxVnni, "avx-vnni", &kernels::kAvx2Kernels, has_avx_vnni, &kernels::kAvxVnniKernels},
    {Isa::kAvx512, "avx512", &kernels::kAvx512Kernels, has_avx512},
    {Isa::kAvx512Vnni, "avx512-vnni", &kernels::kAvx512Kernels, has_avx512_vnni,
     &kernels::kAvx512VnniKernels},
    {Isa::kAmx, "amx", &kernels::kAvx512Kernels, has_amx, &kernels::kAvx512VnniKernels,
     &kernels::kAmxGemm},
#elif defined(__aarch64__)
    {Isa::kNeon, "neon", &kernels::kNeonKernels, [] { return true; }},
    {Isa::kNeonDot, "neon-dot", &kernels::kNeonKernels, has_neon_dot, &kernels::kNeonDotKernels,
     &kernels::kSdotGemm},
    {Isa::kNeonI8mm, "neon-i8mm", &kernels::kNeonKernels, has_neon_i8mm, &kernels::kNeonI8mmKernels,
     &kernels::kI8mmGemm},
#endif
};

const InstructionSet& set_of(Isa isa) {
  const InstructionSet* set = std::ranges::find(kSets, isa, &InstructionSet::isa);
  OCTAVO_ASSERT(set != std::end(kSets));
  return *set;
}

kernels::Kernels table_of(const InstructionSet& set) {
  kernels::Kernels table = *set.kernels;
  if (set.int8_dot == nullptr) return table;
  table.isa = set.isa;
  if (set.dedicated_gemm != nullptr) table.dedicated_gemm = *set.dedicated_gemm;
  table.gains_from_headroom = false;
  table.has_int8_dot = true;
  table.broadcast_gemm = set.int8_dot->broadcast_gemm;
  table.depthwise = set.int8_dot->depthwise;
  return table;
}

}  // namespace

std::string_view name_of(Isa isa) { return set_of(isa).name; }

bool uses_integer_winograd(Isa isa) {
  return isa != Isa::kScalar && isa != Isa::kAmx && isa != Isa::kNeonDot && isa != Isa::kNeonI8mm;
}

const std::vector<Isa>& available_isas() {
  static const std::vector<Isa> isas = [] {
    std::vector<Isa> found;
    for (const InstructionSet& set : kSets) {
      if (set.present()) found.push_back(set.isa);
    }
    return found;
  }();
  return isas;
}

Isa parse_isa(std::string_view name) {
  std::string wanted = lower_case(name);
  std::ranges::replace(wanted, '_', '-');
  if (wanted.empty() || wanted == "auto") return best_isa();
  std::vector<std::string> names;
  for (const Isa isa : available_isas()) {
    if (name_of(isa) == wanted) return isa;
    names.emplace_back(name_of(isa));
  }
  fail("instruction set '{}' is not one that this CPU has; choose from {}", name,
       join(names, ", "));
}

const kernels::Kernels& kernels_for(Isa isa) {
  OCTAVO_ASSERT(std::ranges::count(available_isas(), isa) == 1);
  static const auto tables = [] {
    std::array<kernels::Kernels, std::size(kSets)> all{};
    std::ranges::transform(kSets, all.begin(), table_of);
    return all;
  }();
  return tables[&set_of(isa) - kSets];
}

}  // namespace octavo

// Finds the instruction sets that this CPU can run, and gives the microkernels of each.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/kernels.h"

namespace octavo {

std::string_view name_of(Isa isa);

// Whether integer convolutions may use Winograd's method, which saves three quarters of the
// products but makes them int16. That is a loss with AMX, sdot and usmmla, whose int8 products are
// far faster. The portable instruction set does not use it either, as a check on the others.
bool uses_integer_winograd(Isa isa);

// The instruction sets that this CPU and this build can run, from slowest to fastest. On a CPU with
// AMX, the first call asks Linux to let the process use it.
const std::vector<Isa>& available_isas();

inline Isa best_isa() { return available_isas().back(); }

// An empty name or "auto" gives the best one. Throws for an unknown or unavailable one.
Isa parse_isa(std::string_view name);

// `isa` must be available.
const kernels::Kernels& kernels_for(Isa isa);

// The size of one core's data cache of level 1 or 2, or a typical size if the system does not tell.
// It is clamped to 32 to 64 KiB for level 1, and to 256 KiB to 2 MiB for level 2.
int64_t cache_bytes(int level);

// The CPU that kernels are chosen and blocked for. The cache sizes set the block sizes, and so
// affect speed but never a result.
struct CpuInfo {
  const kernels::Kernels& kernels;
  int64_t l1_bytes = cache_bytes(1);
  int64_t l2_bytes = cache_bytes(2);

  Isa isa() const { return kernels.isa; }
  // Whether data of this size stays in the L2 cache beside the other data of a layer.
  bool stays_in_l2(int64_t bytes) const { return bytes <= l2_bytes / 2; }
};

}  // namespace octavo

// Asks the system for the sizes of the CPU's caches.

#include <unistd.h>

#include <algorithm>

#include "kernels/isa.h"

namespace octavo {

int64_t cache_bytes(int level) {
  constexpr int64_t kKiB = 1024;
  // The limits guard against a virtual machine's wrong answer, and a cache that cores share.
  const auto ask = [](int name, int64_t typical, int64_t min, int64_t max) {
    const int64_t bytes = sysconf(name);
    return bytes > 0 ? std::clamp(bytes, min, max) : typical;
  };
  static const int64_t l1 = ask(_SC_LEVEL1_DCACHE_SIZE, 32 * kKiB, 32 * kKiB, 64 * kKiB);
  static const int64_t l2 = ask(_SC_LEVEL2_CACHE_SIZE, 1024 * kKiB, 256 * kKiB, 2048 * kKiB);
  return level == 1 ? l1 : l2;
}

}  // namespace octavo

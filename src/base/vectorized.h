// Compiles a plain loop a second time for AVX2, and picks that copy where the CPU has it. It is for
// loops outside the engine that the compiler vectorizes by itself. Neither copy fuses or reorders
// float operations, so the results are the same on every CPU.
#pragma once

namespace octavo {

#if defined(__x86_64__)
template <class Loop>
[[gnu::flatten, gnu::target("avx2")]] auto call_with_avx2(const Loop& loop) {
  return loop();
}
#endif

// Returns loop(). The AVX2 copy inlines all that it calls, where the definitions are visible.
template <class Loop>
auto vectorized(const Loop& loop) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return call_with_avx2(loop);
#endif
  return loop();
}

}  // namespace octavo

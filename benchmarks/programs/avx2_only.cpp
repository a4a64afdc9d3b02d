// Preloaded into a process, this hides AVX-512, VNNI and AMX from it, and so holds to AVX2 even a
// runtime that has no switch for that. Linux makes CPUID fault, and the handler answers in its
// place.
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string_view>

namespace {

constexpr uint32_t bits(std::initializer_list<int> positions) {
  uint32_t mask = 0;
  for (const int position : positions) mask |= 1U << position;
  return mask;
}

// All of it is in leaf 7. Its later subleaves hold only what came after AVX2, such as AVX-VNNI.
constexpr uint32_t kFeatureLeaf = 7;
constexpr uint32_t kHiddenInEbx = bits({16, 17, 21, 26, 27, 28, 30, 31});
constexpr uint32_t kHiddenInEcx = bits({1, 6, 11, 12, 14});
constexpr uint32_t kHiddenInEdx = bits({2, 3, 8, 22, 23, 24, 25});

constexpr std::string_view kCpuid = "\x0F\xA2";

// For this thread and those that it starts.
bool allow_cpuid(bool allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed ? 1L : 0L) == 0;
}

void answer(int signal_number, siginfo_t* fault, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const char* instruction = nullptr;
  std::memcpy(static_cast<void*>(&instruction), &registers[REG_RIP], sizeof(instruction));
  if (fault->si_code != SI_KERNEL || std::string_view(instruction, kCpuid.size()) != kCpuid) {
    std::signal(signal_number, SIG_DFL);  // A real fault, which now happens again.
    return;
  }
  const auto leaf = static_cast<uint32_t>(registers[REG_RAX]);
  const auto subleaf = static_cast<uint32_t>(registers[REG_RCX]);
  uint32_t eax = 0;
  uint32_t ebx = 0;
  uint32_t ecx = 0;
  uint32_t edx = 0;
  if (leaf != kFeatureLeaf || subleaf == 0) {
    allow_cpuid(true);
    __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
    allow_cpuid(false);
  }
  const bool hide = leaf == kFeatureLeaf;
  registers[REG_RAX] = eax;
  registers[REG_RBX] = hide ? ebx & ~kHiddenInEbx : ebx;
  registers[REG_RCX] = hide ? ecx & ~kHiddenInEcx : ecx;
  registers[REG_RDX] = hide ? edx & ~kHiddenInEdx : edx;
  registers[REG_RIP] += kCpuid.size();
}

[[gnu::constructor]] void install() {
  struct sigaction action {};
  action.sa_sigaction = answer;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) == 0 && allow_cpuid(false)) return;
  constexpr std::string_view kMessage =
      "cannot hold the runtimes to AVX2: this CPU or kernel cannot make CPUID fault (look for "
      "cpuid_fault in /proc/cpuinfo); run without --avx2\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(2);
}

}  // namespace

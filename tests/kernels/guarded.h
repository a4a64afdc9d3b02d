// Guarded arrays, and a fixture that runs a test on the microkernels of every instruction set.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include "base/shape.h"
#include "kernels/emulated.h"
#include "kernels/isa.h"

namespace octavo::testing {

// An array that ends at an unmapped page, so that a kernel which overruns it crashes.
template <class T>
class Guarded {
 public:
  explicit Guarded(int64_t count)
      : count_(count), mapped_(round_up(count * int64_t{sizeof(T)}, kPage) + kPage) {
    start_ = static_cast<std::byte*>(
        mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start_ + mapped_ - kPage, kPage, PROT_NONE);
  }

  // Whole numbers in [low, high], times `unit`.
  Guarded(int64_t count, int low, int high, double unit = 1) : Guarded(count) {
    std::mt19937 engine(count * 31 + low + high);
    for (T& value : span())
      value = static_cast<T>((low + static_cast<int>(engine() % (high - low + 1))) * unit);
  }

  ~Guarded() { munmap(start_, mapped_); }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  T* data() const { return reinterpret_cast<T*>(start_ + mapped_ - kPage) - count_; }
  std::byte* bytes() const { return reinterpret_cast<std::byte*>(data()); }
  T& operator[](int64_t i) const { return data()[i]; }
  std::span<T> span() const { return {data(), static_cast<size_t>(count_)}; }
  std::vector<T> vector() const { return {data(), data() + count_}; }

 private:
  static constexpr int64_t kPage = 65536;  // The largest in use.

  int64_t count_;
  int64_t mapped_;
  std::byte* start_;
};

// Every instruction set that this CPU has. x86 adds those with VNNI in emulation.
inline std::vector<const kernels::Kernels*> kernel_tables() {
  std::vector<const kernels::Kernels*> tables;
  for (const Isa isa : available_isas()) tables.push_back(&kernels_for(isa));
#if defined(__x86_64__)
  tables.insert(tables.end(), {&kernels::kEmulatedAvxVnni, &kernels::kEmulatedAvx512});
#endif
  return tables;
}

inline std::string table_name(const ::testing::TestParamInfo<const kernels::Kernels*>& info) {
  const std::vector<Isa>& isas = available_isas();
  if (info.index >= isas.size()) return info.param->lanes == 8 ? "simde_avx_vnni" : "simde_avx512";
  std::string name(name_of(isas[info.index]));
  std::ranges::replace(name, '-', '_');
  return name;
}

class KernelTest : public ::testing::TestWithParam<const kernels::Kernels*> {
 public:
  const kernels::Kernels& k = *GetParam();
  const kernels::Kernels& portable = kernels_for(Isa::kScalar);
};

#define OCTAVO_TEST_EVERY_TABLE(Suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(Isas, Suite, ::testing::ValuesIn(testing::kernel_tables()), \
                           testing::table_name)

}  // namespace octavo::testing

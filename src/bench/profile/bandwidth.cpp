#include "bench/profile/bandwidth.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/memory.h"
#include "base/percentile.h"
#include "bench/timing_loop.h"

namespace octavo {
namespace {

constexpr int64_t kSmallestBytes = 16 << 10;  // This fits any L1 cache.
constexpr int64_t kLargestBytes = 128 << 20;

// One thread's rate: the better of reading all the bytes, and copying one half onto the other.
// The C library does both with the vectors that suit this CPU.
double undisturbed_gb_per_s(size_t bytes) {
  constexpr double kSeconds = 0.002;
  constexpr size_t kMinTrials = 3;
  constexpr double kPercentile = 20;
  constexpr size_t kBytesPerTrial = 1 << 20;  // Enough to make reading the clock negligible.
  const auto buffer = allocate(bytes);
  std::memset(buffer.get(), 1, bytes);  // Untouched pages would all be the same page.
  // The compiler cannot know what these hold, so it leaves no pass out.
  std::byte* volatile data = buffer.get();
  [[maybe_unused]] const void* volatile found = nullptr;
  const size_t passes = std::max<size_t>(kBytesPerTrial / bytes, 1);
  const auto rate = [&](const auto& pass) {
    const auto trial = [&] {
      for (size_t i = 0; i < passes; ++i) pass();
    };
    const double ms = percentile(time_calls_ms(trial, kSeconds, kMinTrials), kPercentile);
    return 1e-6 * static_cast<double>(passes * bytes) / ms;
  };
  return std::max(rate([&] { found = std::memchr(data, 0, bytes); }),
                  rate([&] { std::memcpy(data + bytes / 2, data, bytes / 2); }));
}

}  // namespace

double Bandwidths::gb_per_s(int64_t bytes) {
  const int64_t threads = pool_.size();
  const int64_t part = std::max(std::min(bytes, kLargestBytes) / threads, kSmallestBytes);
  const uint64_t step = std::bit_floor(static_cast<uint64_t>(part)) / 2;
  const uint64_t size = static_cast<uint64_t>(part) / step * step;
  const auto [entry, is_new] = measured_.try_emplace(size);
  if (is_new) {
    std::vector<double> rates(threads);
    pool_.parallel_for(threads,
                       [&](int64_t task, int) { rates[task] = undisturbed_gb_per_s(size); });
    entry->second = std::accumulate(rates.begin(), rates.end(), 0.0);
  }
  return entry->second;
}

}  // namespace octavo

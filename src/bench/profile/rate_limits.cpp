#include "bench/profile/rate_limits.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/memory.h"
#include "base/percentile.h"
#include "base/threads/thread_pool.h"
#include "bench/timing_loop.h"
#include "kernels/isa.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kLaneBytes;

// Returns one thread's GFLOP/s. Trials are so short that most go undisturbed. A low percentile of
// their times counts, because the very best trial may have run while the core's other thread idled.
double undisturbed_rate(const kernels::Kernels& table, Dot dot) {
  constexpr double kSeconds = 0.015;
  constexpr double kPercentile = 20;
  constexpr int kCallsPerTrial = 8;
  // Whole tiles on every instruction set. All rows are the same one, and it all fits the L1 cache.
  constexpr int64_t kRows = 120;
  constexpr int64_t kPanelBytes = 16384;
  const int64_t row_bytes = table.panel_columns * kLaneBytes;
  const kernels::Run run{0, kPanelBytes / row_bytes};
  const auto panel = allocate(kPanelBytes);
  const auto inputs = allocate(std::max(run.lanes * kLaneBytes, row_bytes));
  const auto sums = allocate(kRows * row_bytes);
  // Read as floats, these bytes are a normal number; as int8 weights, they cannot saturate int16.
  std::fill_n(panel.get(), kPanelBytes, std::byte{0x3c});
  std::fill_n(inputs.get(), run.lanes * kLaneBytes, std::byte{0x3c});
  std::array<const std::byte*, kRows> rows{};
  rows.fill(inputs.get());
  const kernels::GemmArgs args{.dot = dot,
                               .rows = rows.data(),
                               .row_count = kRows,
                               .runs = &run,
                               .run_count = 1,
                               .panel = panel.get(),
                               .columns = table.panel_columns,
                               .initial = inputs.get(),
                               .sums = sums.get(),
                               .sums_stride = row_bytes};
  const auto trial = [&] {
    for (int call = 0; call < kCallsPerTrial; ++call) table.gemm(args);
  };
  const double trial_ms = percentile(time_calls_ms(trial, kSeconds), kPercentile);
  const int64_t products = kRows * run.lanes * table.panel_columns * (dot == Dot::kFloat ? 1 : 4);
  return 2e-6 * static_cast<double>(kCallsPerTrial * products) / trial_ms;
}

}  // namespace

RateLimits measure_rate_limits(const CompileOptions& engine) {
  const kernels::Kernels& table = kernels_for(parse_isa(engine.isa));
  // More threads than cores would each find a quiet moment, and add up to a rate that is not there.
  ThreadPool pool(std::min(engine.threads, available_cores()));
  const auto measure = [&](Dot dot) {
    std::vector<double> rates(pool.size());
    pool.parallel_for(pool.size(),
                      [&](int64_t task, int) { rates[task] = undisturbed_rate(table, dot); });
    return std::accumulate(rates.begin(), rates.end(), 0.0);
  };
  return {.fp32 = measure(Dot::kFloat), .int8 = measure(Dot::kBytesHeadroom)};
}

}  // namespace octavo

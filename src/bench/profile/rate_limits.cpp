#include "bench/profile/rate_limits.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/memory.h"
#include "base/percentile.h"
#include "base/threads/thread_pool.h"
#include "bench/timing_loop.h"
#include "kernels/gemm/gemm_kernel.h"

namespace octavo {
namespace {

using kernels::Element;

// Returns one thread's GFLOP/s. Trials are so short that most go undisturbed. A low percentile of
// their times counts, because the very best trial may have run while the core's other thread idled.
double undisturbed_rate(const CpuInfo& cpu, Element input_type) {
  constexpr double kSeconds = 0.015;
  constexpr double kPercentile = 20;
  constexpr int kCallsPerTrial = 8;
  // Whole tiles on every instruction set. All rows are the same one, and it all fits the L1 cache.
  constexpr int64_t kRows = 120;
  constexpr int64_t kPanelBytes = 16384;
  const Element weight_type = input_type == Element::kFloat ? input_type : Element::kInt8;
  const int64_t size = bytes_of(weight_type);
  const int64_t columns = cpu.kernels.panel_columns;
  const int64_t channels = kPanelBytes / columns / size;
  // As floats, these bytes are an ordinary number. As int8 weights, they have headroom in pairs.
  const auto values = allocate(kPanelBytes);
  std::fill_n(values.get(), kPanelBytes, std::byte{0x3c});
  kernels::GemmProblem problem{input_type, weight_type, columns, channels};
  problem.constant_weights = {values.get(), columns * size, size};
  const auto gemm = select_gemm(problem, cpu);
  const auto panel = allocate(gemm->packed_bytes());
  std::vector<uint32_t> bias(columns);
  gemm->pack_constants(panel.get(), bias.data());
  const int64_t row_bytes = gemm->padded_columns(0) * kernels::kAccumulatorBytes;
  const auto accumulators = allocate(kRows * row_bytes);
  std::array<const std::byte*, kRows> rows{};
  rows.fill(values.get());
  const kernels::KSegment segment{0, gemm->segment_groups()};
  const kernels::GemmBlock block{rows.data(),
                                 kRows,
                                 &segment,
                                 1,
                                 panel.get(),
                                 gemm->padded_columns(0),
                                 kernels::kZeroBias.data(),
                                 0,
                                 accumulators.get(),
                                 row_bytes};
  const auto trial = [&] {
    for (int call = 0; call < kCallsPerTrial; ++call) gemm->run(block);
  };
  const double trial_ms = percentile(time_calls_ms(trial, kSeconds), kPercentile);
  const int64_t products = kRows * channels * gemm->columns(0);
  return 2e-6 * static_cast<double>(kCallsPerTrial * products) / trial_ms;
}

}  // namespace

RateLimits measure_rate_limits(const CompileOptions& engine) {
  const CpuInfo cpu{kernels_for(parse_isa(engine.isa))};
  // More threads than cores would each find a quiet moment, and add up to a rate that is not there.
  ThreadPool pool(std::min(engine.threads, available_cores()));
  const auto measure = [&](Element type) {
    std::vector<double> rates(pool.size());
    pool.parallel_for(pool.size(),
                      [&](int64_t task, int) { rates[task] = undisturbed_rate(cpu, type); });
    return std::accumulate(rates.begin(), rates.end(), 0.0);
  };
  return {.fp32 = measure(Element::kFloat), .int8 = measure(Element::kUInt8)};
}

}  // namespace octavo

#include "bench/latency.h"

#include <cmath>

#include "base/percentile.h"
#include "base/progress.h"
#include "bench/timing_loop.h"

namespace octavo {
namespace {

constexpr int kMinTurns = 3;
constexpr int kUsualTurns = 7;
constexpr int kMaxTurns = 100;
constexpr double kUsualSeconds = 2;
constexpr double kMaxSeconds = 6;

// One model's turn is a few runs, whose median counts.
constexpr double kTurnSeconds = 0.005;
constexpr size_t kMaxRunsPerTurn = 5;

}  // namespace

bool has_steady_median(const std::vector<double>& times) {
  constexpr double kMaxUncertainty = 0.15;
  const double half_width = 1.57 * (percentile(times, 75) - percentile(times, 25)) /
                            std::sqrt(static_cast<double>(times.size()));
  return half_width <= kMaxUncertainty * percentile(times, 50);
}

std::array<double, 2> median_latencies_ms(const std::array<CompiledModel, 2>& models,
                                          const std::vector<Tensor>& inputs,
                                          const Observer& observer) {
  std::array requests = {InferRequest(models[0]), InferRequest(models[1])};
  Progress progress(observer, "timing", 1);
  for (auto& request : requests) request.run(inputs);
  std::array<std::vector<double>, 2> times;
  const Stopwatch total;
  bool steady = false;
  for (int turn = 1; turn <= kMaxTurns; ++turn, progress.advance(0)) {
    for (size_t model = 0; model < 2; ++model) {
      const auto run = [&] { requests[model].run(inputs); };
      times[model].push_back(percentile(time_calls_ms(run, kTurnSeconds, 1, kMaxRunsPerTurn), 50));
    }
    if (turn < kMinTurns || (turn < kUsualTurns && total.seconds() < kUsualSeconds)) continue;
    steady = has_steady_median(times[0]) && has_steady_median(times[1]);
    if (steady || total.seconds() > kMaxSeconds) break;
  }
  progress.advance();
  if (!steady) return {NAN, NAN};
  return {percentile(times[0], 50), percentile(times[1], 50)};
}

}  // namespace octavo

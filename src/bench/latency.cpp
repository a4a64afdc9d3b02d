#include "bench/latency.h"

#include <cmath>

#include "base/percentile.h"
#include "base/progress.h"
#include "base/stopwatch.h"

namespace octavo {
namespace {

constexpr int kMinTurns = 3;
constexpr int kUsualTurns = 7;
constexpr int kMaxTurns = 100;
constexpr double kUsualSeconds = 2;
constexpr double kMaxSeconds = 6;

// The median of a few runs.
double time_turn(InferRequest& request, const std::vector<Tensor>& inputs) {
  constexpr double kTurnSeconds = 0.005;
  constexpr size_t kMaxRuns = 5;
  std::vector<double> times;
  const Stopwatch turn;
  while (times.size() < kMaxRuns && (times.empty() || turn.seconds() < kTurnSeconds)) {
    const Stopwatch watch;
    request.run(inputs);
    times.push_back(1000 * watch.seconds());
  }
  return percentile(times, 50);
}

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
    for (size_t side = 0; side < 2; ++side)
      times[side].push_back(time_turn(requests[side], inputs));
    if (turn < kMinTurns || (turn < kUsualTurns && total.seconds() < kUsualSeconds)) continue;
    steady = has_steady_median(times[0]) && has_steady_median(times[1]);
    if (steady || total.seconds() > kMaxSeconds) break;
  }
  progress.advance();
  if (!steady) return {NAN, NAN};
  return {percentile(times[0], 50), percentile(times[1], 50)};
}

}  // namespace octavo

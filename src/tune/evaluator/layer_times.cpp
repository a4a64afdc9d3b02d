#include "tune/evaluator/layer_times.h"

#include <algorithm>
#include <limits>

#include "base/percentile.h"
#include "base/stopwatch.h"
#include "bench/timing_loop.h"
#include "runtime/request.h"

namespace octavo::tuning {
namespace {

constexpr int kMinTurns = 4;
constexpr int kMaxTurns = 21;
constexpr double kSecondsEach = 0.015;

bool wants_turn(int turn, const Stopwatch& watch, size_t programs) {
  return turn < kMinTurns ||
         (turn < kMaxTurns && watch.seconds() < kSecondsEach * static_cast<double>(programs));
}

std::vector<double> by_layer(const std::vector<StepProfile>& steps,
                             const std::vector<double>& seconds,
                             const std::map<std::string, size_t>& layers) {
  std::vector<double> times(layers.size());
  double pending = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepProfile& step = steps[i];
    pending += 1e6 * seconds[i];
    Strings names = step.fused;
    names.push_back(step.name);
    std::erase_if(names, [&](const std::string& name) { return !layers.contains(name); });
    for (const std::string& name : names)
      times[layers.at(name)] += pending / static_cast<double>(names.size());
    if (!names.empty()) pending = 0;
  }
  if (!times.empty()) times.back() += pending;
  return times;
}

}  // namespace

std::vector<std::vector<double>> layer_microseconds(
    const std::vector<std::shared_ptr<const Program>>& programs, const SearchSpace& space,
    const std::vector<Tensor>& inputs, int threads, const std::function<void()>& check_progress) {
  std::map<std::string, size_t> layers;
  for (const SearchSpace::Layer& layer : space.layers) layers.emplace(layer.name, layers.size());
  std::vector<Request> requests;
  std::vector<std::vector<StepProfile>> steps;
  for (const auto& program : programs) {
    check_progress();
    steps.push_back(requests.emplace_back(program, threads).profile(inputs));
  }
  std::vector fastest(programs.size(),
                      std::vector(layers.size(), std::numeric_limits<double>::infinity()));
  const Stopwatch watch;
  for (int turn = 0; wants_turn(turn, watch, programs.size()); ++turn) {
    for (size_t i = 0; i < programs.size(); ++i) {
      check_progress();
      std::vector<double> seconds;
      requests[i].time_steps(inputs, seconds);
      std::ranges::transform(fastest[i], by_layer(steps[i], seconds, layers), fastest[i].begin(),
                             [](double a, double b) { return std::min(a, b); });
    }
  }
  return fastest;
}

double median_milliseconds(std::shared_ptr<const Program> program,
                           const std::vector<Tensor>& inputs, int threads) {
  Request request(std::move(program), threads);
  request.run(inputs);
  const auto run = [&] { request.run(inputs); };
  return percentile(time_calls_ms(run, kSecondsEach, kMinTurns, kMaxTurns), 50);
}

}  // namespace octavo::tuning

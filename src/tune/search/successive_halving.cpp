#include "tune/search/successive_halving.h"

#include <algorithm>

#include "base/shape.h"

namespace octavo::tuning {
namespace {

constexpr int64_t kFirstSamples = 16;
constexpr int64_t kMinFinalSamples = 32;

Mean share_gained(const Doubles& before, Doubles after) {
  const double whole = mean_of(before).value;
  for (size_t i = 0; i < after.size(); ++i)
    after[i] = whole > 0 ? (before[i] - after[i]) / whole : 0;
  return mean_of(after);
}

}  // namespace

std::vector<ArmResult> successive_halving(Search& search, const Choices& base,
                                          const std::vector<Arm>& arms) {
  Evaluator& evaluator = search.evaluator();
  evaluator.focus(base);
  std::vector<ArmResult> results(arms.size());
  Ints survivors = iota(std::ssize(arms));
  for (int64_t count = kFirstSamples; !survivors.empty(); count *= 2) {
    const Doubles before = evaluator.noise(base, Weights::kNearest, count);
    for (const int64_t i : survivors) {
      results[i] = {
          share_gained(before, evaluator.noise(arms[i].choices, Weights::kNearest, count)),
          std::ssize(before)};
      if (count == kFirstSamples) search.count_trial();
    }
    if (count >= evaluator.samples() || (survivors.size() <= 2 && count >= kMinFinalSamples)) break;
    std::ranges::stable_sort(survivors, {},
                             [&](int64_t i) { return -results[i].gain.value / arms[i].cost; });
    survivors.resize(ceil_div(std::ssize(survivors), 2));
    // In their original order, each arm can start from the values that the arm before it cached.
    std::ranges::sort(survivors);
  }
  return results;
}

}  // namespace octavo::tuning

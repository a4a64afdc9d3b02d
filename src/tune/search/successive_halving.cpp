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

std::vector<Placing> race(Search& search, const Choices& base, const std::vector<Arm>& entrants) {
  Evaluator& evaluator = search.evaluator();
  evaluator.focus(base);
  std::vector<Placing> placings(entrants.size());
  Ints field = iota(std::ssize(entrants));
  for (int64_t count = kFirstSamples; !field.empty(); count *= 2) {
    const Doubles before = evaluator.noise(base, Weights::kApart, count);
    for (const int64_t i : field) {
      placings[i] = {
          share_gained(before, evaluator.noise(entrants[i].choices, Weights::kApart, count)),
          std::ssize(before)};
      if (count == kFirstSamples) search.count_trial();
    }
    if (count >= evaluator.samples() || (field.size() <= 2 && count >= kMinFinalSamples)) break;
    std::ranges::stable_sort(field, {},
                             [&](int64_t i) { return -placings[i].gain.value / entrants[i].cost; });
    field.resize(ceil_div(std::ssize(field), 2));
    // In their first order, each finds stored what the one before it left.
    std::ranges::sort(field);
  }
  return placings;
}

}  // namespace octavo::tuning

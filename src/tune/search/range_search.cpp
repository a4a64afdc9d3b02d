#include "tune/search/range_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tune/search/successive_halving.h"

namespace octavo::tuning {
namespace {

constexpr std::array kFactors = {0.35, 0.7, 1.6};

// A few samples miss the rare large values, so a small measured gain may not be real.
constexpr double kMinLocalGain = 0.1;
constexpr double kMinGain = 0.03;

struct Proposal {
  size_t group = 0;
  double factor = 1;
  double gain = 0;        // As a share of the network's noise.
  double local_gain = 0;  // As a share of the noise of the layers that read the group.
};

void scale_range(const SearchSpace& space, Choices& choices, size_t group, double factor) {
  const quant::TensorChoice range = space.range(choices, group);
  space.set_range(choices, group, range.low * factor, range.high * factor);
}

Doubles by_group(const SearchSpace& space, const Doubles& by_layer) {
  Doubles sums(space.groups.size());
  for (size_t i = 0; i < by_layer.size(); ++i) sums[space.layers[i].group] += by_layer[i];
  return sums;
}

// Returns the best factor for each group that gains enough, the largest gain first.
std::vector<Proposal> proposals(const SearchSpace& space, const Choices& choices,
                                const SensitivityAnalysis& sensitivity) {
  std::vector<Choices> variants(kFactors.size(), choices);
  for (size_t i = 0; i < variants.size(); ++i) {
    for (size_t group = 0; group < space.groups.size(); ++group)
      scale_range(space, variants[i], group, kFactors[i]);
  }
  const Doubles before = by_group(space, sensitivity.shares());
  const std::vector<Doubles> shares = sensitivity.shares_under(variants);
  std::vector<Proposal> best(before.size());
  for (size_t i = 0; i < variants.size(); ++i) {
    const Doubles after = by_group(space, shares[i]);
    for (size_t group = 0; group < best.size(); ++group) {
      const double gain = before[group] - after[group];
      if (gain > best[group].gain) best[group] = {group, kFactors[i], gain, gain / before[group]};
    }
  }
  std::erase_if(best, [](const Proposal& p) { return p.local_gain < kMinLocalGain; });
  std::ranges::stable_sort(best, std::greater(), &Proposal::gain);
  return best;
}

}  // namespace

std::optional<Candidate> better_ranges(Search& search, const Candidate& candidate,
                                       const SensitivityAnalysis& sensitivity) {
  const std::vector<Proposal> proposed = proposals(search.space(), candidate.choices, sensitivity);
  // The bundles are the best 1, 4, 16, ... proposals, and all of them.
  std::vector<Candidate> bundles;
  std::vector<Arm> arms;
  Candidate growing = candidate;
  double gain = 0;
  size_t count = 0;
  size_t next_size = 1;
  for (const Proposal& proposal : proposed) {
    scale_range(search.space(), growing.choices, proposal.group, proposal.factor);
    growing.range_reasons[proposal.group] =
        fmt::format("the layers that read it err {:.0f}% less with {} range",
                    100 * proposal.local_gain, proposal.factor > 1 ? "a wider" : "a narrower");
    gain += proposal.gain;
    if (++count < std::min(next_size, proposed.size())) continue;
    next_size *= 4;
    if (gain < kMinGain) continue;
    bundles.push_back(growing);
    arms.push_back({growing.choices});
  }
  if (arms.empty()) return std::nullopt;
  const std::vector<ArmResult> results = successive_halving(search, candidate.choices, arms);
  const auto winner = std::ranges::max_element(
      results, {}, [](const ArmResult& p) { return std::pair(p.samples, p.gain.value); });
  if (winner->gain.value <= 2 * winner->gain.error) return std::nullopt;
  return std::move(bundles[winner - results.begin()]);
}

}  // namespace octavo::tuning

#include "quant/recipe/recipe.h"

#include <algorithm>

#include "base/error.h"
#include "base/threads/thread_pool.h"
#include "quant/recipe/words.h"

namespace octavo::quant {
namespace {

Range range_of(const TensorChoice& choice) { return {choice.low, choice.high}; }

std::string basis_for(const Recipe& recipe, int bits) {
  const std::optional<double>& threshold = recipe.rule.threshold;
  return fmt::format("{}{} {} {}", word_for(recipe.rule.method),
                     threshold ? fmt::format(" {}", *threshold) : "",
                     word_for(recipe.choices.scheme), bits);
}

// The choices without the ranges that merely follow from the statistics.
std::map<std::string, TensorChoice> edits_of(const Recipe& recipe) {
  std::map<std::string, TensorChoice> edits = recipe.choices.tensors;
  for (size_t group = 0; group < recipe.chosen.size(); ++group) {
    for (const std::string& name : recipe.statistics.groups[group]) {
      TensorChoice& choice = edits[name];
      if (range_of(choice) == recipe.chosen[group].range) choice = {.bits = choice.bits};
    }
  }
  return edits;
}

}  // namespace

TensorChoice choice_for_group(const Recipe& recipe, size_t group) {
  const Range chosen = recipe.chosen[group].range;
  TensorChoice whole{chosen.low, chosen.high};
  for (const std::string& name : recipe.statistics.groups[group]) {
    const auto found = recipe.choices.tensors.find(name);
    if (found == recipe.choices.tensors.end()) continue;
    const TensorChoice& own = found->second;
    whole.bits = std::max(whole.bits, own.bits);
    if (range_of(own) != chosen) whole = {own.low, own.high, whole.bits, /*pinned=*/true};
  }
  return whole;
}

void refresh_ranges(Recipe& recipe, int threads) {
  const std::vector<Strings>& groups = recipe.statistics.groups;
  recipe.chosen.resize(groups.size());
  std::vector<TensorChoice> choices(groups.size());
  ThreadPool(threads).parallel_for(std::ssize(groups), [&](int64_t group, int) {
    TensorChoice& choice = choices[group] = choice_for_group(recipe, group);
    if (std::string basis = basis_for(recipe, choice.bits); basis != recipe.chosen[group].basis) {
      const Range range = choose_range(recipe.statistics, groups[group], recipe.rule,
                                       recipe.choices.scheme, choice.bits);
      recipe.chosen[group] = {range, std::move(basis)};
      if (!choice.pinned) choice = {range.low, range.high, choice.bits};
    }
    choice.pinned |= recipe.rule.method != RangeMethod::kAuto;
  });
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const std::string& name : groups[group]) recipe.choices.tensors[name] = choices[group];
  }
}

void merge(Recipe& recipe, const Recipe& other) {
  if (recipe.fingerprint != other.fingerprint)
    fail("it was made for another model; calibrate every part on the same one");
  const auto expect_same = [](bool same, std::string_view what) {
    if (same) return;
    fail(
        "it differs from the first in its {}; calibrate every part with the same options, and "
        "edit after merging",
        what);
  };
  expect_same(recipe.preprocessing == other.preprocessing, "preprocessing");
  expect_same(recipe.rule == other.rule, "method or threshold");
  expect_same(recipe.choices.scheme == other.choices.scheme, "scheme");
  expect_same(recipe.choices.target == other.choices.target, "target");
  expect_same(recipe.choices.layers == other.choices.layers, "layers");
  expect_same(edits_of(recipe) == edits_of(other), "tensors");
  expect_same(recipe.tuning == other.tuning, "tuning");
  recipe.statistics.merge(other.statistics);
  recipe.sample_keys.insert(recipe.sample_keys.end(), other.sample_keys.begin(),
                            other.sample_keys.end());
  std::ranges::sort(recipe.sample_keys);
  for (Recipe::Chosen& chosen : recipe.chosen) chosen.basis.clear();
  refresh_ranges(recipe);
}

}  // namespace octavo::quant

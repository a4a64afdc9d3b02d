// The public Recipe is an immutable handle to a quant::Recipe. This converts between the two.
#pragma once

#include "octavo/recipe.h"
#include "quant/recipe/recipe.h"

namespace octavo {

struct Recipe::State {
  quant::Recipe contents;
  std::string source;  // For messages: the file that it came from, or "the recipe".
};

struct RecipeInternals {
  static const Recipe::State& of(const Recipe& recipe) { return *recipe.state_; }

  static Recipe make(quant::Recipe contents, std::string source = "the recipe") {
    return Recipe(std::make_shared<const Recipe::State>(
        Recipe::State{std::move(contents), std::move(source)}));
  }
};

inline const quant::Recipe& contents_of(const Recipe& recipe) {
  return RecipeInternals::of(recipe).contents;
}

// The stage of range selection: chooses the ranges from the statistics, and completes the recipe.
inline Recipe select_ranges(quant::Recipe recipe, int threads = 1) {
  refresh_ranges(recipe, threads);
  return RecipeInternals::make(std::move(recipe));
}

}  // namespace octavo

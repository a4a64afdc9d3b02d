// What lies behind the public Recipe.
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

}  // namespace octavo

// Applies the user's settings to a recipe, before any statistics are collected.
#pragma once

#include "quant/calibration/prepared_model.h"
#include "quant/recipe/recipe.h"

namespace octavo {

// Returns the `given` recipe, or a new one, with the settings written into it. Throws now, before
// any calibration, if a setting cannot be applied or `given` does not match the graph.
quant::Recipe start_recipe(const PreparedModel& model, const RecipeOptions& options,
                           const std::optional<Recipe>& given = {});

}  // namespace octavo

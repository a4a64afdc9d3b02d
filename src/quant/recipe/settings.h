#pragma once

#include "ir/graph.h"
#include "octavo/recipe.h"
#include "quant/recipe/recipe.h"

namespace octavo {

// Writes the options into a recipe for `graph`, whose form as it was read is `source`. It needs no
// statistics, and throws for anything that could not be carried out after calibrating.
void apply_settings(const RecipeOptions& options, const Graph& graph, const Graph& source,
                    quant::Recipe& recipe);

// Of the layers that are named, with a reason for each, those that are set to integers.
void keep_in_float(const std::map<std::string, std::string>& reasons, quant::Recipe& recipe);

// Throws if the recipe names a layer or tensor that the graph has not, or lacks a range.
void check_names(const quant::Recipe& recipe, const Graph& graph);

}  // namespace octavo

// The options that calibrate, quantize and tune share: their declarations, and their conversion to
// the library's settings.
#pragma once

#include <memory>

#include "cli/options/arguments.h"
#include "octavo/quantize.h"

namespace octavo::cli {

// Reads a size such as "800M" or "2GiB", or a number of bytes. Throws if it is under 1 MB.
uint64_t parse_bytes(const std::string& text);

// The options that shape a recipe (the YAML file that `calibrate` writes), such as --method and
// --precision, and also --memory-limit.
OptionGroup recipe_options();
RecipeOptions recipe_settings(const Arguments& arguments);
uint64_t memory_limit(const Arguments& arguments);  // In bytes; 0 if it is not given.

// --recipe and --save-recipe.
OptionGroup recipe_file_options();
std::optional<Recipe> given_recipe(const Arguments& arguments);

// Saves the recipe, safe from Ctrl-C (see InterruptGuard). Does nothing if `path` is empty.
void save_recipe(const Recipe& recipe, const std::string& path);

// Reads the options above, --samples, --embed and the engine's options, but not the metrics. It
// also checks that --save-recipe can be written.
QuantizeOptions quantize_options(const Arguments& arguments);

// Loads MODEL, and gives it the image options of the recipe, if any. It does not apply --embed,
// which builds the image preprocessing into the graph.
Model load_for_recipe(const Arguments& arguments, const std::optional<Recipe>& recipe);

Option data_free_option();

// Opens all of --data, or makes `count` synthetic images for --data-free. Null without either.
std::shared_ptr<Dataset> calibration_data(const Arguments& arguments, const Model& model,
                                          int64_t count, DatasetUse use);

}  // namespace octavo::cli

// The options of the commands that calibrate and quantize, and what they stand for.
#pragma once

#include <memory>

#include "cli/options/arguments.h"
#include "octavo/quantize.h"

namespace octavo::cli {

// Such as "800M" or "2GiB".
uint64_t parse_bytes(const std::string& text);

// How to quantize: what a recipe holds, and --memory-limit.
OptionGroup recipe_options();
RecipeOptions recipe_settings(const Arguments& arguments);
uint64_t memory_limit(const Arguments& arguments);

// --recipe and --save-recipe.
OptionGroup recipe_file_options();
std::optional<Recipe> given_recipe(const Arguments& arguments);

// Holds off interrupts while it writes. It does nothing if `path` is empty.
void save_recipe(const Recipe& recipe, const std::string& path);

// All of the above, --samples, --embed and the engine's options; not the metrics. It also checks
// that --save-recipe can be written.
QuantizeOptions quantize_options(const Arguments& arguments);

// MODEL, not embedded, with the image options of the recipe if there is one.
Model load_for_recipe(const Arguments& arguments, const std::optional<Recipe>& recipe);

// --data, or `count` synthetic images for --data-free, or else null.
Option data_free_option();
std::shared_ptr<Dataset> calibration_data(const Arguments& arguments, const Model& model,
                                          int64_t count, DatasetUse use);

}  // namespace octavo::cli

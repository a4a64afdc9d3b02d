// What calibration found and what is to become of each tensor and layer, apart from any graph.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "quant/calibration/ranges.h"
#include "quant/recipe/choices.h"
#include "quant/recipe/tuning.h"

namespace octavo::quant {

struct Recipe {
  uint64_t fingerprint = 0;                                                 // See fingerprint.h.
  std::map<std::string, std::map<std::string, std::string>> preprocessing;  // By input.
  RangeRule rule;
  Choices choices;
  Tuning tuning;
  Strings layer_order;  // For people: the order in which the layers are written.

  Statistics statistics;
  std::vector<uint64_t>
      sample_keys;  // Of the samples that were run, outliers too, in rising order.

  // What the rule last gave for each of the statistics' groups. A range that differs from it was
  // edited, and stays as it is.
  struct Chosen {
    Range range;
    std::string basis;  // The rule, the scheme and the bits. Empty if none was chosen yet.
  };
  std::vector<Chosen> chosen;
};

// What the recipe says of a group's tensors, together: an edited range, and the most bits.
TensorChoice choice_for_group(const Recipe& recipe, size_t group);

// Chooses anew the ranges whose rule, scheme or bits have changed, but for edited ones. Pins those,
// and all others unless the method is kAuto.
void refresh_ranges(Recipe& recipe);

// Adds the statistics of another part of the data. Throws unless all else is the same.
void merge(Recipe& recipe, const Recipe& other);

// docs/reference/recipes.md describes the format. Errors start with `source` and the line.
std::string to_yaml(const Recipe& recipe);
Recipe recipe_from_yaml(const std::string& text, const std::string& source);

}  // namespace octavo::quant

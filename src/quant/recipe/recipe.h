// A recipe holds a model's calibration statistics and the choices for its tensors and layers. It
// refers to the graph only by names, so it can be saved, edited and merged.
#pragma once

#include "ir/graph.h"
#include "quant/calibration/ranges.h"
#include "quant/recipe/choices.h"

namespace octavo::quant {

struct Recipe {
  uint64_t fingerprint = 0;                                                 // See fingerprint_of().
  std::map<std::string, std::map<std::string, std::string>> preprocessing;  // Options, by input.
  RangeRule rule;
  Choices choices;
  Tuning tuning;
  Strings layer_order;  // The order in which the file lists the layers.

  Statistics statistics;
  std::vector<uint64_t> sample_keys;  // Sorted hashes of the calibration samples, with outliers.

  // The range that the rule last gave for each of the statistics' groups. A range in `choices` that
  // differs from it was edited by the user, and stays as it is.
  struct Chosen {
    Range range;
    std::string basis;  // The rule, the scheme and the bits. Empty if none was chosen yet.
  };
  std::vector<Chosen> chosen;
};

// A hash of what a graph computes: its constants, its operators and their list attributes, such as
// strides. Reshape, Transpose, Expand and all that is int32 or int64 do not count, so that the
// batch size cannot change it. Recipes store it: it must stay the same from release to release.
uint64_t fingerprint_of(const Graph& graph);

// Returns the choice that a group's tensors share. It has the range that the user edited, if any,
// or else the rule's, and the most bits that any of the tensors has.
TensorChoice choice_for_group(const Recipe& recipe, size_t group);

// Selects a range again wherever the rule, the scheme or the bits have changed, unless the range
// was edited. Edited ranges are pinned, so that equalization leaves them alone, and so are all
// others unless the method is kAuto.
void refresh_ranges(Recipe& recipe, int threads = 1);

// Adds the statistics of more data, and selects ranges again. Throws if settings or edits differ.
void merge(Recipe& recipe, const Recipe& other);

// docs/reference/recipes.md describes the format. Errors start with the file name `source`.
std::string to_yaml(const Recipe& recipe);
Recipe recipe_from_yaml(const std::string& text, const std::string& source);

}  // namespace octavo::quant

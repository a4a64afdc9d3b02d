// --layout, --source-layout, --target-layout and --batch.
#pragma once

#include <string>
#include <vector>

#include "cli/options/arguments.h"
#include "octavo/model.h"

namespace octavo::cli {

// A tensor that the caller wants in another layout than the model's.
struct LayoutChange {
  std::string name;
  Layout target;
};

// Names the axes as the options say, and returns the changes that they ask for.
std::vector<LayoutChange> label_layouts(Model& model, const Arguments& arguments);

void change_layouts(Model& model, const std::vector<LayoutChange>& changes);

// Where no layout names the batch, it is taken to be the first axis of every input.
void apply_batch(Model& model, const Arguments& arguments);

// Tells the user what was assumed.
void report_guess(const TensorInfo& input, const Layout& guess);

}  // namespace octavo::cli

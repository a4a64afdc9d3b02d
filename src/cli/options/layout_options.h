// Reads --layout, --source-layout and --target-layout.
#pragma once

#include <vector>

#include "cli/options/arguments.h"
#include "octavo/model_options.h"

namespace octavo::cli {

// Sources and targets are kept apart, because Model Optimizer's options are applied between them.
struct GivenLayouts {
  std::vector<LayoutOption> sources;
  std::vector<LayoutOption> targets;
};

GivenLayouts parse_layouts(const Arguments& arguments);

}  // namespace octavo::cli

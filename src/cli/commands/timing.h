// What the commands bench and profile share.
#pragma once

#include <vector>

#include "cli/options/arguments.h"
#include "cli/terminal/json.h"
#include "octavo/benchmark.h"

namespace octavo::cli {

// A model that is ready to be timed.
struct Subject {
  CompiledModel model;
  std::vector<std::vector<Tensor>> cycle;  // The inputs of one run or more, to be taken in turn.
  BenchmarkOptions limits;
  double load_ms = 0;
};

Subject load_subject(const Arguments& arguments);

// The engine, and the shapes of the first run.
Json conditions(const Subject& subject);

// An object with a shape for each input.
Json named_shapes(const CompiledModel& model, const std::vector<Shape>& shapes);

// A command's own group, followed by the limits, the inputs and the common options.
std::vector<OptionGroup> timing_options(OptionGroup own);

}  // namespace octavo::cli

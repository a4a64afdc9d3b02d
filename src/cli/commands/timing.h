// The options that bench and profile share, and the loading of the model and inputs that they time.
#pragma once

#include <vector>

#include "cli/options/arguments.h"
#include "octavo/benchmark.h"
#include "render/json.h"

namespace octavo::cli {

// A compiled model with its inputs, ready to be timed.
struct Workload {
  CompiledModel model;
  std::vector<std::vector<Tensor>> cycle;  // The inputs of one run or more, to be taken in turn.
  BenchmarkOptions limits;                 // The least number of runs and seconds.
  double load_ms = 0;                      // The time that reading and compiling took.
};

// `default_samples` is how many samples of --data are taken without --samples.
Workload load_workload(const Arguments& arguments, int64_t default_samples);

// Returns the device, the threads, the instruction set and the first run's input shapes.
Json conditions_json(const Workload& workload);

// Returns an object that maps each input's name to its shape.
Json shapes_json(const CompiledModel& model, const std::vector<Shape>& shapes);

// Returns a command's own group, followed by the limits, the inputs and the common options.
std::vector<OptionGroup> timing_options(OptionGroup own);

}  // namespace octavo::cli

// Timing a model step by step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "octavo/benchmark.h"
#include "octavo/export.h"
#include "octavo/inference.h"
#include "octavo/tensor.h"

namespace OCTAVO_PUBLIC octavo {

// One step of the compiled model.
struct LayerProfile {
  std::string name;                // The source node's.
  std::vector<std::string> fused;  // Other source nodes that the step covers.
  std::string op;
  std::string kernel;          // "reference" if the operator has no fast kernel.
  std::string precision;       // "int8", "fp32", or the name of the type that it moves.
  Shape shape;                 // Of its first output, as the engine lays it out.
  std::vector<size_t> inputs;  // The earlier steps whose results it reads.

  double mflops = 0;   // Millions of operations in one run; a multiply-add is two.
  int64_t bytes = 0;   // Of its inputs, weights and outputs, each counted once.
  double time_ms = 0;  // The median over the runs.
  double share = 0;    // Of the whole model's time, in percent.

  // Its rate over the limit for its precision. A method that saves multiplications can pass 1.
  std::optional<double> of_limit;

  bool reference() const { return kernel == "reference"; }
  double gflops() const { return time_ms > 0 ? mflops / time_ms : 0; }
  double gb_per_s() const { return time_ms > 0 ? static_cast<double>(bytes) / time_ms / 1e6 : 0; }
};

// An input or output of the model.
struct PortProfile {
  std::string name;
  Shape shape;
  std::vector<size_t> steps;  // Those that read the input, or the one that makes the output.
};

// The rates of the matrix kernels on cached data, with all threads at work. In GFLOP/s.
struct RateLimits {
  double fp32 = 0;
  double int8 = 0;
};

struct Profile {
  CompileOptions engine;
  int64_t iterations = 0;
  std::vector<PortProfile> inputs;
  std::vector<PortProfile> outputs;
  std::vector<LayerProfile> layers;  // In the order in which they run.
  RateLimits limits;

  // Over all layers.
  double mflops = 0;
  double time_ms = 0;
  double of_limit = 0;  // The time that they would take at their limits, over the time they take.

  double gflops() const { return time_ms > 0 ? mflops / time_ms : 0; }
};

// Runs one inference at a time, so options.requests must be 0.
Profile profile(const CompiledModel& model, const std::vector<Tensor>& inputs,
                const BenchmarkOptions& options = {});

enum class ProfileFormat {
  kCsv,
  kDot,    // For Graphviz.
  kSvg,    // The same graph, drawn.
  kTrace,  // Chrome's trace events, for Perfetto: the steps' median times, end to end.
};

void save_profile(const std::string& path, const Profile& profile, ProfileFormat format);

}  // namespace octavo

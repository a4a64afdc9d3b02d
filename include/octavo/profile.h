// Measures where a compiled model spends its time. A profile lists steps: a step is one operation
// of the compiled model, into which the compiler may have fused several nodes of the source model.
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
  std::string name;                // The name of the source node.
  std::vector<std::string> fused;  // Other source nodes that the step covers.
  std::string op;
  std::string kernel;          // "reference" if the operator has no fast kernel.
  std::string precision;       // Of its data: "fp32", "int8" (uint8 too), or another type's name.
  Shape shape;                 // The shape of its first output, in the engine's layout.
  std::vector<size_t> inputs;  // The earlier steps whose results it reads.

  double mflops = 0;   // Millions of operations in one run; a multiply-add is two.
  int64_t bytes = 0;   // Inputs, weights and outputs. Gather and Slice count only what they read.
  double time_ms = 0;  // The median over the runs.
  double share = 0;    // Its share of the time of all the steps, in percent.

  // gflops() divided by the RateLimits entry for its precision. Empty without such an entry, or
  // if mflops is 0. An algorithm that saves multiplications, such as Winograd's, can exceed 1.
  std::optional<double> of_limit;

  // The measured bandwidth of the cache, or the memory, that its bytes fit in.
  double limit_gb_per_s = 0;
  // The fraction of the roofline that it reaches: max(of_limit, gb_per_s() / limit_gb_per_s). The
  // latter is capped at 1, since a step may not touch all of its bytes.
  double of_roofline = 0;

  bool memory_bound() const { return of_roofline > of_limit.value_or(0); }
  bool reference() const { return kernel == "reference"; }
  double gflops() const { return time_ms > 0 ? mflops / time_ms : 0; }
  double gb_per_s() const { return time_ms > 0 ? static_cast<double>(bytes) / time_ms / 1e6 : 0; }
};

// An input or output of the model.
struct PortProfile {
  std::string name;
  Shape shape;
  std::vector<size_t> steps;  // The steps that read the input, or that write the output.
};

// This CPU's peak rates in GFLOP/s: those of the matrix kernels, on cached data and all threads.
struct RateLimits {
  double fp32 = 0;
  double int8 = 0;
};

struct Profile {
  CompileOptions engine;
  int64_t iterations = 0;  // The number of timed runs.
  std::vector<PortProfile> inputs;
  std::vector<PortProfile> outputs;
  std::vector<LayerProfile> layers;  // In the order in which they run.
  RateLimits limits;

  // Totals over all steps.
  double mflops = 0;
  double time_ms = 0;
  double of_limit = 0;     // The time that they would take at the peak rates, divided by time_ms.
  double of_roofline = 0;  // The same, with each step at its compute or bandwidth limit.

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

#include "quant/reconstruction/reconstruction_set.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "quant/equalization/channel_scales.h"
#include "quant/reconstruction/breakpoints.h"
#include "quant/reconstruction/staged_run.h"

namespace octavo {
namespace {

constexpr uint64_t kDefaultMemory = uint64_t{1} << 30;

// More than kMaxSamples add time and no accuracy. Large networks get fewer samples, so that one
// pass stays near the budget of multiplications.
constexpr int64_t kMinSamples = 48;
constexpr int64_t kMaxSamples = 256;
constexpr int64_t kMultiplicationBudget = 100'000'000'000;

uint64_t bytes_of(const std::vector<Tensor>& tensors) {
  uint64_t bytes = 1;
  for (const Tensor& tensor : tensors) bytes += tensor.byte_size();
  return bytes;
}

struct Cost {
  int64_t multiplications = 1;
  uint64_t staged_bytes = 0;   // What the staged runs hold. It grows with the sample's inputs.
  uint64_t channel_bytes = 0;  // What equalization holds, whatever the size of the inputs.
};

// Runs one sample as reconstruction will run them all, and notes the shapes.
Cost measure_cost(const Graph& graph, const std::vector<Tensor>& inputs, Isa isa,
                  std::vector<Shape>& shapes) {
  const std::vector<WeightedLayer> layers = survey_layers(graph).layers;
  const std::vector<Breakpoint> breakpoints = list_breakpoints(graph, layers);
  ThreadPool alone(1);
  StagedRun run(graph, {inputs}, breakpoints, isa, alone);
  Cost cost;
  for (const Breakpoint& breakpoint : breakpoints) {
    const Tensor value = run.advance_to(breakpoint.value, breakpoint.map_rank > 0)[0];
    if (breakpoint.rectifier) continue;
    shapes.push_back(value.shape());
    cost.multiplications += layers[breakpoint.layer].multiplications(value.shape());
    cost.channel_bytes += value.shape().back() * (2 + ChannelSample::kPixels) * sizeof(float);
  }
  // The quantized network holds most of the same values in 8 bits, and some in float.
  cost.staged_bytes = run.peak_bytes() * 3 / 2;
  return cost;
}

}  // namespace

Samples ReconstructionSet::samples() const {
  return {std::ssize(inputs), [this](int64_t index) { return inputs[index]; },
          [this](int64_t index) { return names[index]; }};
}

ReconstructionSet take_reconstruction_set(const Graph& graph, const Samples& samples,
                                          const QuantizerOptions& options, ThreadPool& pool) {
  const uint64_t limit = options.memory_limit > 0 ? options.memory_limit : kDefaultMemory;
  ReconstructionSet set{.im2col_bytes = limit / 4};
  const std::vector<Tensor> first = samples.inputs(0);
  const Cost cost = at_place(samples.name(0),
                             [&] { return measure_cost(graph, first, options.isa, set.shapes); });
  const auto bytes_for = [&](const std::vector<Tensor>& inputs) {
    const double size =
        static_cast<double>(bytes_of(inputs)) / static_cast<double>(bytes_of(first));
    return std::max(static_cast<uint64_t>(size * static_cast<double>(cost.staged_bytes)),
                    cost.channel_bytes + bytes_of(inputs));
  };
  uint64_t room = limit - set.im2col_bytes;
  const int64_t count = std::min(
      {samples.count, static_cast<int64_t>(room / bytes_for(first)),
       std::clamp(kMultiplicationBudget / cost.multiplications, kMinSamples, kMaxSamples)});
  std::vector<std::vector<Tensor>> candidates(count);
  const auto index_of = [&](int64_t i) { return i * samples.count / count; };
  pool.parallel_for(count, [&](int64_t i, int) { candidates[i] = samples.inputs(index_of(i)); });
  for (int64_t i = 0; i < count; ++i) {
    if (bytes_for(candidates[i]) > room) continue;
    room -= bytes_for(candidates[i]);
    set.inputs.push_back(std::move(candidates[i]));
    set.indices.push_back(index_of(i));
    set.names.push_back(samples.name(index_of(i)));
  }
  if (std::ssize(set.inputs) < std::min(samples.count, kMinSamples / 4)) {
    warn(options.observer,
         fmt::format("there is memory to fit the weights to only {} samples, at {} MiB each; a "
                     "higher `memory_limit` would give a more accurate model",
                     set.inputs.size(), (bytes_for(first) >> 20) + 1));
  }
  return set;
}

}  // namespace octavo

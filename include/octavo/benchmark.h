// Measures the latency and the throughput of a compiled model. profile.h times each of its steps.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/inference.h"
#include "octavo/model.h"
#include "octavo/progress.h"
#include "octavo/tensor.h"

namespace OCTAVO_PUBLIC octavo {

// Returns random inputs that the model should accept: indices fit the tables that they index, masks
// are all ones, and an image-info input (a detector's matrix of image sizes) has the image's height
// and width. Dynamic axes become 1 for the batch, 224 for an image's sides, 3 for its channels, and
// 128 otherwise.
std::vector<Tensor> random_inputs(const Model& model, uint32_t seed = 0);

// Returns the input tensors for `sample`, which may leave out image-info inputs. An empty sample
// gives random_inputs(). The inputs that `shapes` names get those shapes, which the model must
// accept, and images are resized to them.
std::vector<Tensor> benchmark_inputs(const Model& model, const Sample& sample,
                                     const std::map<std::string, Shape>& shapes = {});

struct BenchmarkOptions {
  // The minimum number of timed runs, and their minimum total duration. After a warm-up, runs go on
  // until both are reached. If both are 0, they stand for 10 runs and 2 seconds.
  int64_t iterations = 0;
  double seconds = 0;

  // If above 0, the runs go through an InferQueue with this many requests, and the number of runs
  // is a multiple of it.
  int requests = 0;

  Observer observer;
};

struct Timings {
  std::vector<Shape> shapes;         // The inputs' shapes. Empty if they differ from run to run.
  int64_t batch = 1;                 // The samples in one run. 0 if that differs from run to run.
  std::vector<double> latencies_ms;  // The latency of every run, in ascending order.

  // Returns the shortest latency that `percent` of the runs did not exceed.
  double percentile_ms(double percent) const;
  double mean_ms() const;
};

struct BenchmarkResult : Timings {
  double first_ms = 0;    // The first warm-up run, which also plans memory and packs the weights.
  double seconds = 0;     // From the first timed run's start to the last one's end.
  double throughput = 0;  // Samples a second, over that time.
  int threads_per_request = 1;
  std::vector<Timings> by_shape;  // One for each set of input shapes, in order of first use.
};

BenchmarkResult benchmark(const CompiledModel& model, const std::vector<Tensor>& inputs,
                          const BenchmarkOptions& options = {});

// Like benchmark(), but takes the members of `cycle` as inputs in turn, each equally often.
BenchmarkResult benchmark_cycle(const CompiledModel& model,
                                const std::vector<std::vector<Tensor>>& cycle,
                                const BenchmarkOptions& options = {});

// Writes a row for all runs and, if their shapes differ, one for each shape. Each of `percentiles`
// adds a column with that percentile of the latency.
void save_benchmark_csv(const std::string& path, const BenchmarkResult& result,
                        const std::vector<double>& percentiles = {90, 99});

}  // namespace octavo

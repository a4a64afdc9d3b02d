// Times each step of a compiled model, and rates it against the CPU's peak. A step is one node of
// the optimized graph that does work at run time, with all that is fused into it.
#include "octavo/profile.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/memory.h"
#include "base/percentile.h"
#include "base/threads/thread_pool.h"
#include "bench/profile/bandwidth.h"
#include "bench/timing_loop.h"
#include "kernels/gemm/gemm_kernel.h"
#include "runtime/plan.h"
#include "runtime/request.h"
#include "session/internals.h"

namespace octavo {
namespace {

using kernels::Element;

// The steps and the model inputs that a value comes from directly.
struct Origins {
  std::set<size_t> steps;
  std::set<size_t> inputs;
};

// Fills in the edges between steps, looking through the nodes that need no step, such as reshapes.
void link_steps(const Program& program, const Plan& plan, const std::vector<StepProfile>& steps,
                Profile& profile) {
  const Graph& graph = program.graph();
  std::vector<Origins> origins(graph.value_count());
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    origins[graph.inputs()[i].value.index].inputs = {i};
  }
  size_t step = 0;
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    Origins read;
    for (const ValueId id : node.inputs) {
      if (!id || plan.buffers[program.slot(id)].kind == BufferAssignment::Kind::kConstant) continue;
      read.steps.insert(origins[id.index].steps.begin(), origins[id.index].steps.end());
      read.inputs.insert(origins[id.index].inputs.begin(), origins[id.index].inputs.end());
    }
    if (step < steps.size() && steps[step].node == index) {
      profile.layers[step].inputs.assign(read.steps.begin(), read.steps.end());
      for (const size_t input : read.inputs) profile.inputs[input].steps.push_back(step);
      read = {.steps = {step++}};
    }
    for (const ValueId id : node.outputs) origins[id.index] = read;
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const std::set<size_t>& producers = origins[graph.outputs()[i].value.index].steps;
    profile.outputs[i].steps.assign(producers.begin(), producers.end());
  }
}

std::vector<PortProfile> ports_of(const std::vector<TensorInfo>& infos,
                                  const std::vector<Tensor>& tensors) {
  std::vector<PortProfile> ports;
  for (size_t i = 0; i < infos.size(); ++i) ports.push_back({infos[i].name, tensors[i].shape()});
  return ports;
}

// Fills in each step's median time, from at most kMaxKept evenly spaced runs.
void measure_steps(Request& request, const std::vector<Tensor>& inputs,
                   const BenchmarkOptions& options, Profile& profile) {
  constexpr size_t kMaxKept = 4096;
  std::vector<std::vector<double>> kept;
  std::vector<double> seconds;
  int64_t stride = 1;
  RunLimits limits(options);
  do {
    seconds.clear();
    request.time_steps(inputs, seconds);
    if (profile.iterations % stride == 0) kept.push_back(seconds);
    if (kept.size() < kMaxKept) continue;
    for (size_t i = 1; i < kMaxKept / 2; ++i) kept[i].swap(kept[2 * i]);
    kept.resize(kMaxKept / 2);
    stride *= 2;
  } while (!limits.met(++profile.iterations));
  for (size_t step = 0; step < profile.layers.size(); ++step) {
    seconds.clear();
    for (const std::vector<double>& run : kept) seconds.push_back(run[step]);
    profile.layers[step].time_ms = 1000 * percentile(seconds, 50);
  }
}

// Returns one thread's GFLOP/s. Trials are so short that most go undisturbed. A low percentile of
// their times counts, because the very best trial may have run while the core's other thread idled.
double undisturbed_rate(const CpuInfo& cpu, Element input_type) {
  constexpr double kSeconds = 0.015;
  constexpr double kPercentile = 20;
  constexpr int kCallsPerTrial = 8;
  // Whole tiles on every instruction set. All rows are the same one, and it all fits the L1 cache.
  constexpr int64_t kRows = 120;
  constexpr int64_t kPanelBytes = 16384;
  const Element weight_type = input_type == Element::kFloat ? input_type : Element::kInt8;
  const int64_t size = bytes_of(weight_type);
  const int64_t columns = cpu.kernels.panel_columns;
  const int64_t channels = kPanelBytes / columns / size;
  // As floats, these bytes are an ordinary number. As int8 weights, a pair cannot overflow int16.
  const auto values = allocate(kPanelBytes);
  std::fill_n(values.get(), kPanelBytes, std::byte{0x3c});
  kernels::GemmProblem problem{input_type, weight_type, columns, channels};
  problem.constant_weights = {values.get(), columns * size, size};
  const auto gemm = select_gemm(problem, cpu);
  const auto panel = allocate(gemm->packed_bytes());
  std::vector<uint32_t> bias(columns);
  gemm->pack_constants(panel.get(), bias.data());
  const int64_t row_bytes = gemm->padded_columns(0) * kernels::kAccumulatorBytes;
  const int64_t row_count = gemm->packed_row_count > 0 ? gemm->packed_row_count : kRows;
  const auto accumulators = allocate(row_count * row_bytes);
  const std::vector<const std::byte*> rows(row_count, values.get());
  const kernels::KSegment segment{0, gemm->segment_groups()};
  kernels::GemmBlock block{rows.data(),
                           row_count,
                           &segment,
                           1,
                           panel.get(),
                           gemm->padded_columns(0),
                           kernels::kZeroBias.data(),
                           0,
                           accumulators.get(),
                           row_bytes};
  const auto packed_rows = allocate(gemm->packed_rows_bytes);
  if (gemm->packed_row_count > 0) gemm->pack_rows(block, packed_rows.get());
  block.packed_rows = packed_rows.get();
  const auto trial = [&] {
    for (int call = 0; call < kCallsPerTrial; ++call) gemm->run(block);
  };
  const double trial_ms = percentile(time_calls_ms(trial, kSeconds), kPercentile);
  const int64_t products = row_count * channels * gemm->columns(0);
  return 2e-6 * static_cast<double>(kCallsPerTrial * products) / trial_ms;
}

// Measures this CPU's peak rate of arithmetic: it times the engine's GEMM kernel on data in the L1
// cache, on all threads at once, for about 30 ms.
RateLimits measure_rate_limits(const CompileOptions& engine, ThreadPool& pool) {
  const CpuInfo cpu{kernels_for(parse_isa(engine.isa))};
  const auto measure = [&](Element type) {
    std::vector<double> rates(pool.size());
    pool.parallel_for(pool.size(),
                      [&](int64_t task, int) { rates[task] = undisturbed_rate(cpu, type); });
    return std::accumulate(rates.begin(), rates.end(), 0.0);
  };
  return {.fp32 = measure(Element::kFloat), .int8 = measure(Element::kUInt8)};
}

void add_totals(Profile& profile) {
  for (const LayerProfile& layer : profile.layers) {
    profile.mflops += layer.mflops;
    profile.time_ms += layer.time_ms;
  }
  for (LayerProfile& layer : profile.layers) {
    if (layer.time_ms <= 0) continue;
    layer.share = 100 * layer.time_ms / profile.time_ms;
    if (layer.mflops == 0 || (layer.precision != "fp32" && layer.precision != "int8")) continue;
    layer.of_limit =
        layer.gflops() / (layer.precision == "int8" ? profile.limits.int8 : profile.limits.fp32);
    profile.of_limit += *layer.of_limit * layer.share / 100;
  }
}

void add_roofline(Profile& profile, ThreadPool& pool) {
  Bandwidths bandwidths(pool);
  for (LayerProfile& layer : profile.layers) {
    layer.limit_gb_per_s = bandwidths.gb_per_s(layer.bytes);
    const double of_bandwidth = std::min(layer.gb_per_s() / layer.limit_gb_per_s, 1.0);
    layer.of_roofline = std::max(layer.of_limit.value_or(0), of_bandwidth);
    profile.of_roofline += layer.of_roofline * layer.share / 100;
  }
}

}  // namespace

Profile profile(const CompiledModel& model, const std::vector<Tensor>& inputs,
                const BenchmarkOptions& options) {
  if (options.requests != 0) fail("a profile times one inference at a time; leave requests at 0");
  const std::shared_ptr<const Program>& program = Internals::of(model).program;
  Request request(program, model.options().threads);
  Profile result{.engine = model.options()};
  result.outputs = ports_of(model.outputs(), request.run(inputs));
  result.inputs = ports_of(model.inputs(), inputs);
  const std::vector<StepProfile> steps = request.profile(inputs);
  for (const StepProfile& step : steps) {
    result.layers.push_back({.name = step.name,
                             .fused = step.fused,
                             .op = step.op,
                             .kernel = step.kernel,
                             .precision = step.precision,
                             .shape = step.shape,
                             .mflops = static_cast<double>(step.flops) / 1e6,
                             .bytes = step.bytes});
  }
  link_steps(*program, *program->plan_for(inputs), steps, result);
  warm_up([&] { request.run(inputs); });
  measure_steps(request, inputs, options, result);
  // More threads than cores would each find a quiet moment, and add up to a rate that is not there.
  ThreadPool pool(std::min(model.options().threads, available_cores()));
  result.limits = measure_rate_limits(model.options(), pool);
  add_totals(result);
  add_roofline(result, pool);
  return result;
}

}  // namespace octavo

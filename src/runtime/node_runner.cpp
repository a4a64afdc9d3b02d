#include "runtime/node_runner.h"

#include <algorithm>

#include "base/memory.h"
#include "ir/type_limits.h"
#include "kernels/isa.h"

namespace octavo {

bool worth_sharing(const Step& step, const Binding& binding) {
  // About two microseconds of either, which is what a hand-over costs.
  constexpr int64_t kLeastFlops = 400'000;
  constexpr int64_t kLeastElements = 20'000;
  return step.flops >= kLeastFlops || count_of(binding.outputs[0].type) >= kLeastElements;
}

void NodeRunner::run(const Step& step, bool shared, std::span<const std::byte* const> inputs,
                     std::span<std::byte* const> outputs) {
  // Each worker keeps its own stretch from step to step, so that it stays in that core's cache.
  const int workers = pool_ != nullptr ? pool_->size() : 1;
  const int64_t needed = round_up(
      std::max(step.worker_scratch + 2 * static_cast<int64_t>(kAlignment), step.shared_scratch),
      kAlignment);
  if (needed > scratch_bytes_) {
    scratch_bytes_ = with_room_to_grow(needed);
    scratch_ = HugePages().allocate(scratch_bytes_ * (workers + 1));
  }
  step.run({inputs, outputs, shared ? pool_ : nullptr, scratch_.get(),
            scratch_.get() + scratch_bytes_, scratch_bytes_});
}

NodeRunner::Result NodeRunner::bind_and_run(const Op& op, const std::vector<Tensor>& inputs,
                                            size_t output_count, NodeCache& cache,
                                            const BodyRunner& run_body) {
  std::vector<Facts> facts(inputs.size());
  std::vector<const Facts*> known(inputs.size(), nullptr);
  std::vector<const std::byte*> sources(inputs.size(), nullptr);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    facts[i] = Facts::of(inputs[i]);
    known[i] = &facts[i];
    sources[i] = inputs[i].bytes();
  }
  const std::vector<Facts> inferred = infer(op, known, output_count);
  for (const Facts& output : inferred) check_size(output.type);
  const Binding binding{op, known, inferred, kernels_, cache};
  const bool sized =
      std::ranges::all_of(inferred, [](const Facts& f) { return f.type.is_static(); });
  const std::optional<Step> step = sized ? bind_step(binding) : std::nullopt;
  if (!step) return {evaluate(op, inputs, output_count, run_body)};

  Result result{{}, step->kernel, step->flops};
  std::vector<std::byte*> targets;
  for (const Facts& output : inferred) {
    targets.push_back(result.outputs.emplace_back(output.type.dtype, output.type.shape()).bytes());
  }
  run(*step, worth_sharing(*step, binding), sources, targets);
  return result;
}

void run_on_portable_kernels(const Op& op, RunContext& context) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < context.input_count(); ++i) {
    inputs.push_back(context.has(i) ? context.input(i) : Tensor());
  }
  NodeCache cache;
  NodeRunner runner(kernels_for(Isa::kScalar), nullptr);
  const NodeRunner::Result result = runner.bind_and_run(op, inputs, context.output_count(), cache);
  for (size_t i = 0; i < result.outputs.size(); ++i) context.set(i, result.outputs[i]);
}

}  // namespace octavo

#include "runtime/node_runner.h"

#include <algorithm>

#include "base/memory.h"
#include "ir/type_limits.h"
#include "kernels/isa.h"

namespace octavo {

bool worth_sharing(const OpKernel& step, const PrepareContext& binding) {
  // About two microseconds of either, which is what a hand-over costs.
  constexpr int64_t kMinFlops = 400'000;
  constexpr int64_t kMinElements = 20'000;
  return step.flops >= kMinFlops || count_of(binding.outputs[0].type) >= kMinElements;
}

void NodeRunner::run(const OpKernel& step, bool shared, std::span<const std::byte* const> inputs,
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
                                            size_t output_count, WeightCache& cache,
                                            const BodyRunner& run_body) {
  std::vector<ValueInfo> facts(inputs.size());
  std::vector<const ValueInfo*> known(inputs.size(), nullptr);
  std::vector<const std::byte*> sources(inputs.size(), nullptr);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    facts[i] = ValueInfo::of(inputs[i]);
    known[i] = &facts[i];
    sources[i] = inputs[i].bytes();
  }
  const std::vector<ValueInfo> inferred = infer(op, known, output_count);
  for (const ValueInfo& output : inferred) check_size(output.type);
  const PrepareContext binding{op, known, inferred, kernels_, cache};
  const bool sized =
      std::ranges::all_of(inferred, [](const ValueInfo& f) { return f.type.is_static(); });
  const std::optional<OpKernel> step = sized ? prepare_op_kernel(binding) : std::nullopt;
  if (!step) return {evaluate(op, inputs, output_count, run_body)};

  Result result{{}, step->kernel, step->flops};
  std::vector<std::byte*> targets;
  for (const ValueInfo& output : inferred) {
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
  WeightCache cache;
  NodeRunner runner(kernels_for(Isa::kScalar), nullptr);
  const NodeRunner::Result result = runner.bind_and_run(op, inputs, context.output_count(), cache);
  for (size_t i = 0; i < result.outputs.size(); ++i) context.set(i, result.outputs[i]);
}

}  // namespace octavo

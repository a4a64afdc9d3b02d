#include "runtime/node_runner.h"

#include <algorithm>

#include "base/memory.h"
#include "ir/type_limits.h"
#include "runtime/engine_attributes.h"

namespace octavo {

void NodeRunner::run(const OpKernel& kernel, std::span<const std::byte* const> inputs,
                     std::span<std::byte* const> outputs) {
  // Each worker keeps its own scratch memory from node to node, so that it stays in that core's
  // cache.
  const int workers = pool_ != nullptr ? pool_->size() : 1;
  const int64_t needed = round_up(
      std::max(kernel.worker_scratch + 2 * static_cast<int64_t>(kAlignment), kernel.shared_scratch),
      kAlignment);
  if (needed > scratch_bytes_) {
    scratch_bytes_ = with_room_to_grow(needed);
    scratch_ = backend_.allocate(scratch_bytes_ * (workers + 1));
  }
  kernel.run({inputs, outputs, kernel.parallel ? pool_ : nullptr, scratch_.get(),
              scratch_.get() + scratch_bytes_, scratch_bytes_});
}

NodeRunner::Result NodeRunner::prepare_and_run(const Op& op, const std::vector<Tensor>& inputs,
                                               size_t output_count, WeightCache& cache,
                                               const BodyRunner& run_body) {
  std::vector<ValueInfo> infos(inputs.size());
  std::vector<const ValueInfo*> known(inputs.size(), nullptr);
  std::vector<const std::byte*> sources(inputs.size(), nullptr);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    infos[i] = ValueInfo::of(inputs[i]);
    known[i] = &infos[i];
    sources[i] = inputs[i].bytes();
  }
  const std::vector<ValueInfo> inferred = infer(op, known, output_count);
  for (const ValueInfo& output : inferred) check_size(output.type);
  const bool sized =
      std::ranges::all_of(inferred, [](const ValueInfo& info) { return info.type.is_static(); });
  const std::optional<OpKernel> kernel =
      sized ? backend_.prepare({op, known, inferred, cache}) : std::nullopt;
  if (!kernel) return {evaluate(op, inputs, output_count, run_body)};

  Result result{{}, kernel->kernel, kernel->flops};
  std::vector<std::byte*> targets;
  for (const ValueInfo& output : inferred) {
    targets.push_back(result.outputs.emplace_back(output.type.dtype, output.type.shape()).bytes());
  }
  run(*kernel, sources, targets);
  return result;
}

void engine::run_on_portable_kernels(const Op& op, RunContext& context) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < context.input_count(); ++i) {
    inputs.push_back(context.has(i) ? context.input(i) : Tensor());
  }
  WeightCache cache;
  const auto backend = cpu_backend(Isa::kScalar);
  NodeRunner runner(*backend, nullptr);
  const NodeRunner::Result result =
      runner.prepare_and_run(op, inputs, context.output_count(), cache);
  for (size_t i = 0; i < result.outputs.size(); ++i) context.set(i, result.outputs[i]);
}

}  // namespace octavo

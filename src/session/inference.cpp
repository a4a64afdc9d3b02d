#include "octavo/inference.h"

#include "compile/compile.h"
#include "compile/nan_inputs.h"
#include "passes/analysis/audio_front_end.h"
#include "session/internals.h"

namespace octavo {

CompiledModel compile(const Model& model, const CompileOptions& options) {
  const CompileOptions chosen = resolved(options);
  Graph graph = engine_graph(model);
  ClippingProbe clipping(graph);
  std::vector<OutputTraits> traits = output_traits(graph);
  AudioFrontEnd front_end = find_audio_front_end(graph);
  std::vector<size_t> checked = inputs_that_hide_nan(graph);
  const auto backend = find_backend(chosen.device, parse_isa(chosen.isa));
  auto program = std::make_shared<Program>(
      backend->takes_lowered_graph() ? lower(std::move(graph)) : graph_of(model), backend);
  program->refuse_nan_in(std::move(checked));
  return Internals::make_compiled({.program = std::move(program),
                                   .options = chosen,
                                   .inputs = model.inputs(),
                                   .outputs = model.outputs(),
                                   .batcher = Batcher(graph_of(model)),
                                   .clipping = std::move(clipping),
                                   .output_traits = std::move(traits),
                                   .waveform_inputs = std::move(front_end.waveform_inputs)});
}

const std::vector<TensorInfo>& CompiledModel::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& CompiledModel::outputs() const { return state_->outputs; }
const CompileOptions& CompiledModel::options() const { return state_->options; }

std::vector<Tensor> CompiledModel::prepare(const Sample& sample) const {
  const Feed converted = state_->batcher.convert(sample);
  state_->batcher.require_pixel_range(sample);
  return state_->batcher.batch({&converted, 1}).tensors;
}

std::vector<Tensor> InferRequest::run_sample(const Sample& sample) {
  const Batcher& batcher = Internals::of(model()).batcher;
  const Feed converted = batcher.convert(sample);
  batcher.require_pixel_range(sample);
  const Batch batch = batcher.batch({&converted, 1});
  return batcher.outputs_of(run(batch.tensors), batch, 0);
}

}  // namespace octavo

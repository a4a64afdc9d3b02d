#include "octavo/inference.h"

#include "api/compile_options.h"
#include "api/internals.h"
#include "compile/compile.h"
#include "compile/nan_inputs.h"
#include "passes/audio_front_end.h"

namespace octavo {

CompiledModel compile(const Model& model, const CompileOptions& options) {
  const CompileOptions chosen = resolved(options);
  Graph graph = engine_graph(model);
  ClippingProbe clipping(graph);
  std::vector<OutputTraits> traits = output_traits(graph);
  AudioFrontEnd front_end = find_audio_front_end(graph);
  std::vector<size_t> checked = inputs_that_hide_nan(graph);
  const Device device = parse_device(chosen.device);
  auto program = std::make_shared<Program>(
      device == Device::kReference ? graph_of(model) : lower(std::move(graph)),
      parse_isa(chosen.isa), device);
  program->refuse_nan_in(std::move(checked));
  return Internals::make_compiled({.program = std::move(program),
                                   .options = chosen,
                                   .inputs = model.inputs(),
                                   .outputs = model.outputs(),
                                   .feeder = Feeder(graph_of(model)),
                                   .clipping = std::move(clipping),
                                   .output_traits = std::move(traits),
                                   .waveform_inputs = std::move(front_end.waveform_inputs)});
}

const std::vector<TensorInfo>& CompiledModel::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& CompiledModel::outputs() const { return state_->outputs; }
const CompileOptions& CompiledModel::options() const { return state_->options; }

std::vector<Tensor> CompiledModel::prepare(const Sample& sample) const {
  const Feed converted = state_->feeder.convert(sample);
  state_->feeder.require_pixel_range(sample);
  return state_->feeder.batch({&converted, 1}).tensors;
}

std::vector<Tensor> InferRequest::run_sample(const Sample& sample) {
  const Feeder& feeder = Internals::of(model()).feeder;
  const Feed converted = feeder.convert(sample);
  feeder.require_pixel_range(sample);
  const Batch batch = feeder.batch({&converted, 1});
  return feeder.outputs_of(run(batch.tensors), batch, 0);
}

}  // namespace octavo

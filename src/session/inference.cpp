#include "octavo/inference.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/threads/thread_pool.h"
#include "compile/compile.h"
#include "compile/nan_inputs.h"
#include "passes/analysis/audio_front_end.h"
#include "runtime/backend.h"
#include "session/internals.h"

namespace octavo {
namespace {

// Devices that only another runtime reaches, and the quantization target that exports to it.
struct ExportRoute {
  std::string_view target;
  std::string_view runtime;
  std::array<std::string_view, 8> devices;
};

constexpr std::array kRoutes = {
    ExportRoute{"tensorrt", "TensorRT", {"cuda", "nvidia", "tensorrt", "trt", "dla", "jetson"}},
    ExportRoute{"openvino",
                "OpenVINO",
                {"openvino", "intel", "npu", "vpu", "myriad", "hddl", "hetero", "multi"}},
};

std::string export_for(std::string_view device) {
  for (const ExportRoute& route : kRoutes) {
    for (const std::string_view name : route.devices) {
      if (name.empty() || !device.starts_with(name)) continue;
      return fmt::format("run the .onnx from 'octavo quantize --target {}' in {}", route.target,
                         route.runtime);
    }
  }
  return "write an .onnx with 'octavo quantize --target tensorrt' (NVIDIA), '--target openvino' "
         "(Intel) or '--target onnxruntime' (others), and run it in that runtime";
}

std::string resolved_device(std::string_view name) {
  std::string device = name.empty() ? "cpu" : lower_case(name);
  if (std::ranges::count(device_names(), device) == 0) {
    unsupported("Octavo's devices are {}. To reach '{}', {}", join(device_names(), " and "), name,
                export_for(device));
  }
  return device;
}

}  // namespace

int resolved_threads(int threads, int otherwise) {
  constexpr int kMaxThreads = 1024;
  if (threads < 0 || threads > kMaxThreads) {
    fail("{} threads were asked for; give 1 to {}, or 0 for all", threads, kMaxThreads);
  }
  return threads == 0 ? otherwise : threads;
}

CompileOptions resolved(const CompileOptions& options) {
  return {.threads = resolved_threads(options.threads, available_cores()),
          .isa = std::string(name_of(parse_isa(options.isa))),
          .device = resolved_device(options.device)};
}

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

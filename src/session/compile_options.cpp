#include "session/compile_options.h"

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/threads/thread_pool.h"

namespace octavo {
namespace {

// Another runtime's devices, and the export that reaches them.
struct Route {
  std::string_view target;
  std::string_view runtime;
  std::array<std::string_view, 8> devices;
};

constexpr std::array kRoutes = {
    Route{"tensorrt", "TensorRT", {"cuda", "nvidia", "tensorrt", "trt", "dla", "jetson"}},
    Route{"openvino",
          "OpenVINO",
          {"openvino", "intel", "npu", "vpu", "myriad", "hddl", "hetero", "multi"}},
};

std::string export_for(std::string_view device) {
  for (const Route& route : kRoutes) {
    for (const std::string_view name : route.devices) {
      if (name.empty() || !device.starts_with(name)) continue;
      return fmt::format("run the .onnx from 'octavo quantize --target {}' in {}", route.target,
                         route.runtime);
    }
  }
  return "write an .onnx with 'octavo quantize --target tensorrt' (NVIDIA), '--target openvino' "
         "(Intel) or '--target onnxruntime' (others), and run it in that runtime";
}

}  // namespace

Device parse_device(std::string_view name) {
  const std::string device = lower_case(name);
  if (device.empty() || device == "cpu") return Device::kCpu;
  if (device == "reference") return Device::kReference;
  unsupported("Octavo's devices are cpu and reference. To reach '{}', {}", name,
              export_for(device));
}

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
          .device = parse_device(options.device) == Device::kCpu ? "cpu" : "reference"};
}

}  // namespace octavo

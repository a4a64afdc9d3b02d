// Checks CompileOptions, and fills in their defaults.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/threads/thread_pool.h"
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

}  // namespace octavo

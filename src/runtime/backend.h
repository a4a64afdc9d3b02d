// A backend is what a device contributes to the runtime: op kernels, and the memory that they work
// in. All backends share the planner and the executor, and the compiler unless they opt out of it.
// A node for which the backend has no kernel runs on its operator's reference code.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/isa.h"
#include "runtime/op_kernel.h"

namespace octavo {

// Immutable, and shared among programs and threads.
class Backend {
 public:
  virtual ~Backend() = default;

  // Returns the op kernel for a node, or nothing if the backend does not support the node.
  virtual std::optional<OpKernel> prepare(const StaticNode& node) const = 0;

  // Memory for a request's arena or scratch buffers, which the host can address.
  virtual std::shared_ptr<std::byte> allocate(int64_t bytes) const;

  // Whether it takes the lowered graph, which the compiler has rewritten into fused operators. If
  // not, it runs every node of the model as it is written, on the reference code, with no fusion,
  // constant folding or reuse of memory.
  virtual bool takes_lowered_graph() const { return true; }
};

std::shared_ptr<const Backend> cpu_backend(Isa isa);
// `kernels` must outlive the backend and all that it prepares.
std::shared_ptr<const Backend> cpu_backend(const kernels::Kernels& kernels);

// The backend for a name of CompileOptions::device, or null if there is no such device.
std::shared_ptr<const Backend> find_backend(std::string_view device, Isa isa);
std::vector<std::string> device_names();

}  // namespace octavo

#include "runtime/backend.h"

namespace octavo {
namespace {

// The oracle: it has no op kernels, so every node runs on the reference code.
class ReferenceBackend : public Backend {
 public:
  std::optional<OpKernel> prepare(const StaticNode& /*node*/) const override { return {}; }
  bool takes_lowered_graph() const override { return false; }
};

std::shared_ptr<const Backend> reference_backend(Isa /*isa*/) {
  return std::make_shared<ReferenceBackend>();
}

struct Device {
  std::string_view name;
  std::shared_ptr<const Backend> (*make_backend)(Isa isa);
};
constexpr Device kDevices[] = {{"cpu", cpu_backend}, {"reference", reference_backend}};

}  // namespace

std::shared_ptr<std::byte> Backend::allocate(int64_t bytes) const {
  return HugePages().allocate(bytes);
}

std::shared_ptr<const Backend> find_backend(std::string_view device, Isa isa) {
  for (const Device& each : kDevices) {
    if (each.name == device) return each.make_backend(isa);
  }
  return nullptr;
}

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  for (const Device& each : kDevices) names.emplace_back(each.name);
  return names;
}

}  // namespace octavo

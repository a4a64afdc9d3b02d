#include "ops/registry.h"

#include "base/error.h"
#include "ops/families.h"

namespace octavo::ops {

void Registry::insert(Op (*make_default)(), std::string_view family) {
  Op op = make_default();
  const std::string_view name = op.name();
  const bool added = entries_.emplace(name, Entry{std::move(op), family}).second;
  OCTAVO_ASSERT(added);
}

std::optional<Op> Registry::make(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return std::nullopt;
  return found->second.defaults.clone();
}

const Registry& registry() {
  static const Registry all = [] {
    Registry result;
    register_activation(result);
    register_binary(result);
    register_control_flow(result);
    register_convolution(result);
    register_detection(result);
    register_generate(result);
    register_indexing(result);
    register_matrix(result);
    register_movement(result);
    register_normalization(result);
    register_pooling(result);
    register_quantization(result);
    register_recurrent(result);
    register_reduce(result);
    register_resize(result);
    register_sampling(result);
    register_shape(result);
    register_sorting(result);
    register_unary(result);
    return result;
  }();
  return all;
}

}  // namespace octavo::ops

// Output tensors that are reused from run to run, so that a run in steady state allocates nothing.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace octavo {

// Whether the tensor has this type, which must be static. It allocates nothing.
bool has_type(const Tensor& tensor, const TensorType& type);

// Releases a tensor's elements but keeps the memory for its shape, so that assigning another tensor
// of the same rank allocates nothing.
inline void release(Tensor& tensor) {
  const Tensor none;
  tensor = none;
}

// Throws if one of the caller's `outputs` overlaps an input or another output.
void check_apart(const Graph& graph, std::span<const Tensor> inputs,
                 std::span<const Tensor> outputs);

class OutputStore {
 public:
  explicit OutputStore(size_t outputs) : entries_(outputs) {}

  // Returns the previous run's tensor for this output, if it has this type and the caller has kept
  // no copy of it. Otherwise returns a new tensor.
  const Tensor& tensor_for(size_t output, const TensorType& type);

 private:
  struct Entry {
    std::shared_ptr<std::byte> memory;
    Tensor tensor;
  };

  std::vector<Entry> entries_;
};

}  // namespace octavo

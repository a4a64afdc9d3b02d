#include "runtime/output_store.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/memory.h"

namespace octavo {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  return a.size() > 0 && b.size() > 0 && std::less()(a.bytes(), b.bytes() + b.byte_size()) &&
         std::less()(b.bytes(), a.bytes() + a.byte_size());
}

}  // namespace

bool has_type(const Tensor& tensor, const TensorType& type) {
  return tensor && tensor.dtype() == type.dtype &&
         std::ranges::equal(tensor.shape(), *type.dims, [](Dim a, Dim b) { return a == b; });
}

void check_apart(const Graph& graph, std::span<const Tensor> inputs,
                 std::span<const Tensor> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]) continue;
    const auto check = [&](const Tensor& other, std::string_view kind, const Port& port) {
      if (!overlap(outputs[i], other)) return;
      fail("the tensor for output '{}' overlaps that for {} '{}'; give it memory of its own",
           graph.outputs()[i].name, kind, port.name);
    };
    for (size_t j = 0; j < inputs.size(); ++j) check(inputs[j], "input", graph.inputs()[j]);
    for (size_t j = 0; j < i; ++j) check(outputs[j], "output", graph.outputs()[j]);
  }
}

const Tensor& OutputStore::tensor_for(size_t output, const TensorType& type) {
  auto& [memory, tensor] = entries_[output];
  // Taking a copy before counting synchronizes with a thread that has just dropped its own copy.
  constexpr long kOurCopies = 3;
  if (!has_type(tensor, type) || std::shared_ptr(memory).use_count() > kOurCopies) {
    Shape shape = type.shape();
    memory = allocate(element_count(shape) * size_of(type.dtype));
    tensor = Tensor::view(type.dtype, std::move(shape), memory.get(), memory);
  }
  return tensor;
}

}  // namespace octavo

// Fingerprints: 64-bit hashes of values, graphs and choices, which key the caches of a search.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ir/graph.h"
#include "quant/recipe/choices.h"

namespace octavo::tuning {

class Fingerprint {
 public:
  template <class T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void add(T number) { add_bytes(std::as_bytes(std::span(&number, 1))); }

  void add(std::string_view text) { add_bytes(std::as_bytes(std::span(text))); }
  void add(const Tensor& tensor);
  void add(const Subgraph& body);
  void add_op(const Op& op);

  template <class T>
  void add(const std::vector<T>& items) {
    add(items.size());
    for (const T& item : items) add(item);
  }

  template <class T>
  void add(const std::optional<T>& item) {
    add(item.has_value());
    if (item) add(*item);
  }

  uint64_t value() const { return state_; }

 private:
  void add_bytes(std::span<const std::byte> bytes);

  uint64_t state_ = 0;
};

// Returns, by value index, a hash of the computation that leads from the inputs to each used value.
// Values with equal fingerprints are equal, also across graphs that take the same inputs.
std::vector<uint64_t> value_fingerprints(const Graph& graph);

// The fingerprint that value_fingerprints() gives to the graph's input at this position.
inline uint64_t input_fingerprint(size_t input) { return input + 1; }

uint64_t fingerprint_of(const Graph& graph);  // Hashes its outputs. Recipes use another hash.

// Hashes the choices for tensors and layers. It ignores `reason`, `pinned`, the scheme and the
// target.
uint64_t fingerprint_of(const quant::Choices& choices);

}  // namespace octavo::tuning

// The constants with which an .oct file encodes a graph. None of them may ever change.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "ir/op.h"

namespace octavo::oct {

inline constexpr std::string_view kGraphTag = "GRPH";
inline constexpr std::string_view kDataTag = "DATA";

// How deeply graphs may nest, counting the main graph as well as control-flow bodies. The reader
// recurses, so without a limit a file could overflow its stack.
inline constexpr int kMaxDepth = 64;

// The kind of a Dim (ir/type.h). The last two are symbols, with and without a name.
enum class DimKind : uint8_t { kUnknown, kNumber, kNamed, kAnonymous };

// The type code that precedes the value of an operator's field. An optional has its value's code.
template <class T>
constexpr uint64_t field_code() {
  if constexpr (requires(T field) { field.has_value(); }) {
    return field_code<typename T::value_type>();
  } else {
    constexpr bool kIs[] = {std::is_same_v<T, bool>,   std::is_same_v<T, int64_t>,
                            std::is_same_v<T, float>,  std::is_same_v<T, std::string>,
                            std::is_same_v<T, DType>,  std::is_same_v<T, Ints>,
                            std::is_same_v<T, Floats>, std::is_same_v<T, Strings>,
                            std::is_same_v<T, Tensor>, std::is_same_v<T, Subgraph>};
    uint64_t code = 0;
    while (!kIs[code]) ++code;
    return code + 1;
  }
}

template <class T>
inline constexpr uint64_t kFieldCode = field_code<T>();

// Returns the operator of this name with default fields, or nullopt if the name is unknown.
std::optional<Op> default_operator(std::string_view name);

}  // namespace octavo::oct

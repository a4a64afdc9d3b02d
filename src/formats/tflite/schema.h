// The numbers that TFLite's schema gives to operators, their options and element types.
#pragma once

#include <cstdint>
#include <string>

#include "formats/common/attributes.h"
#include "formats/tflite/flat_table.h"

namespace octavo::tflite {

inline constexpr int32_t kCustomOperator = 32;

// Such as "CONV_2D".
std::string operator_name(int32_t code);

// The options of a builtin operator, under the schema's names and with its defaults filled in.
// `kind` is their place in the union BuiltinOptions. A field that is newer than this code appears
// as an attribute that nothing can read.
Attributes read_options(int kind, const FlatTable& table);

// How the file stores a tensor's elements.
struct ElementType {
  enum class Storage {
    kPlain,
    kNibbles,  // 4-bit integers, two to a byte. They are widened to `dtype`.
    kComplex,  // Pairs of `dtype`. In the graph, the pair is one more axis, the last.
    kUnsupported,
  };
  DType dtype = DType::kFloat32;
  Storage storage = Storage::kPlain;
  const char* name = "float32";
};

ElementType element_type(int code);

}  // namespace octavo::tflite

// Custom operators, which an extension library implements (include/octavo/c_extension.h).
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/op.h"
#include "octavo/c_extension.h"

namespace octavo::ops {

// This one struct stands for every custom operator. Its attributes are flattened into lists of
// numbers and strings, so that it is stored like any other operator.
struct Custom {
  // The order of these types is part of the .oct format, since `kinds` stores their indices.
  using Attribute = std::variant<int64_t, float, std::string, Ints, Floats, Strings>;

  void add_attribute(std::string name, const Attribute& value);
  std::vector<std::pair<std::string, Attribute>> attributes() const;

  std::string type;   // The domain, a dot and the name.
  int64_t opset = 1;  // The version of that domain that the model uses.

  // For each attribute: its name, the index of its type in Attribute, and how many items of `ints`,
  // `floats` or `strings` belong to it.
  Strings names;
  Ints kinds;
  Ints counts;
  Ints ints;
  Floats floats;
  Strings strings;
  OCTAVO_OP(Custom, type, opset, names, kinds, counts, ints, floats, strings);
};

// Registers all of an extension's operators until the process ends, or throws and registers none.
void add_custom_operators(const octavo_operators& extension);

bool is_custom_operator(std::string_view type);

}  // namespace octavo::ops

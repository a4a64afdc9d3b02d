// Finds operators by name, for the importers, for .oct files and for the list in the manual.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "ir/op.h"

namespace octavo::ops {

class Registry {
 public:
  struct Entry {
    Op defaults;              // The operator with its default attributes.
    std::string_view family;  // The name of the header that declares it, such as "unary".
  };

  template <class... Ts>
  void add(std::string_view family) {
    (insert([]() -> Op { return Ts{}; }, family), ...);
  }

  // A new operator with default attributes, whose fields() may be set; nullopt for an unknown name.
  std::optional<Op> make(std::string_view name) const;

  const std::map<std::string_view, Entry>& entries() const { return entries_; }

 private:
  void insert(Op (*make_default)(), std::string_view family);

  std::map<std::string_view, Entry> entries_;
};

// All of Octavo's operators, apart from the engine's fused ones and those of extensions.
const Registry& registry();

}  // namespace octavo::ops

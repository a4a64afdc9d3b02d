// The typed attributes of a node in a model file. It tracks which of them the importer has read, so
// that an attribute that Octavo does not know is refused and never dropped silently.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.h"
#include "ir/op.h"

namespace octavo {

class Attributes {
 public:
  // Booleans are integers. std::monostate stands for a kind of value that no rule can read.
  using Value = std::variant<std::monostate, int64_t, float, std::string, DType, Ints, Floats,
                             Strings, Tensor, Subgraph>;

  void set(std::string name, Value value);
  bool has(std::string_view name) const { return entries_.contains(name); }

  // Returns the attribute if it is present, and marks it as read; has() does not. T is bool or one
  // of Value's types. An integer may be read as a float, and an empty list as a list of any type;
  // any other mismatch throws.
  template <class T>
  std::optional<T> find(std::string_view name);

  // Throws if the attribute is missing.
  template <class T>
  T get(std::string_view name) {
    std::optional<T> value = find<T>(name);
    if (!value) fail("attribute '{}' is missing", name);
    return *std::move(value);
  }

  template <class T>
  T get(std::string_view name, std::type_identity_t<T> fallback) {
    return find<T>(name).value_or(std::move(fallback));
  }

  // Marks attributes as read. Use it for those that cannot change the result of inference.
  void ignore(std::initializer_list<std::string_view> names);

  // Throws, as unsupported, if any attribute was neither read nor ignored.
  void expect_all_read() const;

 private:
  struct Entry {
    Value value;
    bool read = false;
  };
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace octavo

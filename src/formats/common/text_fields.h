// The settings of a layer in a format that is text. They have no type until a rule asks for one,
// and remember being read, so that none is dropped silently.
#pragma once

#include <initializer_list>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace octavo {

class TextFields {
 public:
  // A name may be added many times, which makes a list.
  void add(std::string name, std::string value);
  TextFields& add_group(std::string name);

  bool has(std::string_view name) const;

  // T is bool, int64_t, float or std::string. These throw if the text is no such value.
  template <class T>
  std::vector<T> list(std::string_view name);

  // Throws if there is more than one.
  template <class T>
  std::optional<T> find(std::string_view name);

  // Throws if there is none.
  template <class T>
  T get(std::string_view name);

  template <class T>
  T get(std::string_view name, std::type_identity_t<T> fallback) {
    return find<T>(name).value_or(std::move(fallback));
  }

  // One of `choices`, in any case, as it is spelt there. The first of them is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);

  std::vector<TextFields*> groups(std::string_view name);

  // An empty group if there is none. Throws if there is more than one.
  TextFields& group(std::string_view name);

  // For settings, or whole groups of them, that cannot change the result of inference.
  void ignore(std::initializer_list<std::string_view> names);

  // Throws, as unsupported, if any setting here or in a group was neither read nor ignored.
  void expect_all_read() const;

 private:
  enum class Use { kNone, kRead, kIgnored };
  struct Value {
    std::string name;
    std::string text;
    Use use = Use::kNone;
  };

  void list_unread(const std::string& prefix, std::vector<std::string>& unread) const;

  std::string name_;
  Use use_ = Use::kNone;
  std::vector<Value> values_;
  std::list<TextFields> groups_;
};

}  // namespace octavo

// The settings of a layer in a text format (Caffe's prototxt, OpenVINO's XML), as a tree of named
// values and groups. A value stays text until an import rule asks for it as some type. Reads are
// tracked, so that a setting that Octavo does not know is refused and never dropped silently.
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

  // Returns all values of a name, and marks them as read; has() does not. T is int64_t, float or
  // std::string, and for find() and get() also bool. Text that does not parse as a T throws.
  template <class T>
  std::vector<T> list(std::string_view name);

  // Returns the only value of a name, if it has any. Throws if it has more than one.
  template <class T>
  std::optional<T> find(std::string_view name);

  // Returns the only value of a name. Throws if there is none.
  template <class T>
  T get(std::string_view name);

  template <class T>
  T get(std::string_view name, std::type_identity_t<T> fallback) {
    return find<T>(name).value_or(std::move(fallback));
  }

  // Returns the entry of `choices` that the value matches, ignoring case. Returns the first if the
  // setting is missing, and throws if it matches none.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);

  std::vector<TextFields*> groups(std::string_view name);

  // Returns the only group of a name, or an empty one if there is none. Throws if there are more.
  TextFields& group(std::string_view name);

  // Marks settings or whole groups as read. Use it for those that cannot change the result.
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

// Writing JSON that may stand inside a <script> element.
#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace octavo {

// The visible form of the text, quoted.
std::string json_string(std::string_view text);

// A value, encoded. A number has six digits; one that is not finite is the string "nan" or "inf".
class JsonText {
 public:
  JsonText() = default;  // null
  JsonText(const std::string& text) : encoded_(json_string(text)) {}
  JsonText(const char* text) : encoded_(json_string(text)) {}
  JsonText(bool value) : encoded_(value ? "true" : "false") {}
  JsonText(double number);
  template <std::integral T>
  JsonText(T number) : encoded_(std::to_string(number)) {}

  template <class T>
  JsonText(const std::optional<T>& value) : JsonText(value ? JsonText(*value) : JsonText()) {}

  template <class T>
  JsonText(const std::vector<T>& items)
      : JsonText(list(items, [](const T& item) { return item; })) {}

  template <class Items, class Convert>
  static JsonText list(const Items& items, const Convert& convert) {
    JsonText json;
    json.encoded_ = "[]";
    for (const auto& item : items) json.append(JsonText(convert(item)).encoded_);
    return json;
  }

  static JsonText object(std::initializer_list<std::pair<const char*, JsonText>> members);

  // Adds a member to an object.
  void set(const char* key, const JsonText& value);

  const std::string& encoded() const { return encoded_; }

 private:
  void append(const std::string& item);

  std::string encoded_ = "null";
};

}  // namespace octavo

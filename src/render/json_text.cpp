#include "render/json_text.h"

#include <fmt/core.h>

#include <cmath>

#include "render/markup.h"

namespace octavo {

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : visible_text(text)) {
    const bool special = c == '"' || c == '\\' || c == '<' || c == '&';
    quoted += special ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + '"';
}

JsonText::JsonText(double number) : encoded_(fmt::format("{:.6g}", number)) {
  if (!std::isfinite(number)) encoded_ = json_string(std::isnan(number) ? "nan" : encoded_);
}

JsonText JsonText::object(std::initializer_list<std::pair<const char*, JsonText>> members) {
  JsonText json;
  json.encoded_ = "{}";
  for (const auto& [key, value] : members) json.set(key, value);
  return json;
}

void JsonText::set(const char* key, const JsonText& value) {
  append(json_string(key) + ":" + value.encoded_);
}

void JsonText::append(const std::string& item) {
  encoded_.insert(encoded_.size() - 1, encoded_.size() > 2 ? "," + item : item);
}

}  // namespace octavo

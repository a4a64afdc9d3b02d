#include "render/json.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "render/escaping.h"

namespace octavo {
namespace {

void make_displayable(Json& value, int digits) {
  if (value.is_structured()) {
    for (Json& item : value) make_displayable(item, digits);
  } else if (value.is_string()) {
    value = visible_text(value.get<std::string>());
  } else if (value.is_number_float()) {
    auto number = value.get<double>();
    const std::string text = std::isnan(number) ? "nan" : fmt::format("{:.{}g}", number, digits);
    std::from_chars(text.data(), text.data() + text.size(), number);
    value = std::isfinite(number) ? Json(number) : Json(text);
  }
}

}  // namespace

std::string indented_json(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::string script_safe_json(Json value, int digits) {
  make_displayable(value, digits);
  std::string text;
  for (const char c : value.dump()) {
    text += c == '<' ? "\\u003c" : c == '&' ? "\\u0026" : std::string_view(&c, 1);
  }
  return text;
}

}  // namespace octavo

// The old builder's interface over Json, for report/quantize_page.cpp until that is converted.
#pragma once

#include <nlohmann/json.hpp>

#include "render/json.h"

namespace octavo {

struct JsonText {
  JsonText(Json json = {}) : value(std::move(json)) {}
  void set(const char* key, const Json& member) { value[key] = member; }
  std::string encoded() const { return script_safe_json(value); }
  friend void to_json(Json& json, const JsonText& text) { json = text.value; }

  Json value;
};

}  // namespace octavo

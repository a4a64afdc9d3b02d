#include "render/json.h"

#include <gtest/gtest.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace octavo {
namespace {

TEST(IndentedJson, StaysValidWhateverItIsGiven) {
  const Json json = {{"a\"\n", "\xff"}, {"b", std::nan("")}, {"c", std::vector<int>{}}};
  EXPECT_EQ(indented_json(json), "{\n  \"a\\\"\\n\": \"\\ufffd\",\n  \"b\": null,\n  \"c\": []\n}");
}

TEST(ScriptSafeJson, CannotEndItsElementAndShowsStrayBytes) {
  const Json json = {{"name", "</script>&\n\xff"}};
  EXPECT_EQ(script_safe_json(json), R"({"name":"\u003c/script>\u0026\\x0a\\xff"})");
}

TEST(ScriptSafeJson, RoundsFloatsAndNamesThoseThatAreNotFinite) {
  const Json json = {{"z", {1.0 / 3, -NAN, INFINITY, -INFINITY, 123456789}},
                     {"a", {std::optional<int>(), std::optional(2)}}};
  EXPECT_EQ(script_safe_json(json, 6),
            R"({"z":[0.333333,"nan","inf","-inf",123456789],"a":[null,2]})");
  EXPECT_EQ(Json::parse(script_safe_json(1.0 / 3)), 1.0 / 3);
}

}  // namespace
}  // namespace octavo

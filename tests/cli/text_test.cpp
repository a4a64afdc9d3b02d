#include "cli/terminal/text.h"

#include <gtest/gtest.h>

#include <cmath>

#include "cli/terminal/json.h"
#include "cli/terminal/table.h"

namespace octavo::cli {
namespace {

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");           // CSI
  EXPECT_EQ(printable("\xff\xe2\x80"), "\\xff\\xe2\\x80");  // Broken UTF-8.
  EXPECT_EQ(printable("Größe 猫"), "Größe 猫");
}

TEST(Wrapped, BreaksAtSpacesOrElseAtTheMargin) {
  const std::string word(50, 'x');
  EXPECT_EQ(wrapped("> ", word + " " + word, 2), "> " + word + "\n  " + word + "\n");
  EXPECT_EQ(wrapped("", word + word), std::string(80, 'x') + "\n" + std::string(20, 'x') + "\n");
}

TEST(Table, AlignsColumnsAndShortensTheWidest) {
  Table table("<>");
  table.add({"é", "1"});
  table.add({"abc", "22"});
  EXPECT_EQ(table.to_string(), "  é     1\n  abc  22\n");
  Table wide("<>");
  wide.add({"start" + std::string(200, '-') + "end", "22"});
  const std::string line = wide.to_string();
  EXPECT_EQ(line.size(), kColumns + 1);
  EXPECT_TRUE(line.starts_with("  start") && line.ends_with("end  22\n")) << line;
}

TEST(Json, StaysValidWhateverItIsGiven) {
  const Json json =
      Json::object({{"a\"\n", "\xff"}, {"b", std::nan("")}, {"c", std::vector<int>{}}});
  EXPECT_EQ(json.dump(), "{\n  \"a\\\"\\n\": \"\\ufffd\",\n  \"b\": null,\n  \"c\": []\n}\n");
}

}  // namespace
}  // namespace octavo::cli

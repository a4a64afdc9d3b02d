#include "cli/terminal/text.h"

#include <gtest/gtest.h>

#include "cli/terminal/table.h"

namespace octavo::cli {
namespace {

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

}  // namespace
}  // namespace octavo::cli

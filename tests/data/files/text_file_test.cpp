#include "data/files/text_file.h"

#include <gtest/gtest.h>

#include "support/checks.h"
#include "support/files.h"

namespace octavo::testing {
namespace {

TEST(ReadText, DecodesEachEncodingToUtf8) {
  using namespace std::string_literals;
  const TempFolder folder;
  for (const std::string& bytes :
       {"é€\n"s, "\xef\xbb\xbfé€\r\n"s, "\xe9\x80\n"s, "\xff\xfe\xe9\0\xac\x20\n\0"s,
        "\xe9\0\xac\x20\n\0"s, "\xfe\xff\0\xe9\x20\xac\0\n"s, "\0\xe9\x20\xac\0\n"s}) {
    EXPECT_EQ(read_text(folder.write("a.txt", bytes)), "é€\n");
  }
  EXPECT_EQ(read_text(folder.write("a.txt", std::string(100'000, '\xe9'))).size(), 200'000);
  EXPECT_EQ(read_text(folder.write("a.txt", "")), "");
}

TEST(ReadText, RefusesBytesThatContradictTheByteOrderMark) {
  const TempFolder folder;
  const std::string path = folder.write("a.txt", "\xef\xbb\xbfsaut\xe9 1\n");
  EXPECT_TRUE(refuses([&] { read_text(path); }, {"a.txt", "save it as UTF-8"}));
}

}  // namespace
}  // namespace octavo::testing

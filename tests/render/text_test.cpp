#include <gtest/gtest.h>

#include "render/csv.h"
#include "render/markup.h"

namespace octavo {
namespace {

TEST(Markup, LeavesNothingThatCouldOpenOrCloseATagOrAnAttribute) {
  EXPECT_EQ(escaped_markup("<b a=\"1\" c='&'>"), "&#60;b a=&#34;1&#34; c=&#39;&#38;&#39;&#62;");
}

TEST(Markup, KeepsCharactersAndShowsWhatIsNone) {
  EXPECT_EQ(visible_text("größe/层/😀"), "größe/层/😀");
  EXPECT_EQ(visible_text("a\nb\x1b"), "a\\x0ab\\x1b");
  EXPECT_EQ(visible_text("\xE0\x80\xBC"), "\\xe0\\x80\\xbc") << "an overlong '<'";
  EXPECT_EQ(visible_text("\xED\xA0\x80"), "\\xed\\xa0\\x80") << "a surrogate";
  EXPECT_EQ(visible_text("\xE5\xB1"), "\\xe5\\xb1") << "cut short";
}

TEST(Csv, QuotesTextAndDefusesFormulas) {
  EXPECT_EQ(csv_row({"a,\"b\"", "=1+1", " @x", "a-b", "", -1.5, 7}),
            "\"a,\"\"b\"\"\",\"'=1+1\",\"' @x\",\"a-b\",\"\",-1.5,7\r\n");
}

}  // namespace
}  // namespace octavo

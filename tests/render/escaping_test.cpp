#include <gtest/gtest.h>

#include "render/escaping.h"

namespace octavo {
namespace {

TEST(Markup, LeavesNothingThatCouldOpenOrCloseATagOrAnAttribute) {
  EXPECT_EQ(escaped_markup("<b a=\"1\" c='&'>"), "&#60;b a=&#34;1&#34; c=&#39;&#38;&#39;&#62;");
}

TEST(VisibleText, KeepsValidUtf8AndEscapesTheRest) {
  EXPECT_EQ(visible_text("größe/层/😀"), "größe/层/😀");
  EXPECT_EQ(visible_text("a\nb\x1b"), "a\\x0ab\\x1b");
  EXPECT_EQ(visible_text("\xE0\x80\xBC"), "\\xe0\\x80\\xbc") << "an overlong '<'";
  EXPECT_EQ(visible_text("\xED\xA0\x80"), "\\xed\\xa0\\x80") << "a surrogate";
  EXPECT_EQ(visible_text("\xE5\xB1"), "\\xe5\\xb1") << "cut short";
}

TEST(VisibleText, EscapesBidirectionalMarks) {
  EXPECT_EQ(visible_text("\xe2\x80\x8e"), "\\xe2\\x80\\x8e");  // U+200E
  EXPECT_EQ(visible_text("\xe2\x80\x8f"), "\\xe2\\x80\\x8f");  // U+200F
  EXPECT_EQ(visible_text("\xd8\x9c"), "\\xd8\\x9c");           // U+061C
  EXPECT_EQ(visible_text("\xe2\x80\x8d"), "\xe2\x80\x8d") << "a joiner reorders nothing";
}

TEST(VisibleText, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(visible_text("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(visible_text("\xc2\x9b"), "\\xc2\\x9b");           // CSI
  EXPECT_EQ(visible_text("\xff\xe2\x80"), "\\xff\\xe2\\x80");  // Broken UTF-8.
  EXPECT_EQ(visible_text("Größe 猫"), "Größe 猫");
}

}  // namespace
}  // namespace octavo

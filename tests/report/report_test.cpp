#include "octavo/report.h"

#include <gtest/gtest.h>

#include <filesystem>

namespace octavo {
namespace {

TEST(ShareablePath, NamesNoFolderOutsideTheWorkingOne) {
  EXPECT_EQ(shareable_path("/home/x/data/"), "data");
  EXPECT_EQ(shareable_path("../../home/x/data"), "data");
  EXPECT_EQ(shareable_path("./a/../../x/data/"), "data");
  EXPECT_EQ(shareable_path("../.."), "..");
}

TEST(ShareablePath, KeepsThePathWithinTheWorkingFolder) {
  for (const char* path : {"", "./data/a.png", "a/../b/", "..a/b", "sample 5"})
    EXPECT_EQ(shareable_path(path), path);
  EXPECT_EQ(shareable_path(std::filesystem::current_path() / "data/a.png"), "data/a.png");
}

TEST(ScoreStyle, OnlyTopWithANumberIsTopK) {
  EXPECT_EQ(style_of_score("top5").title, "top-5");
  EXPECT_EQ(style_of_score("top5").unit, "%");
  EXPECT_EQ(style_of_score("topic_loss").title, "topic_loss");
  EXPECT_EQ(style_of_score("topic_loss").unit, "");
}

}  // namespace
}  // namespace octavo

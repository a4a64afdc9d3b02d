#include "octavo/report.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "ops/nn/matrix.h"
#include "support/checks.h"
#include "support/models.h"
#include "support/sketch.h"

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

TEST(QuantizePage, ShowsTheClassesOfTheChosenOutput) {
  testing::Sketch s;
  const ValueId x = s.input({1, 24});
  s.graph.add_output("features", s(ops::Relu{}, {x}));
  s.graph.add_output("scores", s(ops::MatMul{}, {x, s.random({24, 10})}));
  const Model model = testing::model_of(s.graph);
  testing::ListDataset data;
  for (int i = 0; i < 20; ++i) data.add(testing::random_tensor({1, 24}, 500 + i), i % 10);
  const QuantizeResult result =
      quantize(model, data, {.engine = {.threads = 1}, .scoring = {.output = 1}});
  EXPECT_NE(report_page(result, model, &data).find("\"before\":{"), std::string::npos);
}

TEST(ScoreStyle, OnlyTopWithANumberIsTopK) {
  EXPECT_EQ(style_of_score("top5").title, "top-5");
  EXPECT_EQ(style_of_score("top5").unit, "%");
  EXPECT_EQ(style_of_score("topic_loss").title, "topic_loss");
  EXPECT_EQ(style_of_score("topic_loss").unit, "");
}

}  // namespace
}  // namespace octavo

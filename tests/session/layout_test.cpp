#include "octavo/layout.h"

#include "session/ports.h"
#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

TEST(Layout, PrintsInBracketsAndReadsThatBack) {
  const std::pair<const char*, const char*> cases[] = {
      {"nc??", "[N,C,?,?]"},
      {"BC", "[N,C]"},
      {"", "[...]"},
      {"N...C", "[N,...,C]"},
      {"...hw", "[...,H,W]"},
      {"[batch, Channels,depth,height,width]", "[N,C,D,H,W]"},
      {"[n,time_1,...,?]", "[N,TIME_1,...,?]"},
      {"[time]", "[TIME]"},
      {"**SCALAR**", "**SCALAR**"}};
  for (const auto& [text, printed] : cases) {
    const Layout layout(text);
    EXPECT_EQ(layout.to_string(), printed);
    EXPECT_EQ(Layout(printed), layout) << text;
    EXPECT_EQ(Layout(layout_text(layout)), layout) << text;
  }
  EXPECT_TRUE(Layout("...").empty());
  EXPECT_EQ(Layout::scalar().rank(), 0);
}

TEST(Layout, RefusesWhatBreaksTheGrammar) {
  const std::pair<const char*, const char*> cases[] = {
      {"NCHN", "repeated"}, {"[batch,n]", "repeated"},    {"[n,,c]", "empty"},
      {"[]", "empty"},      {"N...C...", "one ellipsis"}, {"N.C", "stray"},
      {"N....C", "stray"},  {"[n,c", "bracket"},          {"N-C", "not a name"}};
  for (const auto& test : cases) {
    EXPECT_TRUE(refuses([&] { (void)Layout(test.first); }, {test.first, test.second}));
  }
}

TEST(Layout, CountsFromTheEndAfterAnEllipsis) {
  const Layout layout("N...HC");
  EXPECT_EQ(layout.index_of("batch"), 0);
  EXPECT_EQ(layout.index_of("c"), -1);
  EXPECT_EQ(layout.axes(4), (Strings{"N", "?", "H", "C"}));
  EXPECT_FALSE(layout.rank());
  EXPECT_FALSE(Layout("N?").has("?"));
  EXPECT_TRUE(refuses([&] { layout.index_of("W"); }, {"no axis W"}));
  EXPECT_TRUE(refuses([&] { layout.axes(2); }, {"rank 2"}));
  EXPECT_TRUE(refuses([] { Layout("NC").axes(3); }, {"rank 3"}));
}

TEST(Layout, MatchesNamesAndKeepsUnnamedAxesInOrder) {
  const auto order = [](const char* from, const char* to, int64_t rank) {
    return Layout(from).permutation_to(Layout(to), rank);
  };
  EXPECT_EQ(order("NHWC", "NCHW", 4), (Ints{0, 3, 1, 2}));
  EXPECT_EQ(order("N??C", "NC??", 4), (Ints{0, 3, 1, 2}));
  EXPECT_EQ(order("NC...", "N...C", 5), (Ints{0, 2, 3, 4, 1}));
  EXPECT_EQ(order("NHWC", "?C??", 4), (Ints{0, 3, 1, 2}));
  EXPECT_TRUE(refuses([&] { order("NHWC", "NCHD", 4); }, {"no axis D"}));
}

TEST(Layout, IsGuessedFromAnImagesShapeButNeverSaved) {
  const Model model = relu_model({{1, 3, 8, 8}, {1, 8, 8, 3}, {1, 100}});
  EXPECT_EQ(guess_layout(model.inputs()[0]), Layout("NCHW"));
  EXPECT_EQ(guess_layout(model.inputs()[1]), Layout("NHWC"));
  EXPECT_TRUE(guess_layout(model.inputs()[2]).empty());
  EXPECT_TRUE(model.inputs()[0].layout.empty());
}

}  // namespace
}  // namespace octavo::testing

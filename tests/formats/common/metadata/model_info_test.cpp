#include "formats/common/metadata/model_info.h"

#include <gtest/gtest.h>

#include "support/files.h"

namespace octavo {
namespace {

class ModelInfo : public ::testing::Test {
 public:
  void read(std::map<std::string, std::string> metadata) {
    graph.metadata = std::move(metadata);
    read_model_info(graph, folder.path("net.v2.xml"),
                    {.warning = [&](std::string_view text) { warnings.emplace_back(text); }});
  }

  testing::TempFolder folder;
  Graph graph;
  Strings warnings;
};

TEST_F(ModelInfo, ReadsAPythonDictionaryInTheOrderOfItsNumbers) {
  read(
      {{"names", "{1: \"jack-o'-lantern\", 0: 'a, b: c', 2: '007', 3: 'null'}"}, {"stride", "32"}});
  EXPECT_EQ(graph.metadata[kClassNamesKey], "a, b: c\njack-o'-lantern\n007\nnull");
  EXPECT_EQ(graph.metadata[kStrideKey], "32");
  EXPECT_EQ(warnings, Strings());
}

TEST_F(ModelInfo, PrefersTheModelsOwnEntriesToTheFileBesideIt) {
  folder.write("net.v2.yaml", "stride: [8.0, 64.0]\nnames:\n- other\n");
  read({{"names", "['cat', 'dog']"}});
  EXPECT_EQ(graph.metadata[kClassNamesKey], "cat\ndog");
  EXPECT_EQ(graph.metadata[kStrideKey], "64");
}

TEST_F(ModelInfo, ReadsTheMetadataFileOfAnExportFolder) {
  folder.write("metadata.yaml", "task: detect\nnames:\n  0: no\n  1: \"two\\nlines\"\n");
  read({});
  EXPECT_EQ(graph.metadata[kClassNamesKey], "no\ntwo lines");
  EXPECT_FALSE(graph.metadata.contains(kStrideKey));
}

TEST_F(ModelInfo, WarnsOfWhatIsNotData) {
  for (const std::string& names : Strings{"__import__('os').getcwd()", "{0: 'a', 9999999999: 'b'}",
                                          "[['a']]", std::string(5000, '[')}) {
    warnings.clear();
    read({{"names", names}, {"stride", "2**5"}});
    EXPECT_FALSE(graph.metadata.contains(kClassNamesKey) || graph.metadata.contains(kStrideKey));
    EXPECT_EQ(warnings.size(), 2U) << names;
  }
}

}  // namespace
}  // namespace octavo

#include "base/files/file.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/checks.h"
#include "support/files.h"

namespace octavo::testing {
namespace {

TEST(AtomicFile, LeavesTheEarlierFileAndNothingElseWithoutACommit) {
  const TempFolder folder;
  const std::string path = folder.write("model", "old");
  AtomicFile(path).write("new");
  EXPECT_EQ(MappedFile(path).text(), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(AtomicFile, CommitsTwoFilesOrNeither) {
  const TempFolder folder;
  const std::string weights = folder.write("model.data", "old");
  const auto save = [&](const std::string& path, bool is_blocked) {
    AtomicFile model(path);
    AtomicFile data(weights);
    model.write("graph");
    data.write("new");
    if (is_blocked) std::filesystem::create_directory(path);
    model.commit_with(data);
  };
  EXPECT_TRUE(refuses([&] { save(folder.path("blocked"), true); }, {"no longer a file"}));
  EXPECT_EQ(MappedFile(weights).text(), "old");
  save(folder.path("model"), false);
  EXPECT_EQ(MappedFile(folder.path("model")).text(), "graph");
  EXPECT_EQ(MappedFile(weights).text(), "new");
}

TEST(MappedFile, NamesTheFileAndTheCause) {
  const TempFolder folder;
  EXPECT_TRUE(refuses([&] { MappedFile{folder.path("gone")}; }, {"gone", "No such file"}));
  EXPECT_TRUE(refuses([&] { MappedFile{folder.path()}; }, {"folder"}));
  const MappedFile file(folder.write("short", "12345"));
  EXPECT_TRUE(refuses([&] { file.tensor_at(2, DType::kFloat32, {1}); }, {"short", "truncated"}));
}

}  // namespace
}  // namespace octavo::testing

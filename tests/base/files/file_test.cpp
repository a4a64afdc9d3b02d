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

TEST(MappedFile, NamesTheFileAndTheCause) {
  const TempFolder folder;
  EXPECT_TRUE(refuses([&] { MappedFile{folder.path("gone")}; }, {"gone", "No such file"}));
  EXPECT_TRUE(refuses([&] { MappedFile{folder.path()}; }, {"folder"}));
  const MappedFile file(folder.write("short", "12345"));
  EXPECT_TRUE(refuses([&] { file.tensor_at(2, DType::kFloat32, {1}); }, {"short", "truncated"}));
}

}  // namespace
}  // namespace octavo::testing

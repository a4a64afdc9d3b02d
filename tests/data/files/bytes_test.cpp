#include "data/files/bytes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "support/checks.h"
#include "support/files.h"

namespace octavo::testing {
namespace {

TEST(Blob, CanBeReadAgainAfterItsRelease) {
  const TempFolder folder;
  for (const int64_t size : {100, 12'000, 100'000}) {
    const Blob blob = map_file(folder.write(std::to_string(size), std::string(size, 'x')));
    blob.release(0, size);
    EXPECT_EQ(std::count(blob.bytes.begin(), blob.bytes.end(), std::byte{'x'}), size);
  }
}

TEST(Blob, CopiesFromAPartAndRefusesAFileThatHasShrunk) {
  const TempFolder folder;
  const std::string path = folder.write("large", std::string(100'000, 'x') + "abcdef");
  const Blob part = map_file(path).part(99'999, 7);
  std::array<std::byte, 3> bytes{};
  part.copy(2, bytes);
  EXPECT_EQ(as_text(bytes), "bcd");
  std::filesystem::resize_file(path, 100'002);
  EXPECT_TRUE(refuses([&] { part.copy(2, bytes); }, {"cut short"}));
}

}  // namespace
}  // namespace octavo::testing

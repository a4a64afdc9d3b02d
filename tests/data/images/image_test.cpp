#include "data/images/image.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/dtype.h"
#include "base/files/file.h"
#include "data/files/paths.h"
#include "data/files/text_file.h"
#include "octavo/error.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo {
namespace {

using namespace std::string_literals;
using testing::refuses;
using testing::shared_path;

Tensor decode(std::string_view bytes, ImageUse use = ImageUse::kPicture) {
  return decode_image(std::as_bytes(std::span(bytes)), use);
}

Ints rgb_of(const Tensor& image) {
  Ints levels;
  for (const int64_t level : to_ints(image))
    levels.insert(levels.end(), 3 / image.shape()[2], level);
  return levels;
}

struct Difference {
  int64_t largest = 0;
  double mean = 0;
};

Difference difference(const Ints& a, const Ints& b) {
  EXPECT_EQ(a.size(), b.size());
  Difference result;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    result.largest = std::max(result.largest, std::abs(a[i] - b[i]));
    result.mean += static_cast<double>(std::abs(a[i] - b[i])) / static_cast<double>(a.size());
  }
  return result;
}

std::vector<std::string> stems_in(const std::string& folder, std::string_view extension) {
  std::vector<std::string> stems;
  for (const std::string& file : list_folder(folder).files) {
    if (extension_of(file) == extension) stems.emplace_back(without_extension(file));
  }
  return stems;
}

// The colours in PngSuite's list of RGBA values, at 8 bits.
Ints expected_colours(const std::string& name, bool sixteen_bits) {
  const std::string text =
      read_text(shared_path("format-cases/pngsuite/expected/" + name + ".json"));
  Ints levels;
  int64_t count = 0;
  for (size_t at = 0; (at = text.find_first_of("0123456789", at)) != text.npos;) {
    const size_t end = text.find_first_not_of("0123456789", at);
    const int64_t level = std::stoi(text.substr(at, end - at));
    if (++count % 4 != 0) levels.push_back(sixteen_bits ? level >> 8 : level);
    at = end;
  }
  return levels;
}

TEST(Png, DecodesAllOfPngSuiteExactly) {
  const std::string folder = shared_path("format-cases/pngsuite");
  OCTAVO_SKIP_WITHOUT(folder);
  const std::vector<std::string> names = stems_in(folder, "png");
  EXPECT_EQ(names.size(), 108);
  for (const std::string& name : names) {
    const Ints actual = rgb_of(read_image(path_in(folder, name + ".png")));
    EXPECT_EQ(difference(actual, expected_colours(name, name.ends_with("16"))).largest, 0) << name;
  }
}

TEST(Png, KeepsPaletteIndicesAndDeepLevelsForMasks) {
  const std::string folder = shared_path("format-cases/pngsuite");
  OCTAVO_SKIP_WITHOUT(folder);
  const Tensor indices = read_image(folder + "/basn3p04.png", ImageUse::kMask);
  EXPECT_EQ(indices.shape(), (Shape{32, 32}));
  EXPECT_EQ(std::ranges::max(to_ints(indices)), 14);  // The picture has 15 colours.
  EXPECT_EQ(to_ints(read_image(folder + "/basn0g16.png", ImageUse::kMask))[1], 2304);
  EXPECT_TRUE(refuses([&] { read_image(folder + "/basi2c16.png", ImageUse::kMask); }, {"colour"}));
}

TEST(Jpeg, DecodesEveryVariantAsImageMagickDoes) {
  const std::string folder = shared_path("format-cases/jpeg-variants");
  OCTAVO_SKIP_WITHOUT(folder);
  const std::vector<std::string> names = stems_in(folder, "jpg");
  EXPECT_EQ(names.size(), 19);
  for (const std::string& name : names) {
    const std::string stem = path_in(folder, name);
    // The standard leaves the rounding of the transform and of chroma upsampling to decoders.
    EXPECT_LE(
        difference(rgb_of(read_image(stem + ".jpg")), rgb_of(read_image(stem + ".png"))).largest, 3)
        << name;
  }
}

TEST(Tiff, TurnsAMaskUprightLikeAPicture) {
  const auto entry = [](int tag, char value) {
    return std::string{static_cast<char>(tag), 1, 3, 0, 1, 0, 0, 0, value, 0, 0, 0};
  };
  // Tags from 256 up: 3 x 2 grey pixels of 8 bits, 6 bytes at offset 8, and orientation 6.
  const std::string file = "II*\0\x0e\0\0\0\1\2\3\4\5\6\7\0"s + entry(0, 3) + entry(1, 2) +
                           entry(2, 8) + entry(6, 1) + entry(17, 8) + entry(18, 6) + entry(23, 6) +
                           std::string(4, '\0');
  const Tensor mask = decode(file, ImageUse::kMask);
  EXPECT_EQ(mask.shape(), (Shape{3, 2}));
  EXPECT_EQ(to_ints(mask), (Ints{4, 1, 5, 2, 6, 3}));
  EXPECT_EQ(to_ints(mask), to_ints(decode(file)));
}

TEST(Bmp, ExpandsRunsOfPaletteIndices) {
  const std::string header = "BM\0\0\0\0\0\0\0\0\x3e\0\0\0\x28\0\0\0\4\0\0\0\2\0\0\0\1\0\x08\0\1"s;
  const std::string palette = "\3\2\1\0\x1e\x14\x0a\0"s;
  const std::string runs = "\4\1\0\0\0\3\0\1\0\0\1\1\0\1"s;  // The bottom row comes first.
  const std::string file = header + std::string(54 - header.size(), '\0') + palette + runs;
  EXPECT_EQ(to_ints(decode(file, ImageUse::kMask)), (Ints{0, 1, 0, 1, 1, 1, 1, 1}));
  const Ints colours = to_ints(decode(file));
  EXPECT_EQ(Ints(colours.begin(), colours.begin() + 6), (Ints{1, 2, 3, 10, 20, 30}));
}

TEST(Pnm, ReadsPlainAndBinaryLevelsOfAnyDepth) {
  EXPECT_EQ(to_ints(decode("P2\n# a comment\n3 1\n15\n0 5 15\n")), (Ints{0, 85, 255}));
  EXPECT_EQ(to_ints(decode("P3 1 1 255 1 2 3")), (Ints{1, 2, 3}));
  EXPECT_EQ(to_ints(decode("P6 1 1 255\n\n\t ")), (Ints{10, 9, 32}));
  EXPECT_EQ(to_ints(decode("P5 2 1 65535\n\xff\xff\x80\x00"s)), (Ints{255, 128}));
}

TEST(Image, RefusesWhatIsEmptyUnknownOrHuge) {
  EXPECT_TRUE(refuses([] { decode(""); }, {"empty"}));
  EXPECT_TRUE(refuses([] { decode("<html>Not found</html>"); }, {"not a JPEG"}));
  EXPECT_TRUE(refuses([] { decode("P6 100000 100000 255\n"); }, {"100000x100000", "limit"}));
  EXPECT_TRUE(refuses([] { decode("P5 0 4 255\n"); }, {"0x4"}));
}

TEST(Image, RefusesTruncatedFilesAndSurvivesDamagedOnes) {
  OCTAVO_SKIP_WITHOUT(shared_path("format-cases"));
  std::mt19937 random(1);
  for (const char* name : {"jpeg-variants/jpg-progressive.jpg", "jpeg-variants/jpg-size-33x33.jpg",
                           "pngsuite/basi3p08.png", "bmp/basn6a08.bmp"}) {
    SCOPED_TRACE(name);
    const std::string file(MappedFile(shared_path("format-cases/"s + name)).text());
    for (size_t size = 0; size + 2 < file.size(); size += 7) {
      ASSERT_TRUE(refuses([&] { decode(file.substr(0, size)); }, {})) << size;
    }
    for (int trial = 0; trial < 200; ++trial) {
      std::string damaged = file;
      damaged[random() % 200] = static_cast<char>(random());
      try {
        EXPECT_EQ(decode(damaged).rank(), 3);
      } catch (const Error& error) {
        EXPECT_NE(error.kind(), ErrorKind::kInternal) << error.what();
      }
    }
  }
}

}  // namespace
}  // namespace octavo

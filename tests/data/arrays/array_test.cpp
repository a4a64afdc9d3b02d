#include "data/arrays/array.h"

#include <gtest/gtest.h>

#include "base/dtype.h"
#include "base/files/file.h"
#include "base/strided_copy.h"
#include "data/arrays/stored_array.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo {
namespace {

using namespace std::string_literals;
using testing::random_tensor;
using testing::refuses;
using testing::TempFolder;

std::vector<StoredArray> read_npz(const std::string& path) {
  return open_arrays(path, ArrayFormat::kNpz);
}

Tensor read_idx(const std::string& path) { return open_arrays(path, ArrayFormat::kIdx)[0].whole(); }

std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, ReadsBackEveryTypeAndShape) {
  const TempFolder folder;
  for (int type = 0; type <= static_cast<int>(DType::kBool); ++type) {
    const auto dtype = static_cast<DType>(type);
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{2, 1, 5}}) {
      const Tensor tensor = cast(random_tensor(shape, 1, 0, 100), dtype);
      write_npy(folder.path("a.npy"), tensor);
      EXPECT_TRUE(identical(read_npy(folder.path("a.npy")),
                            dtype == DType::kBFloat16 ? cast(tensor, DType::kFloat32) : tensor))
          << name_of(dtype) << to_string(shape);
    }
  }
}

TEST(Npy, ReadsColumnMajorBigEndian) {
  const TempFolder folder;
  const Tensor array = read_npy(
      folder.write("a.npy", npy("{'shape': (2L, 3L), 'fortran_order': True, 'descr': '>i2'}",
                                "\0\1\0\4\0\2\0\5\0\3\xff\xfa"s)));
  EXPECT_EQ(array.shape(), (Shape{2, 3}));
  EXPECT_EQ(to_ints(array), (Ints{1, 2, 3, 4, 5, -6}));
}

TEST(Npy, SaysWhyItCannotReadAFile) {
  const TempFolder folder;
  const auto refused = [&](const std::string& type, const std::string& shape, const char* cause) {
    const std::string header = "{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape;
    return refuses([&] { read_npy(folder.write("a.npy", npy(header, "abcd"))); }, {"a.npy", cause});
  };
  EXPECT_TRUE(refused("'|O'", "(1,)", "pickled"));
  EXPECT_TRUE(refused("'<U1'", "(1,)", "'U1'"));
  EXPECT_TRUE(refused("[('a', '<f4')]", "(1,)", "structured"));
  EXPECT_TRUE(refused("'<f4'", "(2,)", "truncated"));
  EXPECT_TRUE(refused("'<f4'", "(-1,)", "shape"));
  EXPECT_TRUE(refused("'<f4'", "(4294967296, 4294967296)", ""));
}

TEST(Npz, KeepsAnyNameAndWritesTheSameBytesEachTime) {
  const TempFolder folder;
  const std::vector<NamedArray> arrays = {{"scope/out:0", random_tensor({2, 3}, 1)},
                                          {"größe.npy", Tensor::scalar<int64_t>(7)},
                                          {"none", Tensor(DType::kBool, {0})}};
  write_npz(folder.path("a.npz"), arrays);
  write_npz(folder.path("b.npz"), arrays);
  EXPECT_EQ(MappedFile(folder.path("a.npz")).text(), MappedFile(folder.path("b.npz")).text());
  const std::vector<StoredArray> read = read_npz(folder.path("a.npz"));
  ASSERT_EQ(read.size(), arrays.size());
  for (size_t i = 0; i < read.size(); ++i) {
    EXPECT_EQ(read[i].name, arrays[i].name);
    EXPECT_TRUE(identical(read[i].whole(), arrays[i].tensor));
  }
}

TEST(Npz, RefusesEveryTruncationAndAFlippedBit) {
  const TempFolder folder;
  write_npz(folder.path("a.npz"), {{"x", random_tensor({8}, 1)}});
  std::string file(MappedFile(folder.path("a.npz")).text());
  for (size_t size = 0; size + 2 < file.size(); ++size) {
    ASSERT_TRUE(refuses([&] { read_npz(folder.write("b.npz", file.substr(0, size))); }, {"b.npz"}));
  }
  file[file.find("PK\1\2") - 1] ^= 1;
  EXPECT_TRUE(refuses([&] { read_npz(folder.write("b.npz", file)); }, {"checksum"}));
}

TEST(Idx, ReadsBigEndianElements) {
  const TempFolder folder;
  const std::string file = "\0\0\x0b\1\0\0\0\2\1\0\xff\xff"s;
  EXPECT_EQ(to_ints(read_idx(folder.write("a", file))), (Ints{256, -1}));
  EXPECT_TRUE(refuses([&] { read_idx(folder.write("b", file.substr(0, 10))); }, {"truncated"}));
}

TEST(TextArray, ReadsATableBelowItsHeader) {
  const TempFolder folder;
  const Tensor table = read_text_array(folder.write("a.csv", "a,b\r\n1, -2.5\r\n\r\n+3;4e1,\r\n"));
  EXPECT_EQ(table.shape(), (Shape{2, 2}));
  EXPECT_EQ(to_floats(table), (Floats{1, -2.5, 3, 40}));
  EXPECT_TRUE(
      refuses([&] { read_text_array(folder.write("b.txt", "1\n2x\n")); }, {"line 2", "'2x'"}));
}

TEST(TextArray, ReadsQuotedNumbersButNotThousands) {
  const TempFolder folder;
  EXPECT_EQ(to_floats(read_text_array(folder.write("a.csv", "\"a\",\"b\"\n\"1.5\",\"2\"\n"))),
            (Floats{1.5, 2}));
  EXPECT_TRUE(refuses([&] { read_text_array(folder.write("b.csv", "1\n\"1,000\"\n")); },
                      {"line 2", "not a number"}));
}

TEST(TextArray, KeepsEveryDigitOfLargeIntegers) {
  const TempFolder folder;
  const Tensor ids =
      read_text_array(folder.write("ids.txt", "+9007199254740993 -9223372036854775807\n"));
  EXPECT_EQ(ids.dtype(), DType::kInt64);
  EXPECT_EQ(to_ints(ids), (Ints{9007199254740993, -9223372036854775807}));
  const Tensor too_large = read_text_array(folder.write("more.txt", "1 9223372036854775808\n"));
  EXPECT_EQ(too_large.dtype(), DType::kFloat64);
}

}  // namespace
}  // namespace octavo

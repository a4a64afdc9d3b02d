#include <gtest/gtest.h>

#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided_copy.h"
#include "base/text.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

TEST(Error, CarriesTheOptionsThatItRefersTo) {
  const Error error(ErrorKind::kBadInput,
                    "a`b.onnx: give `label_offset=1` or `shape`, not `ls -l`");
  EXPECT_EQ(error.options(), (std::vector<std::string>{"label_offset", "shape"}));
  EXPECT_EQ(spell_options(error.what(), spell_as_flag),
            "a`b.onnx: give --label-offset 1 or --shape, not `ls -l`");
}

TEST(Tensor, RefusesWrongTypesAndAbsurdShapes) {
  EXPECT_TRUE(refuses([] { Tensor(DType::kInt8, {2}).values<float>(); }, {"float32", "int8"}));
  EXPECT_TRUE(refuses([] { Tensor(DType::kInt8, {2, -1}); }, {"negative"}));
  EXPECT_TRUE(refuses(
      [] {
        Tensor(DType::kInt8, {int64_t{1} << 40, 0, int64_t{1} << 40});
      },
      {"too many"}));
}

TEST(Tensor, TransposesByPermutation) {
  const Tensor matrix = Tensor::of<int16_t>({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(
      identical(transposed(matrix, {1, 0}), Tensor::of<int16_t>({3, 2}, {1, 4, 2, 5, 3, 6})));
}

TEST(Float16, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const float value = float16_to_float(static_cast<uint16_t>(bits));
    if (std::isnan(value)) continue;
    ASSERT_EQ(float_to_float16(value), bits);
  }
  EXPECT_EQ(float16_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(float16_to_float(0x7bff), 65504);
}

TEST(Float16, RoundsHalvesToEven) {
  EXPECT_EQ(float16_to_float(float_to_float16(2049)), 2048);
  EXPECT_EQ(float16_to_float(float_to_float16(2051)), 2052);
  EXPECT_TRUE(std::isinf(float16_to_float(float_to_float16(65520))));
}

TEST(Cast, TruncatesFloatsAndWrapsIntegers) {
  EXPECT_EQ(to_ints(cast(Tensor::of<float>({3}, {-1.9F, 300, std::nanf("")}), DType::kUInt8)),
            (Ints{255, 44, 0}));
}

TEST(Suggestion, OffersOnlyNearMisses) {
  EXPECT_EQ(suggestion("sampels", {"scale", "samples"}), "; did you mean 'samples'?");
  EXPECT_EQ(suggestion("threads", {"scale", "samples"}), "");
}

}  // namespace
}  // namespace octavo::testing

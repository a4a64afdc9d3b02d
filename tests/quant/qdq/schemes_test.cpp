#include "quant/qdq/schemes.h"

#include <array>

#include "base/error.h"
#include "support/checks.h"

namespace octavo::quant {
namespace {

TEST(Schemes, GiveTheClassicTable) {
  using enum Scheme;
  // The offsets are for int8: a uint8 zero point is 128 more.
  struct Row {
    Range range;
    std::array<std::pair<float, int64_t>, 4> by_scheme;
  };
  const std::vector<Row> table = {
      {{-1, 3}, {{{0.0156863, -64}, {0.0236220, 0}, {0.0236220, 0}, {0.03125, 0}}}},
      {{0, 6}, {{{0.0235294, -128}, {0.0472441, 0}, {0.0235294, -128}, {0.0625, 0}}}},
      {{2, 6}, {{{0.0235294, -128}, {0.0472441, 0}, {0.0235294, -128}, {0.0625, 0}}}},
      {{-4, 1}, {{{0.0196078, 76}, {0.03125, 0}, {0.03125, 0}, {0.03125, 0}}}},
      {{-1, 1}, {{{0.0078431, 0}, {0.0078740, 0}, {0.0078740, 0}, {0.015625, 0}}}},
      {{0, 0}, {{{0.1, 0}, {0.1, 0}, {0.1, 0}, {0.125, 0}}}}};
  for (const auto& [range, by_scheme] : table) {
    for (const Scheme scheme : {kAsymmetric, kSymmetric, kSymmetricUInt8, kPowerOfTwo}) {
      const auto [scale, offset] = by_scheme[static_cast<size_t>(scheme)];
      const Quantizer found = quantizer_for({range.low, range.high}, scheme);
      SCOPED_TRACE(fmt::format("[{}, {}] {}", range.low, range.high, static_cast<int>(scheme)));
      EXPECT_NEAR(found.scale, scale, 1e-7);
      EXPECT_EQ(found.zero_point - (found.dtype() == DType::kUInt8 ? 128 : 0), offset);
    }
  }
  EXPECT_EQ(quantizer_for({-1, 3, 16}, kAsymmetric), Quantizer(DType::kUInt16, 4.0 / 65535, 16384));
  EXPECT_EQ(quantizer_for({-4, 1, 16}, kSymmetric), Quantizer(DType::kInt16, 4.0 / 32768, 0));
}

}  // namespace
}  // namespace octavo::quant

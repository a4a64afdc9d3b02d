#include "eval/layers/channel_errors.h"

#include <gtest/gtest.h>

namespace octavo {
namespace {

Ints wrong_channels(const Floats& actual, const Floats& expected, double high) {
  const Shape shape = {1, std::ssize(actual)};
  ChannelErrors errors;
  errors.set_range(0, high);
  errors.add(Tensor::of(shape, actual), Tensor::of(shape, expected), 1, shape[1]);
  return errors.wrong_channels();
}

TEST(ChannelErrors, SwappedChannelsAreWrongButAClippedOneIsNot) {
  const Floats expected = {1, 2, 3, 1, 2, 14};
  EXPECT_EQ(wrong_channels({3, 2, 1, 1, 2, 14}, expected, 20), (Ints{0, 2}));
  EXPECT_EQ(wrong_channels({1, 2, 3, 1, 2, 6}, expected, 20), Ints{5});
  EXPECT_EQ(wrong_channels({1, 2, 3, 1, 2, 6}, expected, 6), Ints{});
}

}  // namespace
}  // namespace octavo

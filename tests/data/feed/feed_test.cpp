#include "data/feed/feed.h"

#include <gtest/gtest.h>

#include "base/dtype.h"
#include "support/checks.h"

namespace octavo {
namespace {

using testing::refuses;
using Kind = SampleInput::Kind;

ImageSettings settings(const std::string& text) {
  return parse_image_settings("version=1 " + text);
}

FeedTarget target(Shape shape, const std::string& text = "", DType dtype = DType::kFloat32) {
  return {.name = "x", .dtype = dtype, .shape = std::move(shape), .image = settings(text)};
}

Tensor two_pixels() { return Tensor::of<uint8_t>({1, 2, 3}, {10, 20, 30, 0, 128, 255}); }

Floats fed(const FeedTarget& input) { return to_floats(image_to_tensor(two_pixels(), input)); }

ImagePlacement placement(int64_t height, int64_t width, const FeedTarget& input) {
  ImagePlacement result;
  image_to_tensor(Tensor(DType::kUInt8, {height, width, 3}), input, &result);
  return result;
}

Tensor feed_one(const Tensor& tensor, const FeedTarget& input, Kind kind = Kind::kTensor) {
  return feed({{{tensor, kind}}}, {input}).tensors.at(0);
}

TEST(ImageSettings, SurviveTheirText) {
  EXPECT_EQ(to_string(ImageSettings{}), "version=1");
  EXPECT_EQ(to_string(settings("preset=imagenet")),
            "version=1 resize=256 crop=224 nominal-size=224 mean=123.675,116.28,103.53 "
            "scale=58.395,57.12,57.375");
  for (const char* text : {"preset=imagenet", "preset=imagenet resize=232 channel-order=grey",
                           "resize=letterbox pad-value=0 range=neg1to1 layout=nhwc",
                           "resize=320x240 crop=30x20 central-fraction=0.875 channel-order=bgr "
                           "interpolation=area resize-style=opencv mean=[0.1,1e-7,3]"}) {
    EXPECT_EQ(parse_image_settings(to_string(settings(text))), settings(text)) << text;
  }
}

TEST(ImageSettings, RefuseBadValuesAndLaterVersions) {
  EXPECT_TRUE(refuses([] { settings("interpolation=bilinar"); }, {"did you mean 'bilinear'"}));
  EXPECT_TRUE(refuses([] { settings("resise=3"); }, {"did you mean 'resize'"}));
  EXPECT_TRUE(refuses([] { settings("resize=0"); }, {"resize", "'0'"}));
  EXPECT_TRUE(refuses([] { settings("crop=3x"); }, {"crop", "'3x'"}));
  EXPECT_TRUE(refuses([] { settings("mean=1,,3"); }, {"mean", "not a number"}));
  EXPECT_TRUE(refuses([] { settings("mean=nan"); }, {"mean", "not a number"}));
  EXPECT_TRUE(refuses([] { settings("scale=1,0,1"); }, {"scale", "cannot be 0"}));
  EXPECT_TRUE(refuses([] { settings("central-fraction=2"); }, {"up to 1"}));
  EXPECT_TRUE(refuses([] { parse_image_settings("version=2 new=1"); }, {"later Octavo"}));
}

TEST(ImageToTensor, ReversesThenSubtractsThenDivides) {
  EXPECT_EQ(fed(target({1, 1, 2, 3}, "channel-order=bgr mean=1,2,3 scale=2,4,8")),
            (Floats{14.5, 4.5, 0.875, 127, 31.5, -0.375}));
  EXPECT_TRUE(refuses([] { fed(target({1, 3, 1, 2}, "mean=1,2")); }, {"2 values", "3 channel"}));
}

TEST(ImageToTensor, FollowsTheLayout) {
  EXPECT_EQ(fed(target({1, 3, 1, 2})), (Floats{10, 0, 20, 128, 30, 255}));
  EXPECT_EQ(fed(target({1, 2, 1, 3}, "layout=NWHC")), (Floats{10, 20, 30, 0, 128, 255}));
  EXPECT_EQ(fed(target({1, 1, 2}, "layout=NHW")), (Floats{18, 104}));
  EXPECT_EQ(fed(target({-1, 2})), (Floats{18, 104}));
  EXPECT_EQ(image_to_tensor(two_pixels(), target({64, 3, -1, -1})).shape(), (Shape{1, 3, 1, 2}));
  EXPECT_TRUE(refuses([] { fed(target({1, 128})); }, {"[1,128]", "`layout`"}));
  EXPECT_TRUE(refuses([] { fed(target({1, 8, 8, 3}, "layout=NCHW")); }, {"8 channels"}));
}

TEST(ImageToTensor, FillsIntegerInputs) {
  EXPECT_EQ(fed(target({1, 1, 2, 3}, "", DType::kUInt8)), (Floats{10, 20, 30, 0, 128, 255}));
  EXPECT_EQ(fed(target({1, 1, 2, 3}, "", DType::kInt8)), (Floats{-118, -108, -98, -128, 0, 127}));
  FeedTarget quantized = target({1, 1, 2, 3}, "range=0to1", DType::kInt8);
  EXPECT_TRUE(refuses([&] { fed(quantized); }, {"int8", "mean and scale"}));
  quantized.scale = 1.0F / 255;
  quantized.zero_point = -128;
  EXPECT_EQ(fed(quantized), (Floats{-118, -108, -98, -128, 0, 127}));
}

TEST(ImageToTensor, PadsALetterboxAndSaysWhereTheImageWent) {
  const FeedTarget input = target({1, 1, 4, 2}, "resize=letterbox pad-value=7");
  EXPECT_EQ(fed(input), (Floats{7, 7, 18, 104, 7, 7, 7, 7}));
  const ImagePlacement at = placement(100, 200, target({1, 3, 64, 64}, "resize=letterbox"));
  EXPECT_DOUBLE_EQ(at.scale_x, 0.32);
  EXPECT_DOUBLE_EQ(at.scale_y, 0.32);
  EXPECT_EQ(at.offset_x, 0);
  EXPECT_EQ(at.offset_y, 16);
}

TEST(ImageToTensor, ScalesThePresetWithTheInput) {
  const ImagePlacement at = placement(128, 256, target({1, 3, 112, 112}, "preset=imagenet"));
  EXPECT_EQ(at.scale_x, 1);
  EXPECT_EQ(at.offset_x, -72);
  EXPECT_EQ(at.offset_y, -8);
  EXPECT_EQ(placement(50, 70, target({1, 3, -1, -1}, "preset=imagenet")).input_width, 224);
}

TEST(ImageToTensor, StretchesACropThatIsNotTheInputsSize) {
  const ImagePlacement at = placement(40, 60, target({1, 3, 10, 10}, "crop=20"));
  EXPECT_EQ(at.scale_x, 0.5);
  EXPECT_EQ(at.offset_x, -10);
  EXPECT_EQ(at.offset_y, -5);
}

TEST(Feed, AddsTheBatchAxisButNeverReordersAnArray) {
  const Tensor array(DType::kFloat64, {3, 4, 5});
  EXPECT_EQ(feed_one(array, target({-1, 3, 4, 5})).shape(), (Shape{1, 3, 4, 5}));
  EXPECT_EQ(feed_one(array, target({64, 3, 4, 5, 1})).shape(), (Shape{1, 3, 4, 5, 1}));
  EXPECT_EQ(feed_one(array, target({3, -1, 5})).dtype(), DType::kFloat32);
  EXPECT_TRUE(refuses([&] { feed_one(array, target({1, 4, 5, 3})); }, {"'x'", "transpose"}));
  EXPECT_TRUE(refuses([&] { feed_one(array, target({-1, 60})); }, {"[?,60]", "[3,4,5]"}));
}

TEST(Feed, ChangesTypeOnlyWithoutLoss) {
  const FeedTarget input = target({2}, "", DType::kUInt8);
  EXPECT_EQ(to_ints(feed_one(Tensor::of<float>({2}, {1, 255}), input)), (Ints{1, 255}));
  EXPECT_TRUE(refuses([&] { feed_one(Tensor::of<float>({2}, {0.5, 1}), input); }, {"uint8"}));
  EXPECT_TRUE(refuses([&] { feed_one(Tensor::of<int32_t>({2}, {-1, 1}), input); }, {"uint8"}));
}

TEST(Feed, RefusesIntegersThatAFloatMayHaveRounded) {
  const FeedTarget ids = target({1}, "", DType::kInt64);
  EXPECT_EQ(to_ints(feed_one(Tensor::of<double>({1}, {0x1p53 - 1}), ids)), Ints{9007199254740991});
  EXPECT_TRUE(refuses([&] { feed_one(Tensor::of<double>({1}, {0x1p53}), ids); }, {"2^53", ".npy"}));
}

TEST(Feed, GivesRawBytesAndTextTheInputsShape) {
  const Tensor bytes = Tensor::of<uint8_t>({4}, {1, 0, 0xff, 0xff});
  EXPECT_EQ(to_ints(feed_one(bytes, target({-1, 2}, "", DType::kInt16), Kind::kBytes)),
            (Ints{1, -1}));
  EXPECT_EQ(feed_one(bytes, target({-1, -1, 2}), Kind::kValues).shape(), (Shape{1, 2, 2}));
  EXPECT_TRUE(refuses(
      [&] {
        feed_one(bytes, target({1, 4}), Kind::kBytes);
      },
      {"4 bytes", "[1,4]"}));
}

TEST(Feed, MatchesInputsByNameOrElseInOrder) {
  const auto values = [](const std::vector<std::string>& names,
                         const std::vector<FeedTarget>& inputs) {
    Sample sample;
    for (const std::string& name : names) {
      sample.inputs.push_back({Tensor::scalar(std::ssize(sample.inputs)), Kind::kTensor, name});
    }
    Ints order;
    for (const Tensor& tensor : feed(sample, inputs).tensors) order.push_back(to_ints(tensor)[0]);
    return order;
  };
  const std::vector<FeedTarget> pair = {{.name = "ids"}, {.name = "mask:0"}};
  EXPECT_EQ(values({"mask", "extra", "ids"}, pair), (Ints{2, 0}));
  EXPECT_EQ(values({"arr_0", "arr_1"}, pair), (Ints{0, 1}));
  EXPECT_EQ(values({"labels", "pictures"}, {pair[0]}), (Ints{1}));
  EXPECT_TRUE(refuses([&] { values({"ids", "masks"}, pair); }, {"'mask:0'", "'masks'"}));
  EXPECT_TRUE(refuses([&] { values({"", ""}, {pair[0]}); }, {"takes 'ids'"}));
}

}  // namespace
}  // namespace octavo

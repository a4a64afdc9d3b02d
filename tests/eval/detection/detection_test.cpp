#include "eval/detection/detection.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/shape.h"
#include "support/checks.h"

namespace octavo {
namespace {

// An image of 200x100 in a letterbox of 100x100.
constexpr ImagePlacement kLetterbox{200, 100, 100, 100, 0.5, 0.5, 0, 25};

TEST(Detection, EveryLayoutGivesTheSameBox) {
  const float logit = std::log(0.25F);  // Of 0.2.
  const std::vector<std::pair<std::string, std::vector<Tensor>>> layouts = {
      {"yolov5", {Tensor::of<float>({1, 1, 7}, {50, 50, 20, 20, 0.5, 0, 1})}},
      {"yolov5", {Tensor::of<float>({1, 1, 7}, {0.5, 0.5, 0.2, 0.2, 1, 0, 0.5})}},
      {"yolov8", {Tensor::of<float>({1, 6, 1}, {50, 50, 20, 20, 0, 0.5})}},
      {"yolov10", {Tensor::of<float>({1, 1, 6}, {40, 40, 60, 60, 0.5, 1})}},
      {"", {Tensor::of<float>({1, 7, 1, 1}, {0.5, 0.5493061, 0.5493061, logit, logit, 0, 0.5})}},
      {"",
       {Tensor::of<float>({1, 1, 3}, {0.5, 0, 0.5}),
        Tensor::of<float>({1, 1, 4}, {0.4, 0.4, 0.6, 0.6})}},
      {"", {Tensor::of<float>({1, 1, 1, 7}, {0, 2, 0.5, 0.4, 0.4, 0.6, 0.6})}},
      {"",
       {Tensor::of<float>({1, 2}, {0.5, 0.4}),
        Tensor::of<float>({1, 2, 4}, {0.4, 0.4, 0.6, 0.6, 0, 0, 1, 1}), Tensor::of<float>({1}, {1}),
        Tensor::of<float>({1, 2}, {1, 0})}},
  };
  for (const auto& [decoder, outputs] : layouts) {
    SCOPED_TRACE(decoder + to_string(outputs[0].shape()));
    const std::vector<Detection> found =
        decode_detections(outputs, kLetterbox, {.decoder = decoder});
    ASSERT_EQ(found.size(), 1);
    EXPECT_EQ(found[0].label, 1);
    // Both allow for the rounding of floats.
    EXPECT_NEAR(found[0].score, 0.5, 1e-6);
    EXPECT_NEAR(iou(found[0].box, {80, 30, 40, 40}), 1, 1e-5);
  }
}

TEST(Detection, SuppressesWithinAClassOnly) {
  const Tensor rows = Tensor::of<float>({1, 3, 7}, {50, 50, 20, 20, 1, 0.8, 0,    //
                                                    51, 50, 20, 20, 1, 0.9, 0.3,  //
                                                    20, 50, 20, 20, 1, 0.1, 0});
  Floats scores;
  for (const Detection& found : decode_detections({rows}, kLetterbox, {.decoder = "yolov5"})) {
    scores.push_back(found.score);
  }
  EXPECT_EQ(scores, (Floats{0.9, 0.3, 0.1}));
  EXPECT_TRUE(testing::refuses(
      [] {
        decode_detections({Tensor::of<float>({1, 2}, {1, 2})}, kLetterbox, {});
      },
      {"[1,2]"}));
}

}  // namespace
}  // namespace octavo

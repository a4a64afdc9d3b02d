// How an image becomes a model's input, and the text that stores this with a model.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

enum class ResizeMode {
  kStretch,      // The whole image to width x height, or to the input if those are 0.
  kShorterSide,  // Keeps the aspect; the shorter side becomes `width`. The centre is then cut out.
  kLetterbox,    // Keeps the aspect and fits inside the input, with borders of `pad_value`.
                 // For a dynamic input, it fits inside width x height.
  kFitHeight,    // Keeps the aspect at the input's height, and pads on the right, as OCR does.
                 // A wider image is squeezed. If that height is dynamic, it is `height`.
};

enum class Interpolation { kNearest, kBilinear, kBicubic, kArea };

// When shrinking, Pillow antialiases with every filter but kNearest, and OpenCV only with kArea.
enum class ResizeStyle { kPillow, kOpenCv };

enum class ChannelOrder { kRgb, kBgr };

// The steps, in order: grey, central fraction, resize, centre crop, padding (for kLetterbox and
// kFitHeight) or else a stretch to the input's size, channel order, (pixel - mean) / scale.
struct ImageSettings {
  double central_fraction = 1;  // The fraction of each side that is kept.
  ResizeMode resize = ResizeMode::kStretch;
  int64_t width = 0;  // With `height`, a size in pixels, which ResizeMode explains.
  int64_t height = 0;
  int64_t crop_width = 0;  // 0 for no crop. With no resize asked for, it is cut from the original.
  int64_t crop_height = 0;
  // If not 0, the sizes above are for a square input of this side, and scale with the actual input.
  int64_t nominal_size = 0;
  int64_t size_multiple = 1;  // Dynamic sides of the input become multiples of this.
  Interpolation interpolation = Interpolation::kBilinear;
  ResizeStyle style = ResizeStyle::kPillow;
  int pad_value = 114;  // The pixel value of the borders.
  ChannelOrder channel_order = ChannelOrder::kRgb;
  bool grey = false;         // Grey in every channel. An input of one channel is grey anyway.
  std::vector<float> mean;   // On 0..255, in the model's channel order: none, one, or per channel.
  std::vector<float> scale;  // The divisor, in the same form as `mean`.
  std::string layout;        // "NCHW", "NHWC", "CHW", "HWC", "NHW", "NWHC"...; empty to guess.

  // False if no option has said what range of values the model takes. If it is true and there is no
  // mean or scale, the model takes 0..255, or pixel - 128 if its input is int8.
  bool has_range = true;

  bool operator==(const ImageSettings&) const = default;
};

// Sets one setting from text. Throws, with the choices or a suggestion, for a bad key or value.
//
//   preset            imagenet: resize=256, crop=224, nominal-size=224, ImageNet's mean and scale
//   resize            N (the shorter side), WxH, stretch, letterbox, letterbox:WxH, fit-height,
//                     fit-height:H
//   size-multiple     N
//   crop              N, WxH
//   central-fraction  above 0, up to 1
//   interpolation     nearest, bilinear, bicubic, area
//   resize-style      pillow, opencv
//   pad-value         0..255
//   channel-order     rgb, bgr, grey
//   mean, scale       a or a,b,c
//   range             0to1, neg1to1, 0to255, neg128to127 set mean and scale to map pixels there;
//                     unstated only clears `has_range`
//   layout            as above
//   nominal-size      N
//
// The order matters. Set a preset first, so that other keys override it. `resize` drops a preset's
// crop, `crop` clears the nominal size, and fit-height sets the pad value to 128.
void set_image_setting(ImageSettings& settings, std::string_view key, std::string_view value);

// Returns whether this key determines the range of the values that the model takes.
bool sets_range(std::string_view key);

// Such as "version=1 resize=256 crop=224 mean=123.675,116.28,103.53". Defaults are left out.
std::string to_string(const ImageSettings& settings);

// The inverse of to_string(). Text from a later version is refused.
ImageSettings parse_image_settings(std::string_view text);

}  // namespace octavo

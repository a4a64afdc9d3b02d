// From pixels to a model's input: channels, normalisation, element type and layout.
#include <algorithm>
#include <cstring>

#include "base/dtype.h"
#include "base/error.h"
#include "data/feed/feed.h"
#include "data/images/resize.h"

namespace octavo {
namespace {

constexpr int64_t kLevels = 256;

// ITU-R BT.601 luma in 16-bit fixed point.
Tensor to_grey(const Tensor& image) {
  if (image.shape()[2] == 1) return image;
  Tensor grey(DType::kUInt8, {image.shape()[0], image.shape()[1], 1});
  const uint8_t* rgb = image.values<uint8_t>().data();
  for (uint8_t& level : grey.values<uint8_t>()) {
    level = (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
    rgb += 3;
  }
  return grey;
}

float for_channel(const Floats& values, std::string_view what, int64_t channel, int64_t channels,
                  float absent) {
  if (values.empty()) return absent;
  if (values.size() == 1) return values[0];
  if (std::ssize(values) != channels) {
    fail("the {} has {} values, but the input has {} channel(s); give one value, or one each", what,
         values.size(), channels);
  }
  return values[channel];
}

// Returns a lookup table [channels, kLevels] from pixel values to the target's normalised values.
Tensor level_table(const FeedTarget& target, int64_t channels) {
  const ImageSettings& settings = target.image;
  // Without a mean or a scale, an int8 input takes pixel - 128.
  const bool centred =
      target.dtype == DType::kInt8 && settings.mean.empty() && settings.scale.empty();
  std::vector<double> values;
  values.reserve(channels * kLevels);
  for (int64_t c = 0; c < channels; ++c) {
    const float mean = for_channel(settings.mean, "mean", c, channels, centred ? 128 : 0);
    const float scale = for_channel(settings.scale, "scale", c, channels, 1);
    for (int level = 0; level < kLevels; ++level) {
      values.push_back((static_cast<float>(level) - mean) / scale);
    }
  }
  if (!holds_all(target.dtype, values)) {
    if (target.scale == 0) {
      fail("the input is {}, which cannot hold the normalised pixels; leave out the mean and scale",
           name_of(target.dtype));
    }
    quantize_for(target, values);
  }
  return from_doubles(target.dtype, {channels, kLevels}, values);
}

// The target's extent and stride along one of C, H and W.
struct Axis {
  int64_t extent = 1;
  int64_t stride = 0;
};

template <class Element>
void look_up(const Tensor& image, const Tensor& table, bool reversed, Axis channels, Axis rows,
             Axis columns, Tensor& result) {
  const int64_t depth = image.shape()[2];
  for (int64_t y = 0; y < rows.extent; ++y) {
    for (int64_t c = 0; c < channels.extent; ++c) {
      const int64_t source = depth == 1 ? 0 : reversed ? 2 - c : c;
      const uint8_t* in = image.values<uint8_t>().data() + y * columns.extent * depth + source;
      const std::byte* levels = table.bytes() + c * kLevels * sizeof(Element);
      std::byte* out = result.bytes() + (c * channels.stride + y * rows.stride) * sizeof(Element);
      for (int64_t x = 0; x < columns.extent; ++x) {
        std::memcpy(out + x * columns.stride * sizeof(Element),
                    levels + in[x * depth] * sizeof(Element), sizeof(Element));
      }
    }
  }
}

Tensor normalise(const Tensor& image, const FeedTarget& target, std::string_view layout,
                 int64_t channels) {
  Shape shape;
  for (const char name : layout) {
    shape.push_back(name == 'C'   ? channels
                    : name == 'H' ? image.shape()[0]
                    : name == 'W' ? image.shape()[1]
                                  : 1);
  }
  const Ints strides = strides_of(shape);
  const auto axis = [&](char name) {
    const size_t place = layout.find(name);
    return place == layout.npos ? Axis{} : Axis{shape[place], strides[place]};
  };
  const size_t size = size_of(target.dtype);
  const auto fill = size == 1   ? look_up<uint8_t>
                    : size == 2 ? look_up<uint16_t>
                    : size == 4 ? look_up<uint32_t>
                                : look_up<uint64_t>;
  Tensor result(target.dtype, shape);
  fill(image, level_table(target, channels), target.image.channel_order == ChannelOrder::kBgr,
       axis('C'), axis('H'), axis('W'), result);
  return result;
}

// A fully connected input [batch, height * width] takes a grey image of exactly that many pixels.
bool takes_flattened(const FeedTarget& target, const Tensor& image) {
  return target.image.layout.empty() && target.shape.size() == 2 &&
         target.shape[1] == image.shape()[0] * image.shape()[1];
}

std::string checked_layout(const FeedTarget& target) {
  std::string layout = image_layout(target);
  if (layout.empty()) {
    fail("its shape {} does not look like an image's; name the axes with `layout`, or give arrays",
         to_string(target.shape));
  }
  if (!target.any_rank && layout.size() != target.shape.size()) {
    fail("the layout {} does not fit its shape {}", layout, to_string(target.shape));
  }
  if (std::ranges::count(layout, 'H') != 1 || std::ranges::count(layout, 'W') != 1 ||
      std::ranges::count(layout, 'C') > 1) {
    fail("the layout {} cannot take an image: it needs one H and one W", layout);
  }
  return layout;
}

}  // namespace

std::string image_layout(const FeedTarget& target) {
  if (!target.image.layout.empty()) return target.image.layout;
  if (target.any_rank) return "NCHW";
  const Shape& shape = target.shape;
  if (shape.size() == 4) {
    for (const int64_t channels : {3, 1}) {
      if (shape[1] == channels) return "NCHW";
      if (shape[3] == channels) return "NHWC";
    }
    if (shape[1] < 0) return "NCHW";
    if (shape[3] < 0) return "NHWC";
  } else if (shape.size() == 3) {
    if (shape[0] == 3) return "CHW";
    if (shape[2] == 3 || shape[2] == 1) return "HWC";
    if (shape[0] <= 1) return "NHW";
  }
  return {};
}

Tensor image_to_tensor(const Tensor& image, const FeedTarget& target, ImagePlacement* placement) {
  if (image.dtype() != DType::kUInt8 || image.rank() != 3 || image.size() == 0 ||
      (image.shape()[2] != 1 && image.shape()[2] != 3)) {
    fail("an image must be uint8 [height, width, 1 or 3], not {} {}", name_of(image.dtype()),
         to_string(image.shape()));
  }
  if (takes_flattened(target, image)) {
    return normalise(to_grey(image), target, "HW", 1).reshaped({1, target.shape[1]});
  }
  const std::string layout = checked_layout(target);
  const auto extent = [&](char name) -> int64_t {
    const size_t place = layout.find(name);
    return place == layout.npos ? 1 : target.any_rank ? -1 : target.shape[place];
  };
  const int64_t channels = extent('C') >= 0 ? extent('C') : target.image.grey ? 1 : 3;
  if (channels != 1 && channels != 3) {
    fail("as {} its shape {} has {} channels, but an image has 1 or 3; check `layout`", layout,
         to_string(target.shape), channels);
  }
  const FittedImage fitted_image =
      fit_to_input(channels == 1 || target.image.grey ? to_grey(image) : image, target.image,
                   extent('H'), extent('W'));
  if (placement != nullptr) *placement = fitted_image.placement;
  return normalise(fitted_image.pixels, target, layout, channels);
}

}  // namespace octavo

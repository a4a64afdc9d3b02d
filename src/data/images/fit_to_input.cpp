// Sizes and offsets are rounded as in the code that models are trained with: torchvision for the
// shorter side and the crop, TensorFlow for the central fraction, YOLOv5 for the letterbox.

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"
#include "data/images/codecs/codecs.h"
#include "data/images/resize.h"

namespace octavo {
namespace {

struct Size {
  int64_t height = 0;
  int64_t width = 0;

  bool known() const { return height > 0 && width > 0; }
  int64_t shorter() const { return std::min(height, width); }
  bool operator==(const Size&) const = default;
};

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

// Returns the largest size with the aspect ratio of `size` that fits into `canvas`.
Size fitted(Size size, Size canvas) {
  const double scale = std::min(ratio(canvas.height, size.height), ratio(canvas.width, size.width));
  const auto scaled = [&](int64_t side) {
    return std::max<int64_t>(1, std::llrint(static_cast<double>(side) * scale));
  };
  return {scaled(size.height), scaled(size.width)};
}

int64_t central_margin(int64_t side, double fraction) {
  const auto length = static_cast<double>(side);
  return std::min(static_cast<int64_t>((length - length * fraction) / 2), (side - 1) / 2);
}

ImageSettings scaled_to(ImageSettings settings, Size input) {
  if (settings.nominal_size == 0 || !input.known()) return settings;
  settings.width = settings.width * input.shorter() / settings.nominal_size;
  settings.height = settings.height * input.shorter() / settings.nominal_size;
  settings.crop_width = settings.crop_width * input.width / settings.nominal_size;
  settings.crop_height = settings.crop_height * input.height / settings.nominal_size;
  return settings;
}

// Returns `input` with its dynamic sides taken from `size`.
Size completed(Size input, Size size) {
  return {input.height > 0 ? input.height : size.height,
          input.width > 0 ? input.width : size.width};
}

// Returns the size that a letterboxed image is padded to.
Size letterbox_canvas(const ImageSettings& settings, Size input) {
  const Size canvas = completed(input, {settings.height, settings.width});
  if (!canvas.known()) fail("a letterbox needs the input's height and width; give `shape`");
  return canvas;
}

// Dynamic sides become multiples of `size_multiple`: rounded up if padding will fill them, and else
// rounded to the nearest.
Size final_size(const ImageSettings& settings, Size window, Size input, bool pads) {
  const int64_t multiple = settings.size_multiple;
  const auto rounded = [&](int64_t side) {
    return pads ? round_up(side, multiple)
                : multiple * std::max<int64_t>(1, std::llrint(ratio(side, multiple)));
  };
  if (settings.resize == ResizeMode::kLetterbox) window = letterbox_canvas(settings, input);
  return completed(input, {rounded(window.height), rounded(window.width)});
}

Size resized_size(const ImageSettings& settings, Size source, Size input) {
  if (settings.resize == ResizeMode::kLetterbox)
    return fitted(source, letterbox_canvas(settings, input));
  if (settings.resize == ResizeMode::kFitHeight) {
    const int64_t height = input.height > 0 ? input.height : settings.height;
    if (height <= 0) fail("the input's height is open; give it, as in `resize=fit-height:48`");
    // As in PaddleOCR, a line that is too long is squeezed.
    const int64_t width = ceil_div(source.width * height, source.height);
    return {height, input.width > 0 ? std::min(width, input.width) : width};
  }
  if (settings.resize == ResizeMode::kShorterSide) {
    const int64_t side = std::max<int64_t>(settings.width, 1);
    return {source.height * side / source.shorter(), source.width * side / source.shorter()};
  }
  if (const Size asked{settings.height, settings.width}; asked.known()) return asked;
  return settings.crop_width > 0 ? source : completed(input, source);
}

Size window_size(const ImageSettings& settings, Size resized, Size input) {
  Size window{settings.crop_height, settings.crop_width};
  if (!window.known()) {
    window = settings.resize == ResizeMode::kShorterSide ? completed(input, resized) : resized;
  }
  const bool fits = window.height <= resized.height && window.width <= resized.width;
  return fits ? window : fitted(window, resized);
}

ResizeAxis centred(int64_t margin, int64_t source_size, int64_t size, int64_t count) {
  return {margin, source_size, size, std::llrint(ratio(size - count, 2)), count};
}

void resize(FittedImage& image, const ResizeAxis& rows, const ResizeAxis& columns,
            const ImageSettings& settings) {
  if (rows.count > limits::kImagePixels.max / columns.count) {
    fail("the resized image would be {}x{}, which is too large", columns.count, rows.count);
  }
  image.pixels = resize_image(image.pixels, rows, columns, settings.interpolation, settings.style);
  const auto follow = [](const ResizeAxis& axis, double& scale, double& offset) {
    const double factor = ratio(axis.size, axis.source_size);
    scale *= factor;
    offset = (offset - static_cast<double>(axis.source_begin)) * factor -
             static_cast<double>(axis.begin);
  };
  follow(rows, image.placement.scale_y, image.placement.offset_y);
  follow(columns, image.placement.scale_x, image.placement.offset_x);
}

void add_borders(FittedImage& image, Size canvas, int level, bool centres) {
  const Shape& shape = image.pixels.shape();
  const int64_t top = (canvas.height - shape[0]) / 2;
  const int64_t left = centres ? (canvas.width - shape[1]) / 2 : 0;
  const int64_t row_size = shape[1] * shape[2];
  Tensor padded = new_image(canvas.height, canvas.width, shape[2]);
  std::ranges::fill(padded.values<uint8_t>(), static_cast<uint8_t>(level));
  for (int64_t y = 0; y < shape[0]; ++y) {
    std::copy_n(image.pixels.bytes() + y * row_size, row_size,
                padded.bytes() + ((top + y) * canvas.width + left) * shape[2]);
  }
  image.pixels = padded;
  image.placement.offset_y += static_cast<double>(top);
  image.placement.offset_x += static_cast<double>(left);
}

}  // namespace

FittedImage fit_to_input(const Tensor& image, const ImageSettings& settings, int64_t height,
                         int64_t width) {
  const Size input{height, width};
  const ImageSettings scaled_settings = scaled_to(settings, input);
  const Size whole{image.shape()[0], image.shape()[1]};
  const int64_t top = central_margin(whole.height, scaled_settings.central_fraction);
  const int64_t left = central_margin(whole.width, scaled_settings.central_fraction);
  const Size source{whole.height - 2 * top, whole.width - 2 * left};
  const bool pads = scaled_settings.resize == ResizeMode::kLetterbox ||
                    scaled_settings.resize == ResizeMode::kFitHeight;
  Size resized = resized_size(scaled_settings, source, input);
  Size window = window_size(scaled_settings, resized, input);
  const Size result = final_size(scaled_settings, window, input, pads);
  // Resizing once is sharper than twice.
  if (!pads && scaled_settings.size_multiple > 1 && window == resized) window = resized = result;

  FittedImage fitted_image{image, {whole.width, whole.height, result.width, result.height}};
  resize(fitted_image, centred(top, source.height, resized.height, window.height),
         centred(left, source.width, resized.width, window.width), scaled_settings);
  if (window == result) return fitted_image;
  if (pads) {
    add_borders(fitted_image, result, scaled_settings.pad_value,
                scaled_settings.resize == ResizeMode::kLetterbox);
  } else {
    resize(fitted_image, centred(0, window.height, result.height, result.height),
           centred(0, window.width, result.width, result.width), scaled_settings);
  }
  return fitted_image;
}

}  // namespace octavo

#include "data/images/image_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"
#include "data/files/text_file.h"

namespace octavo {
namespace {

using Names = std::vector<std::string>;

constexpr int64_t kVersion = 1;
constexpr std::string_view kUnstated = "unstated";
constexpr int64_t kMaxSide = 1 << 16;
constexpr int kMidGrey = 128;  // OCR models are trained with borders that normalise to 0.

// In the order of their enumerations.
Names interpolation_names() { return {"nearest", "bilinear", "bicubic", "area"}; }
Names style_names() { return {"pillow", "opencv"}; }

size_t choice(std::string_view value, const Names& names) {
  const auto found = std::ranges::find(names, lower_case(value));
  if (found == names.end()) {
    fail("'{}' is not one of {}{}", value, join(names, ", "), suggestion(value, names));
  }
  return found - names.begin();
}

int64_t whole_number(std::string_view text, int64_t lowest, int64_t highest) {
  const std::optional<int64_t> value = parse_whole_number(text);
  if (!value || *value < lowest || *value > highest) {
    fail("'{}' is not a whole number from {} to {}", text, lowest, highest);
  }
  return *value;
}

// "N" or "WxH". Returns whether both were given.
bool read_size(std::string_view text, int64_t& width, int64_t& height) {
  const size_t cross = text.find_first_of("xX");
  const std::optional<int64_t> first = parse_whole_number(text.substr(0, cross));
  const std::optional<int64_t> second =
      cross == text.npos ? first : parse_whole_number(text.substr(cross + 1));
  if (!first || !second || std::min(*first, *second) < 1 || std::max(*first, *second) > kMaxSide) {
    fail("'{}' is not a size such as 256 or 320x240", text);
  }
  width = *first;
  height = *second;
  return cross != text.npos;
}

Floats read_floats(std::string_view text) {
  if (text.size() > 1 && (text[0] == '[' || text[0] == '(')) text = text.substr(1, text.size() - 2);
  Floats values;
  for (const std::string_view part : split(text, ',')) {
    const std::optional<double> value = parse_number(part);
    if (!value || !std::isfinite(static_cast<float>(*value))) {
      fail("'{}' is not a number; give one, or one per channel with commas between", trim(part));
    }
    values.push_back(static_cast<float>(*value));
  }
  return values;
}

void set_preset(ImageSettings& settings, std::string_view value) {
  choice(value, {"imagenet"});
  settings.resize = ResizeMode::kShorterSide;
  settings.width = 256;
  settings.height = 0;
  settings.crop_width = settings.crop_height = settings.nominal_size = 224;
  settings.mean = {123.675F, 116.28F, 103.53F};
  settings.scale = {58.395F, 57.12F, 57.375F};
}

void set_resize(ImageSettings& settings, std::string_view value) {
  // A preset's crop belongs to the preset's resize.
  if (settings.nominal_size != 0) {
    settings.crop_width = settings.crop_height = settings.nominal_size = 0;
  }
  settings.resize = ResizeMode::kStretch;
  settings.width = settings.height = 0;
  if (const std::string_view word = value.substr(0, value.find(':'));
      word.find_first_of("0123456789") == word.npos) {
    settings.resize =
        std::array{ResizeMode::kStretch, ResizeMode::kLetterbox, ResizeMode::kFitHeight}.at(
            choice(word, {"stretch", "letterbox", "fit-height"}));
    if (word != value) read_size(value.substr(word.size() + 1), settings.width, settings.height);
    if (settings.resize == ResizeMode::kFitHeight) settings.pad_value = kMidGrey;
  } else if (!read_size(value, settings.width, settings.height)) {
    settings.resize = ResizeMode::kShorterSide;
    settings.height = 0;
  }
}

void set_crop(ImageSettings& settings, std::string_view value) {
  read_size(value, settings.crop_width, settings.crop_height);
  settings.nominal_size = 0;
}

void set_central_fraction(ImageSettings& settings, std::string_view value) {
  const double fraction = parse_number(value).value_or(0);
  if (!(fraction > 0 && fraction <= 1)) fail("'{}' is not a number above 0 and up to 1", value);
  settings.central_fraction = fraction;
}

void set_channel_order(ImageSettings& settings, std::string_view value) {
  const size_t order = choice(value, {"rgb", "bgr", "grey", "gray"});
  settings.channel_order = order == 1 ? ChannelOrder::kBgr : ChannelOrder::kRgb;
  settings.grey = order >= 2;
}

void set_scale(ImageSettings& settings, std::string_view value) {
  Floats scale = read_floats(value);
  if (std::ranges::count(scale, 0.0F) > 0) fail("pixels are divided by it, so it cannot be 0");
  settings.scale = std::move(scale);
}

void set_range(ImageSettings& settings, std::string_view value) {
  if (value == kUnstated) return;
  const size_t range = choice(value, {"0to1", "neg1to1", "0to255", "neg128to127"});
  settings.mean = {Floats{0, 127.5F, 0, 128}[range]};
  settings.scale = {Floats{255, 127.5F, 1, 1}[range]};
}

void set_layout(ImageSettings& settings, std::string_view value) {
  settings.layout.clear();
  for (const char c : lower_case(value)) {
    if (c != '?' && (c < 'a' || c > 'z')) fail("'{}' is not a layout such as NCHW", value);
    settings.layout += c == '?' ? c : static_cast<char>(c - 'a' + 'A');
  }
}

struct Setting {
  const char* key;
  void (*set)(ImageSettings& settings, std::string_view value);
};

constexpr Setting kSettings[] = {
    {"preset", set_preset},
    {"resize", set_resize},
    {"crop", set_crop},
    {"central-fraction", set_central_fraction},
    {"channel-order", set_channel_order},
    {"scale", set_scale},
    {"range", set_range},
    {"layout", set_layout},
    {"mean", [](ImageSettings& s, std::string_view v) { s.mean = read_floats(v); }},
    {"interpolation",
     [](ImageSettings& s, std::string_view v) {
       s.interpolation = static_cast<Interpolation>(choice(v, interpolation_names()));
     }},
    {"resize-style",
     [](ImageSettings& s, std::string_view v) {
       s.style = static_cast<ResizeStyle>(choice(v, style_names()));
     }},
    {"pad-value",
     [](ImageSettings& s, std::string_view v) {
       s.pad_value = static_cast<int>(whole_number(v, 0, 255));
     }},
    {"size-multiple",
     [](ImageSettings& s, std::string_view v) { s.size_multiple = whole_number(v, 1, kMaxSide); }},
    {"nominal-size",
     [](ImageSettings& s, std::string_view v) { s.nominal_size = whole_number(v, 0, kMaxSide); }},
};

std::string resize_text(const ImageSettings& settings) {
  const bool is_sized = settings.width > 0;
  if (settings.resize == ResizeMode::kLetterbox)
    return is_sized ? fmt::format("letterbox:{}x{}", settings.width, settings.height) : "letterbox";
  if (settings.resize == ResizeMode::kFitHeight)
    return is_sized ? fmt::format("fit-height:{}", settings.height) : "fit-height";
  if (settings.resize == ResizeMode::kShorterSide) return std::to_string(settings.width);
  return is_sized ? fmt::format("{}x{}", settings.width, settings.height) : "stretch";
}

// Every setting as "key=value", in an order in which none undoes another.
Names fields_of(const ImageSettings& s) {
  const char* order = s.grey ? "grey" : s.channel_order == ChannelOrder::kBgr ? "bgr" : "rgb";
  return {fmt::format("central-fraction={}", s.central_fraction),
          "resize=" + resize_text(s),
          s.crop_width == s.crop_height ? fmt::format("crop={}", s.crop_width)
                                        : fmt::format("crop={}x{}", s.crop_width, s.crop_height),
          fmt::format("nominal-size={}", s.nominal_size),
          fmt::format("size-multiple={}", s.size_multiple),
          "interpolation=" + interpolation_names()[static_cast<size_t>(s.interpolation)],
          "resize-style=" + style_names()[static_cast<size_t>(s.style)],
          fmt::format("pad-value={}", s.pad_value),
          fmt::format("channel-order={}", order),
          fmt::format("mean={}", fmt::join(s.mean, ",")),
          fmt::format("scale={}", fmt::join(s.scale, ",")),
          "layout=" + s.layout,
          fmt::format("range={}", s.has_range ? "" : kUnstated)};
}

}  // namespace

bool sets_range(std::string_view key) {
  return key == "preset" || key == "range" || key == "mean" || key == "scale";
}

void set_image_setting(ImageSettings& settings, std::string_view key, std::string_view value) {
  Names keys;
  for (const Setting& setting : kSettings) {
    keys.emplace_back(setting.key);
    if (key != setting.key) continue;
    at_place(key, [&] { setting.set(settings, trim(value)); });
    if (sets_range(key)) settings.has_range = trim(value) != kUnstated;
    return;
  }
  fail("'{}' is not an image setting{}", key, suggestion(key, keys));
}

std::string to_string(const ImageSettings& settings) {
  const Names fields = fields_of(settings);
  const Names defaults =
      fields_of(settings.resize == ResizeMode::kFitHeight ? ImageSettings{.pad_value = kMidGrey}
                                                          : ImageSettings());
  std::string text = fmt::format("version={}", kVersion);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i] != defaults[i]) text += " " + fields[i];
  }
  return text;
}

ImageSettings parse_image_settings(std::string_view text) {
  if (!trim(text).starts_with("version=")) fail("the image settings '{}' lack a version", text);
  ImageSettings settings;
  for (const std::string_view field : split(trim(text), ' ')) {
    const size_t equals = field.find('=');
    if (equals == field.npos) fail("the image setting '{}' is not of the form key=value", field);
    const std::string_view key = field.substr(0, equals);
    const std::string_view value = field.substr(equals + 1);
    if (key != "version") {
      set_image_setting(settings, key, value);
    } else if (parse_whole_number(value) != kVersion) {
      unsupported("the image settings are of version {}; use a later Octavo", value);
    }
  }
  return settings;
}

}  // namespace octavo

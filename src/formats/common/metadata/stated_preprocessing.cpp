#include "formats/common/metadata/stated_preprocessing.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"

namespace octavo {
namespace {

using Json = nlohmann::json;
using Numbers = std::vector<double>;

constexpr double kMaxPixel = 255;
constexpr double kMaxSide = 65536;

// The number of channels of a float input [N, C, H, W] or [N, H, W, C]; 0 if it takes no images,
// and -1 if its shape leaves that open.
int64_t image_channels(const TensorType& type) {
  if (!is_float(type.dtype) || (type.has_rank() && type.rank() != 4)) return 0;
  for (const int64_t channels : {3, 1}) {
    if (type.dim(1) == Dim(channels) || type.dim(3) == Dim(channels)) return channels;
  }
  return type.dim(1).known() && type.dim(3).known() ? 0 : -1;
}

const Port* image_input(const Graph& graph, std::string_view name) {
  std::vector<const Port*> found;
  for (const Port& port : graph.inputs()) {
    if ((name.empty() || port.name == name) && image_channels(graph.type(port.value)) != 0)
      found.push_back(&port);
  }
  return found.size() == 1 ? found[0] : nullptr;
}

std::string numbers_text(Numbers numbers, std::string_view what, int64_t channels) {
  if (std::ranges::count(numbers, numbers.empty() ? 0 : numbers[0]) == std::ssize(numbers))
    numbers.resize(std::min<size_t>(numbers.size(), 1));
  if (numbers.empty() || (numbers.size() > 1 && channels > 0 && std::ssize(numbers) != channels))
    fail("its {} has {} values, which does not fit the model's input", what, numbers.size());
  Strings parts;
  for (const double number : numbers) {
    const auto value = static_cast<float>(number);
    if (!std::isfinite(value) || (what == "scale" && value == 0))
      fail("its {} is {}", what, number);
    parts.push_back(fmt::format("{}", value));
  }
  return join(parts, ",");
}

Numbers numbers_of(const Json& json, double factor) {
  Numbers numbers = json.is_array() ? json.get<Numbers>() : Numbers{json.get<double>()};
  for (double& number : numbers) number *= factor;
  return numbers;
}

int64_t side_of(double pixels) {
  if (!(pixels >= 1 && pixels <= kMaxSide)) fail("it has an image size of {}", pixels);
  return static_cast<int64_t>(pixels);
}

// "224x224" from a number, or from an object with a height and a width.
std::string size_text(const Json& size) {
  const auto side = [&](const char* key) {
    return side_of(size.is_object() ? size.at(key) : size);
  };
  return fmt::format("{}x{}", side("width"), side("height"));
}

// Returns the resize and crop options that match transformers' image processors. Where a processor
// keeps the aspect ratio and does not crop, as DETR's, the image is stretched to the model's input.
std::string hugging_face_sizing(const Json& config) {
  constexpr int64_t kConvNextStretchesFrom = 384;
  const bool crops = config.value("do_center_crop", false) && config.contains("crop_size");
  std::string crop = crops ? " crop=" + size_text(config["crop_size"]) : "";
  if (!config.value("do_resize", true) || !config.contains("size")) return crop;
  const Json& size = config["size"];
  if (size.contains("height")) return "resize=" + size_text(size) + crop;
  if (size.is_object() && !size.contains("shortest_edge")) return crop;
  const int64_t side = side_of(size.is_object() ? size["shortest_edge"] : size);
  if (config.contains("crop_pct") && config["crop_pct"].is_number() &&
      side < kConvNextStretchesFrom) {
    return fmt::format("resize={} crop={}",
                       side_of(static_cast<double>(side) / config["crop_pct"].get<double>()), side);
  }
  return crops ? fmt::format("resize={}{}", side, crop) : "";
}

std::optional<StatedPreprocessing> from_json(
    std::string_view text, FunctionRef<std::optional<StatedPreprocessing>(const Json&)> read) {
  try {
    const Json config = Json::parse(text);
    return config.is_object() ? read(config) : std::nullopt;
  } catch (const Json::exception& error) {
    fail("{}", error.what());
  }
}

}  // namespace

void state_preprocessing(Graph& graph, const StatedPreprocessing& stated, std::string_view input) {
  const Port* port = image_input(graph, input);
  if (port == nullptr || graph.metadata.contains(kStatedKey + port->name)) return;
  const int64_t channels = image_channels(graph.type(port->value));
  const std::string_view options = trim(stated.options);
  graph.metadata[kStatedKey + port->name] = fmt::format(
      "version=1 {}{}mean={} scale={}", options, options.empty() ? "" : " ",
      numbers_text(stated.mean, "mean", channels), numbers_text(stated.scale, "scale", channels));
  graph.metadata[kStatedByKey + port->name] = stated.source;
}

StatedPreprocessing ultralytics_preprocessing(const Graph& graph,
                                              FunctionRef<std::string(const char*)> entry) {
  StatedPreprocessing stated{.scale = {kMaxPixel}, .source = "its Ultralytics metadata"};
  const Port* port = image_input(graph, {});
  const Dim height = port != nullptr ? graph.type(port->value).dim(2) : Dim();
  // A dynamic export has only "imgsz", the height and the width that it was trained at.
  const Json trained = Json::parse(entry("imgsz"), nullptr, /*allow_exceptions=*/false);
  const bool is_dynamic = !height.known() && trained.is_array() && trained.size() == 2 &&
                          trained[0].is_number() && trained[1].is_number();
  const std::string size =
      is_dynamic ? fmt::format("{}x{}", side_of(trained[1]), side_of(trained[0])) : "";
  if (entry("task") == "classify") {
    if (height.known()) stated.options = fmt::format("resize={}", side_of(height.value()));
    if (is_dynamic) stated.options = fmt::format("resize={} crop={}", side_of(trained[0]), size);
  } else if (lower_case(entry("description")).find("detr") != std::string::npos) {
    stated.options = fmt::format("resize={} resize-style=opencv", is_dynamic ? size : "stretch");
  } else {
    stated.options =
        fmt::format("resize=letterbox{}{} resize-style=opencv", is_dynamic ? ":" : "", size);
  }
  return stated;
}

std::optional<StatedPreprocessing> hugging_face_preprocessing(std::string_view json) {
  return from_json(json, [](const Json& config) -> std::optional<StatedPreprocessing> {
    const bool has_statistics = config.contains("image_mean") && config.contains("image_std");
    const bool normalizes = config.value("do_normalize", has_statistics);
    // EfficientNet's processor has further steps.
    if ((normalizes ? !has_statistics : !config.contains("do_rescale")) ||
        config.value("rescale_offset", false) || config.value("include_top", false))
      return std::nullopt;
    const double unit =
        config.value("do_rescale", true) ? 1 / config.value("rescale_factor", 1 / kMaxPixel) : 1;
    StatedPreprocessing stated{.scale = {unit},
                               .options = hugging_face_sizing(config),
                               .source = "preprocessor_config.json"};
    if (normalizes) {
      stated.mean = numbers_of(config["image_mean"], unit);
      stated.scale = numbers_of(config["image_std"], unit);
    }
    // Pillow's numbers for its filters.
    const int filter = config.value("resample", 2);
    if (filter == 0 || filter == 3)
      stated.options += filter == 0 ? " interpolation=nearest" : " interpolation=bicubic";
    if (config.value("do_flip_channel_order", false)) stated.options += " channel-order=bgr";
    return stated;
  });
}

std::optional<StatedPreprocessing> timm_preprocessing(std::string_view json) {
  return from_json(json, [](const Json& whole) -> std::optional<StatedPreprocessing> {
    const Json& config = whole.contains("pretrained_cfg") ? whole["pretrained_cfg"] : whole;
    if (!config.contains("mean") || !config.contains("std") || !config.contains("input_size"))
      return std::nullopt;
    const int64_t side = side_of(config["input_size"].at(1));
    const int64_t resized = side_of(static_cast<double>(side) / config.value("crop_pct", 0.875));
    const bool squashes = config.value("crop_mode", "center") == "squash";
    const bool bicubic = config.value("interpolation", "bicubic") == "bicubic";
    return StatedPreprocessing{numbers_of(config["mean"], kMaxPixel),
                               numbers_of(config["std"], kMaxPixel),
                               fmt::format("resize={0}{1} crop={2}{3}", resized,
                                           squashes ? fmt::format("x{}", resized) : "", side,
                                           bicubic ? " interpolation=bicubic" : ""),
                               "timm's config.json"};
  });
}

}  // namespace octavo

#include "session/inputs/stored_settings.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "formats/common/metadata/stated_preprocessing.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {
namespace {

// Each is followed by the name of an input.
constexpr const char* kStoredKey = "octavo.image.";
constexpr const char* kEmbeddedKey = "octavo.embedded.";

std::optional<ImageSettings> read_settings(const Graph& graph, const std::string& key) {
  const auto found = graph.metadata.find(key);
  if (found == graph.metadata.end()) return std::nullopt;
  return at_place(fmt::format("metadata '{}'", key),
                  [&] { return parse_image_settings(found->second); });
}

ImageSettings with_options(ImageSettings settings, ImageOptions options) {
  if (options.contains("layout")) fail("a layout is not an image option; use Model::set_layout()");
  // From the general to the particular, so that a mean overrides that of a preset.
  for (const char* key : {"preset", "range", "resize", "crop"}) {
    if (const auto entry = options.extract(key)) set_image_setting(settings, key, entry.mapped());
  }
  for (const auto& [key, value] : options) set_image_setting(settings, key, value);
  return settings;
}

// Returns the stated settings that `options` leave in force. A user's range replaces both the mean
// and the scale, and a user's resize also replaces the crop.
ImageSettings stated_part(ImageSettings stated, const ImageOptions& options) {
  if (options.contains("preset")) return {};
  if (std::ranges::any_of(options, [](const auto& option) { return sets_range(option.first); }))
    stated.mean = stated.scale = {};
  if (options.contains("resize")) stated.crop_width = stated.crop_height = 0;
  return stated;
}

// Checks the mean and scale now, since otherwise a model could be saved that takes no image.
void check_channels(const TensorInfo& input, const ImageSettings& settings) {
  const Layout layout = input.layout.empty() ? guess_layout(input) : input.layout;
  if (!input.shape || !layout.has("C")) return;
  const Dimension& channels = (*input.shape)[axis_of(layout, "C", std::ssize(*input.shape))];
  for (const auto& [what, count] : {std::pair("mean", std::ssize(settings.mean)),
                                    std::pair("scale", std::ssize(settings.scale))}) {
    if (count <= 1 || channels.dynamic() || count == channels.size) continue;
    fail("input '{}' is {}, with {} channel(s), but the {} has {} values; give one, or one each",
         input.name, to_string(input), channels.size, what, count);
  }
}

}  // namespace

std::optional<ImageSettings> stored_settings(const Graph& graph, const std::string& input) {
  return read_settings(graph, (has_own_settings(graph, input) ? kStoredKey : kStatedKey) + input);
}

bool has_own_settings(const Graph& graph, const std::string& input) {
  return graph.metadata.contains(kStoredKey + input);
}

void forget_stated_settings(Graph& graph, const std::string& input) {
  graph.metadata.erase(kStatedKey + input);
  graph.metadata.erase(kStatedByKey + input);
}

void require_range(const TensorInfo& input, const ImageSettings& settings) {
  if (settings.has_range || !is_float(input.dtype)) return;
  fail(
      "input '{}' takes floats, and neither the model nor the options say on what scale its pixels "
      "are; give what it was trained with: `range=0to1` (YOLO, most PyTorch models without a "
      "mean), `range=neg1to1` (MobileNet, Inception), `preset=imagenet` (torchvision, timm), "
      "`range=0to255` (raw pixels), or `mean` and `scale`",
      input.name);
}

void store_settings(Graph& graph, const std::string& input, const ImageSettings& settings) {
  graph.metadata[kStoredKey + input] = to_string(settings);
}

std::optional<ImageSettings> embedded_settings(const Graph& graph, const std::string& input) {
  return read_settings(graph, kEmbeddedKey + input);
}

void store_embedded_settings(Graph& graph, const std::string& input,
                             const ImageSettings& settings) {
  graph.metadata[kEmbeddedKey + input] = to_string(with_normalization({}, settings));
}

ImageSettings with_normalization(ImageSettings settings, const ImageSettings& source) {
  settings.channel_order = source.channel_order;
  settings.mean = source.mean;
  settings.scale = source.scale;
  settings.has_range = source.has_range;
  return settings;
}

FeedTarget feed_target(const TensorInfo& input, const ImageSettings& settings) {
  FeedTarget target{.name = input.name,
                    .dtype = input.dtype,
                    .any_rank = !input.shape,
                    .image = settings,
                    .scale = input.scale,
                    .zero_point = input.zero_point};
  for (const Dimension& dimension : input.shape.value_or(PartialShape())) {
    target.shape.push_back(dimension.size);
  }
  if (input.layout.has("H") && input.layout.has("W")) {
    target.image.layout = input.shape ? join(input.layout.axes(std::ssize(*input.shape)), "")
                                      : layout_text(input.layout);
  }
  return target;
}

Layout guess_layout(const TensorInfo& input) {
  return Layout(image_layout(feed_target({.dtype = input.dtype, .shape = input.shape}, {})));
}

std::optional<ImageOptions> Model::image_options(std::string_view input) const {
  const auto all = inputs();
  const auto settings = stored_settings(state_->graph, all[find_tensor(all, input)].name);
  if (!settings) return std::nullopt;
  ImageOptions options;
  const std::string text = to_string(*settings);
  for (const auto entry : split(text, ' ')) {
    const size_t equals = entry.find('=');
    options.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  options.erase("version");
  return options;
}

std::optional<std::string> Model::image_options_source(std::string_view input) const {
  const auto all = inputs();
  const auto found = metadata().find(kStatedByKey + all[find_tensor(all, input)].name);
  return found == metadata().end() ? std::nullopt : std::optional(found->second);
}

void Model::set_image_options(std::string_view input, const ImageOptions& options,
                              const Observer& observer) {
  const auto all = inputs();
  const TensorInfo& info = all[find_tensor(all, input)];
  const std::string& name = info.name;
  Graph graph = state_->graph;
  const auto before = stored_settings(graph, name);
  const auto embedded = embedded_settings(graph, name);
  const bool is_stated = before && !has_own_settings(graph, name);
  ImageSettings settings = with_options(
      is_stated ? stated_part(*before, options) : before.value_or(without_range()), options);
  if (embedded && (!embedded->mean.empty() || !embedded->scale.empty() || !is_float(info.dtype))) {
    const ImageSettings wanted = with_options(*embedded, options);
    if (with_normalization({}, wanted) != with_normalization({}, *embedded)) {
      fail(
          "input '{}' has its channel order, mean and scale built in ({}), so others cannot be "
          "applied; leave them out, or start from the original model",
          name, to_string(*embedded));
    }
    settings = with_normalization(settings, {});
  }
  check_channels(info, settings);
  if (before && settings != *before) {
    if (is_stated && !options.contains("preset")) {
      std::string& source = graph.metadata[kStatedByKey + name];
      source = "the options given, and for the rest from " + source;
    } else {
      forget_stated_settings(graph, name);
    }
    if (!is_stated && before->has_range) {
      warn(observer, fmt::format("the preprocessing given for input '{}' differs from that stored "
                                 "with the model ({}); leave the options out to use that",
                                 name, to_string(*before)));
    }
  }
  store_settings(graph, name, settings);
  *this = with_graph(*this, std::move(graph), state_->prepared);
}

}  // namespace octavo

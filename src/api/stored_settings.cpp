#include "api/stored_settings.h"

#include "api/internals.h"
#include "api/ports.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"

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

// Else a model would be written that can take no image.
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
  return read_settings(graph, kStoredKey + input);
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
  return settings;
}

FeedTarget feed_target(const TensorInfo& input, const ImageSettings& settings) {
  FeedTarget target{.name = input.name,
                    .dtype = input.dtype,
                    .any_rank = !input.shape,
                    .image = settings,
                    .step = input.scale,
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

void Model::set_image_options(std::string_view input, const ImageOptions& options,
                              const Observer& observer) {
  const auto all = inputs();
  const TensorInfo& info = all[find_tensor(all, input)];
  const std::string& name = info.name;
  Graph graph = state_->graph;
  const auto before = stored_settings(graph, name);
  ImageSettings settings = with_options(before.value_or(ImageSettings()), options);
  if (embedded_settings(graph, name) && settings != with_normalization(settings, {})) {
    warn(observer, fmt::format("input '{}' has its channel order, mean and scale built in; those "
                               "that were given are not applied",
                               name));
    settings = with_normalization(settings, {});
  }
  check_channels(info, settings);
  if (before && settings != *before) {
    warn(observer, fmt::format("the preprocessing given for input '{}' differs from that stored "
                               "with the model ({}); leave the options out to use that",
                               name, to_string(*before)));
  }
  store_settings(graph, name, settings);
  *this = with_graph(*this, std::move(graph), state_->prepared);
}

}  // namespace octavo

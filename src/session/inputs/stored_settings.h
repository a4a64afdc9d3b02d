// The image settings that travel in a model's metadata.
#pragma once

#include <optional>
#include <string>

#include "data/feed/feed.h"
#include "data/images/image_settings.h"
#include "ir/graph.h"
#include "octavo/tensor_info.h"

namespace octavo {

// What is still to be done to an image before it is fed to `input`: the settings that were stored
// for it, or else those that the model's makers state.
std::optional<ImageSettings> stored_settings(const Graph& graph, const std::string& input);
bool has_own_settings(const Graph& graph, const std::string& input);
void forget_stated_settings(Graph& graph, const std::string& input);
void store_settings(Graph& graph, const std::string& input, const ImageSettings& settings);

// The channel order, mean and scale that were moved into the graph, if any were.
std::optional<ImageSettings> embedded_settings(const Graph& graph, const std::string& input);
void store_embedded_settings(Graph& graph, const std::string& input, const ImageSettings& settings);

// Throws, with the choices, if images for this input would be fed on a scale that nobody chose.
void require_range(const TensorInfo& input, const ImageSettings& settings);

// The settings of an input for which nothing was stored, stated or embedded.
inline ImageSettings without_range() { return {.has_range = false}; }

// `settings` with the channel order, mean and scale of `source`.
ImageSettings with_normalization(ImageSettings settings, const ImageSettings& source);

// Images are fed in the input's own layout, where it has one.
FeedTarget feed_target(const TensorInfo& input, const ImageSettings& settings);

}  // namespace octavo

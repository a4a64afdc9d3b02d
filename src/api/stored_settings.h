// The image settings that travel in a model's metadata.
#pragma once

#include <optional>
#include <string>

#include "data/feed.h"
#include "data/image_settings.h"
#include "ir/graph.h"
#include "octavo/tensor_info.h"

namespace octavo {

// What is still to be done to an image before it is fed to `input`.
std::optional<ImageSettings> stored_settings(const Graph& graph, const std::string& input);
void store_settings(Graph& graph, const std::string& input, const ImageSettings& settings);

// The channel order, mean and scale that were moved into the graph, if any were.
std::optional<ImageSettings> embedded_settings(const Graph& graph, const std::string& input);
void store_embedded_settings(Graph& graph, const std::string& input, const ImageSettings& settings);

// `settings` with the channel order, mean and scale of `source`.
ImageSettings with_normalization(ImageSettings settings, const ImageSettings& source);

// Images are fed in the input's own layout, where it has one.
FeedTarget feed_target(const TensorInfo& input, const ImageSettings& settings);

}  // namespace octavo

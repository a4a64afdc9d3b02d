// The image settings in a model's metadata. An input may have three kinds:
//   own       set by the user, and applied to each image before it is fed
//   stated    declared by the source file, and applied if the input has no own settings
//   embedded  a record of the channel order, mean and scale that the graph itself applies
#pragma once

#include <optional>
#include <string>

#include "data/feed/feed.h"
#include "data/images/image_settings.h"
#include "ir/graph.h"
#include "octavo/tensor_info.h"

namespace octavo {

// Returns the settings to apply to an image for `input`: its own, or else the stated ones.
std::optional<ImageSettings> stored_settings(const Graph& graph, const std::string& input);
bool has_own_settings(const Graph& graph, const std::string& input);
void forget_stated_settings(Graph& graph, const std::string& input);
// Stores them as the input's own.
void store_settings(Graph& graph, const std::string& input, const ImageSettings& settings);

// The channel order, mean and scale that were moved into the graph, if any were.
std::optional<ImageSettings> embedded_settings(const Graph& graph, const std::string& input);
void store_embedded_settings(Graph& graph, const std::string& input, const ImageSettings& settings);

// Throws, listing the choices, if the input takes floats and nothing has given its pixel range.
void require_range(const TensorInfo& input, const ImageSettings& settings);

// The settings of an input for which nothing was stored, stated or embedded.
inline ImageSettings without_range() { return {.has_range = false}; }

// Returns `settings` with the channel order, mean and scale of `source`.
ImageSettings with_normalization(ImageSettings settings, const ImageSettings& source);

// Describes `input` for feed(). Its layout, if it names H and W, overrides that of the settings.
FeedTarget feed_target(const TensorInfo& input, const ImageSettings& settings);

}  // namespace octavo

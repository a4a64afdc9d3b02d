// The image preprocessing that a model's makers state, in its metadata or in a file beside it. It
// is kept in graph.metadata, apart from the user's own image options, which override it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace octavo {

// Prefixes of metadata keys, each followed by the name of an input. The first key holds image
// settings as text (data/images/image_settings.h), and the second says where they came from.
inline constexpr const char* kStatedKey = "octavo.stated.";
inline constexpr const char* kStatedByKey = "octavo.stated_by.";

// input = (pixel - mean) / scale, for pixels in 0..255. `mean` and `scale` hold one number, or one
// for each channel. `options` holds further image settings, such as "resize=256 crop=224".
struct StatedPreprocessing {
  std::vector<double> mean = {0};
  std::vector<double> scale = {1};
  std::string options;
  std::string source;  // Completes "The preprocessing is from ...".
};

// Records the preprocessing for `input`, if that takes float images and has none recorded yet. An
// empty name means the only such input. Throws if the mean or the scale does not fit the input.
void state_preprocessing(Graph& graph, const StatedPreprocessing& stated,
                         std::string_view input = {});

// Returns an Ultralytics model's preprocessing: RGB in 0..1, letterboxed (but resized and cropped
// for a classifier, and stretched for RT-DETR). `entry` returns a metadata key's text, or "".
StatedPreprocessing ultralytics_preprocessing(const Graph& graph,
                                              FunctionRef<std::string(const char*)> entry);

// These parse a Hugging Face preprocessor_config.json and timm's config.json. They return nullopt
// if the file does not determine the range of the pixels, and throw if it is damaged.
std::optional<StatedPreprocessing> hugging_face_preprocessing(std::string_view json);
std::optional<StatedPreprocessing> timm_preprocessing(std::string_view json);

}  // namespace octavo

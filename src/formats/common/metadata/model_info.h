// Reads what exporters record besides the graph (class names, stride, a detector's decoder, image
// preprocessing) into graph.metadata, under the keys below.
#pragma once

#include <string>
#include <string_view>

#include "base/text.h"
#include "ir/graph.h"
#include "octavo/progress.h"

namespace octavo {

inline constexpr const char* kClassNamesKey = "octavo.class_names";  // One a line.
inline constexpr const char* kStrideKey = "octavo.stride";    // The network's largest downsampling.
inline constexpr const char* kDecoderKey = "octavo.decoder";  // Names the way to decode its boxes.

// The inputs of an ONNX file that have an initializer and so became constants, one a line. The key
// is left out if there are over 32.
inline constexpr const char* kFixedInputsKey = "octavo.fixed_inputs";

// Fills in the keys that graph.metadata lacks, from the entries that Ultralytics writes into a
// model, or else from a YAML file beside the model file `path`: the one of the same stem, or
// metadata.yaml. It also records the preprocessing that those state, or that a Hugging Face or timm
// configuration beside the file does (stated_preprocessing.h). Hugging Face's may give class names
// and a decoder too. Nothing is evaluated as code. A malformed entry gets a warning.
void read_model_info(Graph& graph, const std::string& path, const Observer& observer);

// Fills in the same keys from a YAML or JSON document. Warnings begin with `place`.
void read_info_document(Graph& graph, std::string_view text, const std::string& place,
                        const Observer& observer);

// Returns the class names under kClassNamesKey, or an empty list.
inline Strings stored_class_names(const std::map<std::string, std::string>& metadata) {
  const auto found = metadata.find(kClassNamesKey);
  if (found == metadata.end() || found->second.empty()) return {};
  const auto lines = split(found->second, '\n');
  return {lines.begin(), lines.end()};
}

}  // namespace octavo

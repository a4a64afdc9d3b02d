// What exporters record about a model besides its graph.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"
#include "octavo/progress.h"

namespace octavo {

inline constexpr const char* kClassNamesKey = "octavo.class_names";  // One a line.
inline constexpr const char* kStrideKey = "octavo.stride";
inline constexpr const char* kDecoderKey = "octavo.decoder";  // Of a detector.

// The inputs of the source file that became constants, one a line.
inline constexpr const char* kFixedInputsKey = "octavo.fixed_inputs";

// Sets those entries of graph.metadata, where it lacks them, from the entries that Ultralytics
// writes into a model, or else from a YAML file beside the model file `path`: the one of the same
// stem, or metadata.yaml. It also notes the preprocessing that those state, or that a Hugging Face
// or timm configuration beside the file does (stated_preprocessing.h). All is parsed as data and
// never evaluated. What makes no sense gets a warning.
void read_model_info(Graph& graph, const std::string& path, const Observer& observer);

// The same from a document in YAML or JSON. Warnings begin with `place`.
void read_info_document(Graph& graph, std::string_view text, const std::string& place,
                        const Observer& observer);

}  // namespace octavo

// Reads a TFLite model's optional metadata: its input normalization and its packed label files.
#pragma once

#include <string>

#include "formats/tflite/file/model.h"
#include "ir/graph.h"
#include "octavo/progress.h"

namespace octavo::tflite {

// Records the mean and standard deviation that the metadata states for each of `inputs`, which are
// the names of those that the file declares. Damaged metadata only gets a warning, and images for
// such an input then need the user's own options.
void read_normalization(const Model& model, const std::string& path, const Strings& inputs,
                        Graph& graph, const Observer& observer);

// Gives the graph the class names (and a YOLO model's stride) from the files that are packed into
// the model at `path`. Damaged ones only get a warning.
void read_labels(const Model& model, const std::string& path, Graph& graph,
                 const Observer& observer);

}  // namespace octavo::tflite

// Reads a TFLite model's optional metadata: its input normalization and its packed label files.
#pragma once

#include <string>

#include "formats/tflite/file/model.h"
#include "ir/graph.h"
#include "octavo/progress.h"

namespace octavo::tflite {

// Records in `graph` the mean and standard deviation that the metadata states for each input.
// `inputs` names all the inputs that the file declares, in its order, even if the graph was cut.
// Metadata for another number of inputs is ignored. Damaged metadata only gets a warning, which
// names `path`, and the user must then give the image options.
void read_normalization(const Model& model, const std::string& path, const Strings& inputs,
                        Graph& graph, const Observer& observer);

// Gives the graph the class names (and a YOLO model's stride) from the files that are packed into
// the model at `path`. Damaged ones only get a warning.
void read_labels(const Model& model, const std::string& path, Graph& graph,
                 const Observer& observer);

}  // namespace octavo::tflite

// Finds which decoder turns a detector's outputs into boxes, from what its exporter has recorded.
#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace octavo {

// Returns the decoder's name, "" if the metadata does not tell, or "obb" for oriented boxes, which
// no decoder reads. `entry` returns the text of a key of Ultralytics' metadata, or "".
std::string ultralytics_decoder(const Graph& graph, FunctionRef<std::string(const char*)> entry);

// Sets the class names and the decoder from a Hugging Face config.json, where the graph lacks them.
void read_hugging_face_config(Graph& graph, std::string_view json);

}  // namespace octavo

#include "formats/registry/foreign_formats.h"

#include <algorithm>

#include "base/error.h"
#include "formats/caffe/import.h"
#include "formats/common/metadata/model_info.h"
#include "formats/onnx/export.h"
#include "formats/onnx/import.h"
#include "formats/openvino/import.h"
#include "formats/tensorflow/import.h"
#include "formats/tflite/import.h"

namespace octavo {
namespace {

struct Importer {
  const char* format;
  Graph (*read)(const std::string& path, const ImportOptions& options);
};

using Metadata = std::map<std::string, std::string>;

// The importer keeps the fields of any ONNX file under "octavo.onnx.".
bool was_written_by_octavo(const Metadata& metadata) {
  return std::ranges::any_of(metadata, [](const auto& entry) {
    return entry.first.starts_with("octavo.") && !entry.first.starts_with("octavo.onnx.");
  });
}

Importer importer_for(Format format) {
  static const std::map<Format, Importer> kImporters = {
      {Format::kOnnx, {"onnx", import_onnx}},
      {Format::kCaffe, {"caffe", import_caffe}},
      {Format::kTensorFlow, {"tensorflow", import_tensorflow}},
      {Format::kTfLite, {"tflite", import_tflite}},
      {Format::kOpenVino, {"openvino", import_openvino}}};
  if (!kImporters.contains(format)) unsupported("the format has no importer");
  return kImporters.at(format);
}

}  // namespace

ImportedGraph import_foreign(const DetectedModel& detected, const ImportOptions& options) {
  const Importer importer = importer_for(detected.format);
  Graph graph = importer.read(detected.path, options);
  const Metadata own = graph.metadata;
  read_model_info(graph, detected.path, options.observer);
  // Stated preprocessing applies to the model's original input. A cut model has another input, and
  // a file that Octavo wrote may have the preprocessing built in.
  const bool is_ours = detected.format == Format::kOnnx && was_written_by_octavo(own);
  if (is_ours || !options.inputs.empty()) {
    std::erase_if(graph.metadata, [&](const auto& entry) {
      return entry.first.starts_with("octavo.stated") && !(is_ours && own.contains(entry.first));
    });
  }
  return {std::move(graph), importer.format};
}

void export_foreign(const Graph& graph, const std::string& path) { export_onnx(graph, path); }

}  // namespace octavo

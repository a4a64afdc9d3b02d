// Finds the format of the model at a path, and the files that belong to it.
#pragma once

#include <string>

namespace octavo {

enum class Format { kOct, kOnnx, kCaffe, kTensorFlow, kTfLite, kOpenVino };

struct DetectedModel {
  Format format = Format::kOnnx;

  // The file that describes the network. For a SavedModel, its saved_model.pb.
  std::string path;

  // The .caffemodel or OpenVINO .bin, if the caller named that file. For ImportOptions::weights.
  std::string weights;
};

// `path` is a model, its weights file, the prefix of a TensorFlow checkpoint, or a folder with one
// model. A model's other files, and a folder's candidates, are found by name. Otherwise the content
// decides; the suffix counts only where that is inconclusive, so that a damaged file reaches the
// importer that can say what is wrong with it. Formats that Octavo does not read throw an error
// that says how to convert them to ONNX. Errors start with the path.
DetectedModel detect_format(const std::string& path);

}  // namespace octavo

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
// model. The model that goes with a weights file, or that is in a folder, is found by file name. A
// file's content decides its format; the suffix counts only where that is inconclusive, so that a
// damaged file reaches the importer that can say what is wrong with it. Formats that Octavo does
// not read throw an error that says how to convert them to ONNX. Errors start with the path.
DetectedModel detect_format(const std::string& path);

}  // namespace octavo

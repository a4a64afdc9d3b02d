// Reads ONNX's external data: the files beside a model that hold its weights. Each is mapped once.
#pragma once

#include <map>
#include <string>

#include "base/files/file.h"

namespace octavo::onnx {

class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // `entries` are a tensor's location, and perhaps its offset and length. Throws if the location
  // leaves the model's folder: a model must not be able to read the user's other files. A symbolic
  // link may lead out only to the model file's real folder, or to its Hugging Face cache.
  Tensor tensor(const std::map<std::string, std::string>& entries, DType dtype, Shape shape);

 private:
  const MappedFile& file(const std::string& location);

  std::string model_path_;
  std::map<std::string, MappedFile> files_;
};

// Throws if the contents are a Git LFS pointer, left in place of a file that was never downloaded.
void refuse_lfs_pointer(std::string_view contents);

}  // namespace octavo::onnx

#include "formats/onnx/file/external_data.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "base/decode_number.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"

namespace octavo::onnx {
namespace {

// Returns the path's folder, with its final slash.
std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Returns the path with symbolic links resolved, or "" if there is no such file.
std::string real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(::realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : "";
}

std::optional<uint64_t> number(const std::map<std::string, std::string>& entries,
                               const std::string& key) {
  const auto found = entries.find(key);
  if (found == entries.end()) return std::nullopt;
  const std::string& text = found->second;
  const std::optional<uint64_t> value = decode_number<uint64_t>(text);
  if (!value) fail("the {} of its external data, '{}', is not a number of bytes", key, text);
  return value;
}

// A Hugging Face cache has a model's files in CACHE/models--NAME/snapshots, as links to blobs that
// lie in CACHE/models--NAME/blobs or, shared between models, below CACHE/blobs.
bool is_blob_of_same_cache(const std::string& real, const std::string& model_folder) {
  const size_t repository = model_folder.rfind("/models--");
  if (repository == std::string::npos) return false;
  const size_t end = model_folder.find('/', repository + 1);
  if (model_folder.compare(end, 11, "/snapshots/") != 0) return false;
  return real.starts_with(model_folder.substr(0, repository) + "/blobs/") ||
         real.starts_with(model_folder.substr(0, end) + "/blobs/");
}

[[noreturn]] void refuse_outside(const std::string& location) {
  fail("its external data '{}' lies outside the model's folder; keep the weights beside the model",
       location);
}

}  // namespace

void refuse_lfs_pointer(std::string_view contents) {
  if (contents.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'");
  }
}

const MappedFile& ExternalData::file(const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  if (location.starts_with('/') || location.find('\0') != std::string::npos ||
      std::ranges::count(split(location, '/'), "..") > 0) {
    refuse_outside(location);
  }
  const std::string folder = folder_of(model_path_);
  const std::string real = real_path(folder + location);
  if (real.empty()) {
    fail("its external data '{}' is missing; put that file beside the model", location);
  }
  std::string root = real_path(folder);
  if (!root.ends_with('/')) root += '/';
  // In a download cache, the model and its weights are both links into one folder of blobs.
  const bool beside_real_model = folder_of(real) == folder_of(real_path(model_path_));
  if (!real.starts_with(root) && !beside_real_model && !is_blob_of_same_cache(real, root))
    refuse_outside(location);
  MappedFile mapped(real);
  at_place(location, [&] { refuse_lfs_pointer(mapped.text()); });
  return files_.emplace(location, std::move(mapped)).first->second;
}

Tensor ExternalData::tensor(const std::map<std::string, std::string>& entries, DType dtype,
                            Shape shape) {
  const auto location = entries.find("location");
  if (location == entries.end() || location->second.empty()) {
    fail("its data is external, but no file is named");
  }
  const uint64_t offset = number(entries, "offset").value_or(0);
  Tensor tensor = file(location->second).tensor_at(offset, dtype, std::move(shape));
  const uint64_t length = number(entries, "length").value_or(0);
  if (length != 0 && length != tensor.byte_size()) {
    fail("its external data has {} bytes, but a {} tensor of shape {} needs {}", length,
         name_of(dtype), to_string(tensor.shape()), tensor.byte_size());
  }
  return tensor;
}

}  // namespace octavo::onnx

#include "formats/common/detect/detect.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/files/file.h"
#include "base/text.h"
#include "data/files/paths.h"
#include "formats/common/detect/sniff.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr std::string_view kReadable =
    "Octavo reads ONNX, Caffe, TensorFlow, TFLite and OpenVINO models, and its own .oct";

std::optional<Format> format_of(FileKind kind) {
  static const std::map<FileKind, Format> kFormats = {
      {FileKind::kOct, Format::kOct},       {FileKind::kOnnx, Format::kOnnx},
      {FileKind::kCaffe, Format::kCaffe},   {FileKind::kTensorFlow, Format::kTensorFlow},
      {FileKind::kTfLite, Format::kTfLite}, {FileKind::kOpenVino, Format::kOpenVino}};
  return kFormats.contains(kind) ? std::optional(kFormats.at(kind)) : std::nullopt;
}

// A format that Octavo recognises but does not read, and how to convert it. "{}" in the remedy
// stands for PyTorch's export call.
struct UnreadFormat {
  FileKind kind;
  const char* description;
  const char* remedy;
};

constexpr UnreadFormat kUnreadFormats[] = {
    {FileKind::kPyTorch, "a PyTorch checkpoint",
     "load it in PyTorch and write ONNX with {}, or for a YOLO model run `yolo export model=FILE "
     "format=onnx`"},
    {FileKind::kTorchScript, "a TorchScript archive",
     "load it with torch.jit.load() and write ONNX with {}"},
    {FileKind::kSafetensors, "a safetensors file (weights with no network)",
     "load them into their model and write ONNX with {}, or for a Hugging Face model run "
     "`optimum-cli export onnx --model FOLDER OUT`"},
    {FileKind::kKeras, "a Keras model",
     "load it in Keras and write ONNX with model.export(\"model.onnx\", format=\"onnx\"), "
     "or a SavedModel with model.export(\"folder\")"},
    {FileKind::kTensorRt, "a TensorRT engine", "use the ONNX file that it was built from"},
    {FileKind::kCoreMl, "a Core ML model",
     "export ONNX from the framework that it was converted from"},
    {FileKind::kEdgeTpu, "a model compiled for the Edge TPU",
     "use the .tflite file that edgetpu_compiler was given, or export ONNX"},
    {FileKind::kTensorFlowJs, "a TensorFlow.js model",
     "use the SavedModel that it was converted from, or write ONNX with `python -m "
     "tf2onnx.convert --tfjs model.json --output model.onnx`"},
};

[[noreturn]] void refuse(const std::string& path, FileKind kind) {
  constexpr std::string_view kExport = "torch.onnx.export(model, (example,), \"model.onnx\")";
  for (const UnreadFormat& format : kUnreadFormats) {
    if (format.kind != kind) continue;
    unsupported("{}: this is {}, which Octavo does not read; {}", path, format.description,
                fmt::format(fmt::runtime(format.remedy), kExport));
  }
  if (kind == FileKind::kLfsPointer) {
    fail("{}: this is a Git LFS pointer, not the model; fetch the file with `git lfs pull`", path);
  }
  if (kind == FileKind::kWebPage)
    fail("{}: this is a web page, not a model; download the raw file instead", path);
  if (kind == FileKind::kArchive)
    fail("{}: this is an archive; unpack it and name the model inside", path);
  fail("{}: this is not a model in a known format; {}", path, kReadable);
}

std::string suffix_of(const fs::path& path) { return lower_case(path.extension().string()); }

// Returns the folder's files sorted by name, without the hidden ones.
Paths files_in(const fs::path& folder) {
  Paths files;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (!name.string().starts_with('.') && is_file(entry->path())) files.push_back(folder / name);
  }
  if (error) fail("{}: cannot list the folder: {}", folder.string(), error.message());
  std::ranges::sort(files);
  return files;
}

std::string names_of(const Paths& files) {
  std::vector<std::string> names;
  for (const fs::path& file : files) names.push_back(file.filename().string());
  return join(names, ", ");
}

// Returns the .prototxt for Caffe weights: the one of the same stem, else the only one in the
// folder, else the only one with "deploy" in its name.
std::string prototxt_for(const fs::path& weights) {
  const fs::path twin = fs::path(weights).replace_extension(".prototxt");
  if (is_file(twin)) return twin.string();
  Paths found = files_in(weights.parent_path());
  std::erase_if(found, [](const fs::path& file) { return suffix_of(file) != ".prototxt"; });
  if (found.size() > 1) {
    std::erase_if(found, [](const fs::path& file) {
      return file.stem().string().find("deploy") == std::string::npos;
    });
  }
  if (found.size() == 1) return found[0].string();
  fail("{0}: these are Caffe weights; name the network's .prototxt and add `weights={0}`",
       weights.string());
}

// If `path` holds only weights, returns the model that lies beside it.
std::optional<DetectedModel> model_for_weights(const fs::path& path) {
  const std::string suffix = suffix_of(path);
  const fs::path xml = fs::path(path).replace_extension(".xml");
  if (suffix == ".bin" && is_file(xml)) {
    return DetectedModel{Format::kOpenVino, xml.string(), path.string()};
  }
  const fs::path meta = fs::path(path).replace_extension(".meta");
  if ((suffix == ".index" || suffix.starts_with(".data-")) && is_file(meta)) {
    return DetectedModel{Format::kTensorFlow, meta.string()};
  }
  return std::nullopt;
}

DetectedModel detect_file(const std::string& path) {
  const MappedFile file(path);
  if (file.size() == 0) fail("{}: the file is empty; export or download the model again", path);
  FileKind kind = kind_by_content(file.text());
  if (kind != FileKind::kLfsPointer) {
    if (auto model = model_for_weights(path)) return *std::move(model);
  }
  const FileKind named = kind_by_suffix(suffix_of(path));
  // The content can mislead: Caffe's oldest layers have the same protobuf fields as TensorFlow's
  // nodes, and several refused formats are archives underneath.
  const bool unsure = kind == FileKind::kUnknown ||
                      (kind == FileKind::kTensorFlow && named == FileKind::kCaffeWeights) ||
                      (kind == FileKind::kArchive && !format_of(named));
  if (unsure && named != FileKind::kUnknown) kind = named;
  if (kind == FileKind::kCaffeWeights) return {Format::kCaffe, prototxt_for(path), path};
  if (const std::optional<Format> format = format_of(kind)) return {*format, path};
  refuse(path, kind);
}

DetectedModel detect_folder(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (is_file(folder / name)) return detect_file((folder / name).string());
  }
  const fs::path named = folder.has_filename() ? folder : folder.parent_path();
  if (kind_by_suffix(suffix_of(named)) == FileKind::kCoreMl) {
    refuse(folder.string(), FileKind::kCoreMl);
  }
  Paths models;
  Paths others;  // Files of unread formats. With no model, one of them is refused.
  for (const fs::path& file : files_in(folder)) {
    const FileKind kind = kind_by_suffix(suffix_of(file));
    if (format_of(kind)) {
      models.push_back(file);
    } else if (kind != FileKind::kUnknown || file.filename() == "model.json" ||
               file.filename() == "pytorch_model.bin") {
      others.push_back(file);
    }
  }
  if (models.size() > 1) {
    // Solvers, label maps and annotations share their suffixes with models.
    Paths real = models;
    std::erase_if(real, [](const fs::path& file) {
      return kind_by_content(MappedFile(file.string()).text()) == FileKind::kUnknown;
    });
    if (real.size() == 1) return detect_file(real[0].string());
    fail("{}: the folder holds several models; name one of them: {}", folder.string(),
         names_of(real.empty() ? models : real));
  }
  if (!models.empty()) return detect_file(models[0].string());
  if (!others.empty()) return detect_file(others[0].string());
  fail("{}: the folder holds no model; {}", folder.string(), kReadable);
}

}  // namespace

DetectedModel detect_format(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return detect_folder(path);
  if (!fs::exists(path, ignored) && is_file(path + ".meta")) return detect_file(path + ".meta");
  return detect_file(path);
}

}  // namespace octavo

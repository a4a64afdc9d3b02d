// Guesses the kind of a file from its content (magic bytes, protobuf fields, text) or its suffix.
#pragma once

#include <string_view>

namespace octavo {

enum class FileKind {
  kUnknown,
  kOct,
  kOnnx,
  kCaffe,         // A .prototxt.
  kCaffeWeights,  // A .caffemodel.
  kTensorFlow,
  kTfLite,
  kOpenVino,
  kPyTorch,
  kTorchScript,
  kSafetensors,
  kKeras,
  kTensorRt,
  kCoreMl,
  kEdgeTpu,
  kTensorFlowJs,
  kLfsPointer,  // The stub that Git LFS leaves for a file that it has not fetched.
  kWebPage,     // HTML, as a failed download leaves.
  kArchive,     // ZIP, gzip or tar.
};

// The first bytes of an .oct file. As in PNG, a transfer in text mode changes them.
inline constexpr std::string_view kOctMagic = "\x89OCT\r\n\x1A\n";

FileKind kind_by_content(std::string_view content);

// `suffix` has its dot and is in lower case.
FileKind kind_by_suffix(std::string_view suffix);

}  // namespace octavo

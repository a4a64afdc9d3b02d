// Telling kinds of file apart, by their first bytes or by their names.
#pragma once

#include <string_view>

namespace octavo {

enum class FileKind {
  kUnknown,
  kOct,
  kOnnx,
  kCaffe,
  kCaffeWeights,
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
  kLfsPointer,
  kWebPage,
  kArchive,
};

// As in PNG, a transfer that takes the file for text changes these bytes.
inline constexpr std::string_view kOctMagic = "\x89OCT\r\n\x1A\n";

FileKind kind_by_content(std::string_view content);

// `suffix` has its dot and is in lower case.
FileKind kind_by_suffix(std::string_view suffix);

}  // namespace octavo

#include "formats/common/detect/sniff.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/text.h"
#include "formats/common/decode.h"

namespace octavo {
namespace {

using namespace std::string_view_literals;

// Text formats show what they are early, and a ZIP file lists its members at its end.
constexpr size_t kWindowBytes = 1 << 20;

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The first occurrence of each field of a protobuf message, read without a schema. The message may
// be cut short. Bytes that are not a message give no fields.
class MessageFields {
 public:
  explicit MessageFields(std::string_view bytes) {
    constexpr int kMaxFields = 10000;
    for (int i = 0; i < kMaxFields && !bytes.empty(); ++i) {
      if (!take_field(bytes)) {
        if (!bytes.empty()) fields_.clear();
        return;
      }
    }
  }

  bool has_number(uint64_t field) const { return fields_.contains({field, kVarint}); }
  bool has_bytes(uint64_t field) const { return fields_.contains({field, kBytes}); }
  uint64_t last_field() const { return fields_.empty() ? 0 : fields_.rbegin()->first.first; }

  MessageFields child(uint64_t field) const {
    return MessageFields(has_bytes(field) ? fields_.at({field, kBytes}) : std::string_view());
  }

 private:
  enum WireType : uint64_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  bool take_field(std::string_view& bytes) {
    const std::optional<uint64_t> tag = take_varint(bytes);
    if (!tag || *tag >> 3 == 0) return false;
    const uint64_t wire_type = *tag & 7;
    std::optional<uint64_t> length;
    if (wire_type == kVarint && take_varint(bytes)) length = 0;
    if (wire_type == kBytes) length = take_varint(bytes);
    if (wire_type == kFixed32) length = 4;
    if (wire_type == kFixed64) length = 8;
    if (!length) return false;
    const std::string_view body = bytes.substr(0, *length);
    fields_.emplace(std::pair(*tag >> 3, wire_type), body);
    bytes.remove_prefix(body.size());
    return true;
  }

  std::map<std::pair<uint64_t, uint64_t>, std::string_view> fields_;
};

// A GraphDef's field 1 is a node, with a name (1) and an operator (2).
bool is_graph_def(const MessageFields& message) {
  const MessageFields node = message.child(1);
  return node.has_bytes(1) && node.has_bytes(2);
}

FileKind kind_of_protobuf(std::string_view content) {
  const MessageFields top(content);
  if (top.has_number(1)) {  // ONNX, SavedModel and Core ML all begin with a version.
    if (top.has_bytes(7)) return FileKind::kOnnx;
    if (is_graph_def(top.child(2).child(2))) return FileKind::kTensorFlow;
    if (top.has_bytes(2) && top.last_field() >= 200) return FileKind::kCoreMl;
    return FileKind::kUnknown;
  }
  // Caffe's layers are field 100; in the old syntax they are field 2, with a numbered type (5).
  if (top.child(100).has_bytes(1) || top.child(2).has_number(5)) return FileKind::kCaffeWeights;
  // A MetaGraphDef holds its graph in field 2.
  if (is_graph_def(top) || is_graph_def(top.child(2))) return FileKind::kTensorFlow;
  return FileKind::kUnknown;
}

// Recognises protobuf's text form by the first message name that only one format has.
FileKind kind_of_text_proto(std::string_view text) {
  for (const std::string_view raw : split(text, '\n')) {
    const std::string_view line = trim(raw.substr(0, raw.find('#')));
    if (holds(line, "\0"sv)) break;
    const size_t brace = line.find('{');
    if (brace == std::string_view::npos) continue;
    std::string_view before = trim(line.substr(0, brace));
    if (before.ends_with(':')) before = trim(before.substr(0, before.size() - 1));
    const std::string_view field = before.substr(before.find_last_of(" \t") + 1);
    if (field == "layer" || field == "layers") return FileKind::kCaffe;
    if (field == "node" || field == "meta_graphs" || field == "meta_info_def") {
      return FileKind::kTensorFlow;
    }
    if (field == "graph") break;  // ONNX's text form has nodes too.
  }
  return FileKind::kUnknown;
}

FileKind kind_of_text(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = trim(text);
  if (text.starts_with("version https://git-lfs")) return FileKind::kLfsPointer;
  if (text.starts_with('<')) {
    const std::string start = lower_case(text.substr(0, 4096));
    if (holds(start, "<html") || holds(start, "<!doctype html")) return FileKind::kWebPage;
    return holds(start, "<net") ? FileKind::kOpenVino : FileKind::kUnknown;
  }
  if (text.starts_with('{')) {
    const bool web_model = holds(text, "\"modelTopology\"") || holds(text, "\"weightsManifest\"");
    return web_model ? FileKind::kTensorFlowJs : FileKind::kUnknown;
  }
  return kind_of_text_proto(text);
}

FileKind kind_of_zip(std::string_view content) {
  const std::string_view members =
      content.substr(content.size() - std::min(content.size(), kWindowBytes));
  if (holds(members, "/constants.pkl")) return FileKind::kTorchScript;
  if (holds(members, "/data.pkl")) return FileKind::kPyTorch;
  if (holds(members, "model.weights.h5")) return FileKind::kKeras;
  return FileKind::kArchive;
}

FileKind kind_by_magic(std::string_view content) {
  const auto at = [&](size_t offset, std::string_view magic) {
    return content.size() >= offset && content.substr(offset).starts_with(magic);
  };
  if (at(0, kOctMagic)) return FileKind::kOct;
  if (at(4, "TFL3")) {
    return holds(content, "edgetpu-custom-op") ? FileKind::kEdgeTpu : FileKind::kTfLite;
  }
  if (at(0, "PK\3\4")) return kind_of_zip(content);
  if (at(0, "\x1F\x8B") || at(257, "ustar")) return FileKind::kArchive;
  if (at(0, "\x89HDF\r\n")) return FileKind::kKeras;
  if (at(0, "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46")) return FileKind::kPyTorch;  // Before its ZIP form.
  if (at(0, "ptrt") || at(0, "ftrt")) return FileKind::kTensorRt;
  if (at(4, "\0\0\0\0{\""sv)) return FileKind::kSafetensors;  // A 64-bit length, then JSON.
  return FileKind::kUnknown;
}

}  // namespace

FileKind kind_by_content(std::string_view content) {
  FileKind kind = kind_by_magic(content);
  if (kind == FileKind::kUnknown) kind = kind_of_protobuf(content);
  if (kind == FileKind::kUnknown) kind = kind_of_text(content.substr(0, kWindowBytes));
  return kind;
}

FileKind kind_by_suffix(std::string_view suffix) {
  using enum FileKind;
  static constexpr std::pair<std::string_view, FileKind> kSuffixes[] = {
      {".oct", kOct},         {".onnx", kOnnx},
      {".prototxt", kCaffe},  {".caffemodel", kCaffeWeights},
      {".pb", kTensorFlow},   {".pbtxt", kTensorFlow},
      {".meta", kTensorFlow}, {".tflite", kTfLite},
      {".lite", kTfLite},     {".xml", kOpenVino},
      {".pt", kPyTorch},      {".pth", kPyTorch},
      {".pt2", kPyTorch},     {".torchscript", kTorchScript},
      {".ptl", kTorchScript}, {".safetensors", kSafetensors},
      {".keras", kKeras},     {".h5", kKeras},
      {".hdf5", kKeras},      {".engine", kTensorRt},
      {".plan", kTensorRt},   {".trt", kTensorRt},
      {".mlmodel", kCoreMl},  {".mlpackage", kCoreMl},
      {".mlmodelc", kCoreMl},
  };
  for (const auto& [known, kind] : kSuffixes) {
    if (suffix == known) return kind;
  }
  return kUnknown;
}

}  // namespace octavo

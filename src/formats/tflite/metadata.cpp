// Files are packed into a model by appending a ZIP archive to it. A FlatBuffer of its own, the
// metadata entry TFLITE_METADATA, says what each of them is for, and how to normalize the inputs.
#include "formats/tflite/metadata.h"

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "data/arrays/zip.h"
#include "formats/common/metadata/model_info.h"
#include "formats/common/metadata/stated_preprocessing.h"

namespace octavo::tflite {
namespace {

// The numbers of fields, and then a kind of process unit and two kinds of file.
constexpr int kModelSubgraphs = 3;
constexpr int kSubgraphInputs = 2;
constexpr int kSubgraphOutputs = 3;
constexpr int kTensorProcessUnits = 4;
constexpr int kTensorFiles = 6;
constexpr int kFileName = 0;
constexpr int kFileKind = 2;
constexpr int kUnitKind = 0;
constexpr int kUnitOptions = 1;
constexpr int kNormalizationMean = 0;
constexpr int kNormalizationStd = 1;
constexpr uint8_t kNormalization = 1;
constexpr uint8_t kAxisLabels = 2;
constexpr uint8_t kValueLabels = 3;

// The first file of labels for an output. Later ones hold translations, or label other outputs.
std::string label_file_name(Bytes metadata) {
  if (metadata.empty()) return {};
  const std::vector<std::byte> aligned(metadata.begin(), metadata.end());
  const std::vector<FlatTable> subgraphs = FlatTable::root(aligned).tables(kModelSubgraphs);
  if (subgraphs.empty()) return {};
  for (const FlatTable& output : subgraphs[0].tables(kSubgraphOutputs)) {
    for (const FlatTable& file : output.tables(kTensorFiles)) {
      const auto kind = file.scalar<uint8_t>(kFileKind);
      if (kind == kAxisLabels || kind == kValueLabels) return file.text(kFileName);
    }
  }
  return {};
}

// An archive ends with a record of 22 bytes.
bool has_archive(std::string_view file) {
  constexpr size_t kEndRecordSize = 22;
  return file.size() > kEndRecordSize &&
         file.substr(file.size() - kEndRecordSize).starts_with("PK\5\6");
}

std::string one_name_a_line(std::string_view text) {
  Strings names;
  for (const std::string_view line : split(text, '\n')) names.emplace_back(trim(line));
  while (!names.empty() && names.back().empty()) names.pop_back();
  return join(names, "\n");
}

}  // namespace

void read_normalization(const Model& model, const std::string& path, Graph& graph,
                        const Observer& observer) try {
  const Bytes metadata = model.metadata("TFLITE_METADATA");
  if (metadata.empty()) return;
  const std::vector<std::byte> aligned(metadata.begin(), metadata.end());
  const std::vector<FlatTable> subgraphs = FlatTable::root(aligned).tables(kModelSubgraphs);
  if (subgraphs.empty()) return;
  const std::vector<FlatTable> inputs = subgraphs[0].tables(kSubgraphInputs);
  for (size_t i = 0; inputs.size() == graph.inputs().size() && i < inputs.size(); ++i) {
    for (const FlatTable& unit : inputs[i].tables(kTensorProcessUnits)) {
      if (unit.scalar<uint8_t>(kUnitKind) != kNormalization) continue;
      const FlatTable options = unit.table(kUnitOptions);
      state_preprocessing(graph,
                          {.mean = options.list<float, double>(kNormalizationMean),
                           .scale = options.list<float, double>(kNormalizationStd),
                           .source = "its TFLite metadata"},
                          graph.inputs()[i].name);
    }
  }
} catch (const Error& error) {
  warn(observer, fmt::format("{}: its normalization is ignored: {}", path, error.what()));
}

void read_labels(const Model& model, const std::string& path, Graph& graph,
                 const Observer& observer) {
  if (!has_archive(model.file().text())) return;
  try {
    const std::string labels = label_file_name(model.metadata("TFLITE_METADATA"));
    for (const ZipMember& member : read_zip({.bytes = model.file().bytes()})) {
      const std::string_view text = as_text(member.contents.bytes);
      // YOLO exporters pack a dictionary, some of them in the place of the labels.
      const bool may_be_dictionary =
          member.name == labels || member.name.find("meta") != std::string::npos;
      if (may_be_dictionary && text.starts_with('{')) {
        read_info_document(graph, text, path + ": " + member.name, observer);
      } else if (member.name == labels && !trim(text).empty()) {
        graph.metadata[kClassNamesKey] = one_name_a_line(text);
      }
    }
  } catch (const Error& error) {
    warn(observer, fmt::format("{}: the files packed into it are ignored: {}", path, error.what()));
  }
}

}  // namespace octavo::tflite

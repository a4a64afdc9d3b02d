// Files are packed into a model by appending a ZIP archive to it. A FlatBuffer of its own, the
// metadata entry TFLITE_METADATA, says what each of them is for, and how to normalize the inputs.
#include "formats/tflite/file/metadata.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "data/arrays/zip.h"
#include "formats/common/metadata/model_info.h"
#include "formats/common/metadata/stated_preprocessing.h"

namespace octavo::tflite {
namespace {

// The verified metadata of the model's first subgraph. It describes no ports if there is none.
struct PortMetadata {
  explicit PortMetadata(Bytes bytes) : aligned(bytes.begin(), bytes.end()), file(aligned) {
    if (bytes.empty()) return;
    const auto subgraphs = tables(file.verified_root<schema::ModelMetadata>().subgraphs());
    if (subgraphs.empty()) return;
    inputs = tables(subgraphs[0]->inputs());
    outputs = tables(subgraphs[0]->outputs());
  }

  std::vector<std::byte> aligned;
  FlatBuffer file;
  std::vector<const schema::TensorMetadata*> inputs;
  std::vector<const schema::TensorMetadata*> outputs;
};

// The first file of labels for an output. Later ones hold translations, or label other outputs.
std::string label_file_name(const Model& model) {
  using enum schema::FileRole;
  const PortMetadata metadata(model.metadata("TFLITE_METADATA"));
  for (const schema::TensorMetadata* output : metadata.outputs) {
    for (const schema::AssociatedFile* file : tables(output->files())) {
      if (file->role() == AXIS_LABELS || file->role() == VALUE_LABELS)
        return metadata.file.text(file->name());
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

void read_normalization(const Model& model, const std::string& path, const Strings& inputs,
                        Graph& graph, const Observer& observer) try {
  const PortMetadata metadata(model.metadata("TFLITE_METADATA"));
  if (metadata.inputs.size() != inputs.size()) return;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto is_named = [&](const auto& input) { return input.name == inputs[i]; };
    if (std::ranges::none_of(graph.inputs(), is_named)) continue;  // The graph was cut after it.
    for (const schema::ProcessUnit* unit : tables(metadata.inputs[i]->process_units())) {
      if (unit->options_type() != schema::ProcessOptions::Normalization) continue;
      const schema::Normalization* options = unit->options_as_Normalization();
      state_preprocessing(graph,
                          {.mean = metadata.file.list<double>(options ? options->mean() : nullptr),
                           .scale = metadata.file.list<double>(options ? options->std() : nullptr),
                           .source = "its TFLite metadata"},
                          inputs[i]);
    }
  }
} catch (const Error& error) {
  warn(observer, fmt::format("{}: its normalization is ignored: {}", path, error.what()));
}

void read_labels(const Model& model, const std::string& path, Graph& graph,
                 const Observer& observer) {
  if (!has_archive(model.file().text())) return;
  try {
    const std::string labels = label_file_name(model);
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

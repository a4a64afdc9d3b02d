#include "formats/common/metadata/model_info.h"

#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/error.h"
#include "base/files/file.h"
#include "base/function_ref.h"
#include "base/limits.h"
#include "base/progress.h"
#include "base/text.h"
#include "data/files/paths.h"
#include "data/labels/yaml_names.h"
#include "formats/common/metadata/stated_preprocessing.h"

namespace octavo {
namespace {

std::string class_names(const YAML::Node& node) { return join(names_in_yaml(node), "\n"); }

// A detector with several heads may list a stride for each; its input must fit the largest.
std::string stride(const YAML::Node& node) {
  double largest = node.as<double>(0);
  if (node.IsSequence()) {
    for (const auto& item : node) largest = std::max(largest, item.as<double>(0));
  }
  if (!(largest >= 1 && largest <= 65536) || largest != std::floor(largest)) {
    fail("it is not a whole number of pixels");
  }
  return std::to_string(static_cast<int>(largest));
}

struct Entry {
  const char* source_key;
  const char* key;
  std::string (*parse)(const YAML::Node&);
};

constexpr Entry kEntries[] = {{"names", kClassNamesKey, class_names},
                              {"stride", kStrideKey, stride}};

// None of this is needed to run the model, so a fault in it is only a warning.
void or_warn(const Observer& observer, const std::string& what, FunctionRef<void()> body) {
  try {
    body();
  } catch (const YAML::Exception& error) {
    warn(observer, fmt::format("{} is ignored: {}", what, error.msg));
  } catch (const Error& error) {
    warn(observer, fmt::format("{} is ignored: {}", what, error.what()));
  }
}

// A recipe often has its model's stem. It is large, and says nothing of classes.
bool is_recipe(const std::string& path) {
  constexpr std::string_view kStart = "# A recipe for quantizing";
  if (!is_file(path)) return false;
  std::string start(kStart.size(), ' ');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == kStart;
}

std::optional<std::string> yaml_beside(const std::string& path) {
  const size_t name_start = path.rfind('/') + 1;
  const size_t dot = path.rfind('.');
  const std::string stem =
      dot != std::string::npos && dot > name_start ? path.substr(0, dot) : path;
  for (const std::string& candidate :
       {stem + ".yaml", stem + ".yml", path.substr(0, name_start) + "metadata.yaml"}) {
    if (::access(candidate.c_str(), F_OK) == 0 && !is_recipe(candidate)) return candidate;
  }
  return std::nullopt;
}

void store(Graph& graph, const Entry& entry, const YAML::Node& node) {
  std::string value = entry.parse(node);
  if (!value.empty()) graph.metadata[entry.key] = std::move(value);
}

// Returns the decoder that turns a detector's outputs into boxes: "" if the metadata does not tell,
// or "obb" for oriented boxes, which no decoder reads. `entry` returns the text of a key, or "".
std::string ultralytics_decoder(const Graph& graph, FunctionRef<std::string(const char*)> entry) {
  const std::string task = entry("task");
  if (task == "obb") return "obb";
  if (task != "detect" && task != "segment" && task != "pose") return {};
  if (lower_case(entry("end2end")) == "true" ||
      entry("args").find("'nms': True") != std::string::npos)
    return "yolov10";
  if (lower_case(entry("description")).find("detr") != std::string::npos) return "rtdetr";
  if (task == "pose") return "yolov8-pose";

  // The heads of this exporter have no objectness, so the number of classes tells them apart.
  const auto names = graph.metadata.find(kClassNamesKey);
  if (names == graph.metadata.end() || graph.outputs().empty()) return {};
  const TensorType& head = graph.type(graph.outputs()[0].value);
  const Dim columns(4 + std::ranges::count(names->second, '\n') + 1);
  if (!head.has_rank() || head.rank() != 3 || task == "segment") return {};
  if (head.dim(1) == columns) return "yolov8";
  return head.dim(2) == columns && columns != Dim(6) && head.dim(1) == Dim(300) ? "rtdetr" : "";
}

// Sets the class names and the decoder from a Hugging Face config.json, where the graph lacks them.
void read_hugging_face_config(Graph& graph, std::string_view json) {
  const auto config = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!config.is_object()) return;
  const auto text = [](const nlohmann::json& object, const std::string& key) {
    return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
  };
  // The descendants of DETR score each class with a sigmoid, and have none for "no object".
  const std::string type = text(config, "model_type");
  if (type == "detr" || type == "yolos" || type == "table-transformer") {
    graph.metadata.emplace(kDecoderKey, "detr");
  } else if (type.find("detr") != std::string::npos || type == "d_fine") {
    graph.metadata.emplace(kDecoderKey, "rtdetr");
  }

  if (!config.contains("id2label")) return;
  Strings names;
  while (names.size() < config["id2label"].size()) {
    names.push_back(text(config["id2label"], std::to_string(names.size())));
    std::ranges::replace(names.back(), '\n', ' ');
  }
  // Hugging Face writes "LABEL_0" and so on for a model that was given no names.
  if (names.size() > 1 && !names.back().empty() && !names.back().starts_with("LABEL_"))
    graph.metadata.emplace(kClassNamesKey, join(names, "\n"));
}

// Records the decoder and the preprocessing of a YOLO export. YOLOv5 writes only a stride and
// names.
void state_ultralytics(Graph& graph, FunctionRef<std::string(const char*)> entry) {
  const bool by_ultralytics =
      lower_case(entry("author") + entry("description")).find("ultralytics") != std::string::npos;
  if (const std::string decoder = ultralytics_decoder(graph, entry); !decoder.empty())
    graph.metadata.emplace(kDecoderKey, decoder);
  if (by_ultralytics || (!entry("stride").empty() && !entry("names").empty()))
    state_preprocessing(graph, ultralytics_preprocessing(graph, entry));
}

// Optimum puts its exports in a folder "onnx" below the configuration.
void read_config_beside(Graph& graph, const std::string& path, const Observer& observer) {
  std::vector folders = {std::filesystem::path(path).parent_path()};
  if (folders[0].filename() == "onnx") folders.push_back(folders[0].parent_path());
  for (const std::filesystem::path& folder : folders) {
    for (const auto& [name, parse] :
         {std::pair("preprocessor_config.json", &hugging_face_preprocessing),
          std::pair("config.json", &timm_preprocessing)}) {
      const std::string file = folder / name;
      if (::access(file.c_str(), F_OK) != 0) continue;
      or_warn(observer, file, [&, read = parse] {
        const MappedFile contents(file);
        limits::kLabelBytes.check(contents.size(), "its size");
        if (const auto stated = read(contents.text())) state_preprocessing(graph, *stated);
        read_hugging_face_config(graph, contents.text());
      });
    }
  }
}

}  // namespace

void read_info_document(Graph& graph, std::string_view text, const std::string& place,
                        const Observer& observer) {
  or_warn(observer, place, [&] {
    limits::kLabelBytes.check(text.size(), "its size");
    const YAML::Node document = YAML::Load(std::string(text));
    if (!document.IsMap()) return;
    for (const Entry& entry : kEntries) {
      if (graph.metadata.contains(entry.key) || !document[entry.source_key]) continue;
      or_warn(observer, fmt::format("{}: the entry '{}'", place, entry.source_key),
              [&] { store(graph, entry, document[entry.source_key]); });
    }
    state_ultralytics(graph, [&](const char* key) -> std::string {
      const YAML::Node value = document[key];
      if (!value || value.IsScalar()) return value ? value.Scalar() : "";
      // Maps and lists get the text that they have in the metadata of an ONNX export.
      if (value.IsMap()) return value["nms"].as<bool>(false) ? "'nms': True" : key;
      return value.size() == 2 ? fmt::format("[{}, {}]", value[0].as<int>(0), value[1].as<int>(0))
                               : key;
    });
  });
}

void read_model_info(Graph& graph, const std::string& path, const Observer& observer) {
  const auto& metadata = graph.metadata;
  for (const Entry& entry : kEntries) {
    if (metadata.contains(entry.key) || !metadata.contains(entry.source_key)) continue;
    or_warn(observer, fmt::format("{}: the metadata entry '{}'", path, entry.source_key),
            [&] { store(graph, entry, YAML::Load(metadata.at(entry.source_key))); });
  }
  or_warn(observer, path + ": its metadata", [&] {
    state_ultralytics(
        graph, [&](const char* key) { return metadata.contains(key) ? metadata.at(key) : ""; });
  });
  const std::optional<std::string> file = yaml_beside(path);
  if (file && !(metadata.contains(kClassNamesKey) && metadata.contains(kStrideKey))) {
    or_warn(observer, *file,
            [&] { read_info_document(graph, MappedFile(*file).text(), *file, observer); });
  }
  read_config_beside(graph, path, observer);
}

}  // namespace octavo

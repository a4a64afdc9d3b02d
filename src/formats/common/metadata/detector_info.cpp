#include "formats/common/metadata/detector_info.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "formats/common/metadata/model_info.h"

namespace octavo {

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

}  // namespace octavo

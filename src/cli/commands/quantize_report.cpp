#include "cli/commands/quantize_report.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "cli/commands/results.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

double speedup(const QuantizeResult& result) {
  return result.float_cost.latency_ms / result.quantized_cost.latency_ms;
}

// The precision of most of the arithmetic that is not left in float32.
std::string title_of(const QuantizeResult& result) {
  std::map<std::string, double> shares;
  for (const QuantizedLayer& layer : result.layers) shares[layer.precision] += layer.share;
  if (shares["int8"] >= std::max(shares["int16"], shares["fp16"])) return "INT8";
  return shares["int16"] >= shares["fp16"] ? "INT16" : "FP16";
}

std::string side_by_side(const QuantizeResult& result) {
  Table table = score_table(result.evaluation, "float", title_of(result));
  table.add(
      {"size", format_bytes(result.float_cost.bytes), format_bytes(result.quantized_cost.bytes)});
  if (std::isnan(speedup(result))) return table.to_string();
  table.add({"latency", format_milliseconds(result.float_cost.latency_ms) + " ms",
             format_milliseconds(result.quantized_cost.latency_ms) + " ms"});
  return table.to_string();
}

// Layers that share a reason share a paragraph.
std::string float_layers(const QuantizeResult& result) {
  constexpr size_t kMaxNames = 6;
  std::map<std::string, Strings> names;
  std::map<std::string, double> shares;
  for (const QuantizedLayer& layer : result.layers) {
    if (layer.float_reason.empty()) continue;
    names[layer.float_reason].push_back(layer.name);
    shares[layer.float_reason] += layer.share;
  }
  const bool int16 = std::ranges::count(result.layers, "int16", &QuantizedLayer::precision) > 0;
  std::string text = names.empty() ? "" : int16 ? "Not INT8:\n" : "Left in float:\n";
  for (auto& [reason, layers] : names) {
    if (const size_t count = layers.size(); count > kMaxNames) {
      layers.resize(kMaxNames);
      layers.back() = fmt::format("and {} more, which --json lists", count - kMaxNames + 1);
    }
    text +=
        wrapped("  ", fmt::format("{} ({:.1f}%): {}", joined(layers), shares[reason], reason), 4);
  }
  return text;
}

std::string describe_speed(const QuantizeResult& result) {
  const double ratio = speedup(result);
  if (std::isnan(ratio))
    return "The machine was too busy to time the models; 'octavo bench' can do that later.";
  if (ratio >= 1) {
    return fmt::format("{} is {:.2f} times as fast as float in Octavo's engine ({}).",
                       title_of(result), ratio, describe_engine(result.engine));
  }
  return fmt::format(
      "{} is slower than float in Octavo's engine: it takes {:.2f} times as long ({}).",
      title_of(result), 1 / ratio, describe_engine(result.engine));
}

}  // namespace

void print_result(const QuantizeResult& result) {
  print(side_by_side(result) + describe_outputs(result.evaluation) + "\n");
  print_paragraph(describe_speed(result));
  print_paragraph(fmt::format("{:.1f}% of the arithmetic is INT8.", result.int8_share));
  print(float_layers(result));
  for (const std::string& note : result.notes) print_paragraph(note);
}

void add_to_json(Json& json, const QuantizeResult& result) {
  json.set("calibration_samples", result.calibration_samples);
  json.set("held_out_samples", result.held_out_samples);
  json.set("outliers", result.outliers);
  add_to_json(json, result.evaluation);
  json.set("suspects", result.suspects);
  json.set("bytes", Json::object({{"float", result.float_cost.bytes},
                                  {"int8", result.quantized_cost.bytes}}));
  json.set("latency_ms", Json::object({{"float", result.float_cost.latency_ms},
                                       {"int8", result.quantized_cost.latency_ms}}));
  json.set("speedup", speedup(result));
  json.set("slower_than_float", speedup(result) < 1);
  json.set("engine", "octavo");
  json.set("threads", result.engine.threads);
  json.set("isa", result.engine.isa);
  json.set("int8_share", result.int8_share);
  std::vector<Json> layers;
  for (const QuantizedLayer& layer : result.layers) {
    const bool int8 = layer.float_reason.empty();
    layers.push_back(Json::object({{"name", layer.name},
                                   {"op", layer.op},
                                   {"precision", layer.precision},
                                   {"share", layer.share},
                                   {"reason", int8 ? Json() : Json(layer.float_reason)}}));
  }
  json.set("layers", layers);
  json.set("notes", result.notes);
}

ExitStatus verdict(const QuantizeResult& result) {
  if (!result.collapsed) return ExitStatus::kDone;
  std::string message = fmt::format("accuracy collapsed in {}. ", result.evaluation.problem);
  if (!result.suspects.empty()) {
    // A comma would part the name, and ? stands for it.
    Strings patterns = result.suspects;
    for (std::string& pattern : patterns) std::ranges::replace(pattern, ',', '?');
    message +=
        fmt::format("Leave out --no-fallback, or add --ignore-layer-names {}, which mends it",
                    shell_quoted(joined(patterns, ",")));
  } else if (!result.outliers.empty()) {
    message += fmt::format(
        "The comparison includes {}, such as {}. Remove those that are damaged; "
        "if they are real, keep the float model",
        counted(std::ssize(result.outliers), "outlier"), result.outliers[0]);
  } else {
    message +=
        "No choice of layers to keep in float was found that mends it. Calibrate on more "
        "samples, check that they are preprocessed as in training, or keep the float model";
  }
  report("error", message);
  return ExitStatus::kPoorResult;
}

}  // namespace octavo::cli

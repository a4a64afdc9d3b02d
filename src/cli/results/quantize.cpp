#include "cli/results/quantize.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/results/common.h"
#include "cli/terminal/console.h"
#include "octavo/summary.h"

namespace octavo::cli {
namespace {

// Lists the layers that are not INT8, with a paragraph for each reason.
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

std::string describe_speed(const QuantizeSummary& summary, const CompileOptions& engine) {
  if (std::isnan(summary.speedup))
    return "The machine was too busy to time the models; 'octavo bench' can do that later.";
  if (summary.speedup >= 1) {
    return fmt::format("{} is {:.2f} times as fast as float in Octavo's engine ({}).",
                       summary.precision, summary.speedup, describe_engine(engine));
  }
  return fmt::format(
      "{} is slower than float in Octavo's engine: it takes {:.2f} times as long ({}).",
      summary.precision, 1 / summary.speedup, describe_engine(engine));
}

}  // namespace

void print_result(const QuantizeResult& result) {
  const QuantizeSummary summary = summarize(result);
  print(summary_table(summary.rows, result.evaluation, "float", summary.precision) + "\n");
  print_paragraph(describe_speed(summary, result.engine));
  print_paragraph(fmt::format("{:.1f}% of the arithmetic is INT8.", result.int8_share));
  print(float_layers(result));
  for (const std::string& note : result.notes) print_paragraph(note);
}

void add_to_json(Json& json, const QuantizeResult& result) {
  json["calibration_samples"] = result.calibration_samples;
  json["held_out_samples"] = result.held_out_samples;
  json["outliers"] = result.outliers;
  add_to_json(json, result.evaluation);
  json["suspects"] = result.suspects;
  json["bytes"] = {{"float", result.float_cost.bytes}, {"int8", result.quantized_cost.bytes}};
  json["latency_ms"] = {{"float", result.float_cost.latency_ms},
                        {"int8", result.quantized_cost.latency_ms}};
  const double speedup = summarize(result).speedup;
  json["speedup"] = speedup;
  json["slower_than_float"] = speedup < 1;
  json["engine"] = "octavo";
  json["threads"] = result.engine.threads;
  json["isa"] = result.engine.isa;
  json["int8_share"] = result.int8_share;
  json["layers"] = json_array(result.layers, [](const QuantizedLayer& layer) -> Json {
    return {{"name", layer.name},
            {"op", layer.op},
            {"precision", layer.precision},
            {"share", layer.share},
            {"reason", layer.float_reason.empty() ? Json() : Json(layer.float_reason)}};
  });
  json["notes"] = result.notes;
}

}  // namespace octavo::cli

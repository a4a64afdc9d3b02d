#include "cli/results/check.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/results/common.h"
#include "cli/terminal/console.h"
#include "cli/terminal/table.h"

namespace octavo::cli {
namespace {

Tone tone_of(bool passed) { return passed ? Tone::kGood : Tone::kBad; }

std::string measure_table(const std::vector<Measure>& measures) {
  Table table("<>><");
  if (!measures.empty()) table.add({"measure", "value", "limit"});
  for (const Measure& measure : measures) {
    if (!measure.limit) {
      table.add({measure.name, fmt::format("{:.4g} ", measure.value)});
      continue;
    }
    table.add({measure.name, fmt::format("{:.3f}%", measure.value),
               fmt::format("{:g}%", *measure.limit), measure.passed() ? "pass" : "FAIL"},
              tone_of(measure.passed()));
  }
  return table.to_string();
}

std::string class_table(const OutputCheck& output) {
  if (output.top.empty()) return {};
  Table table("><><>");
  table.add({"rank", "class", "score", "expected", "score"});
  const auto title = [](const ClassScore& best) {
    return fmt::format("{}{}{}", best.index, best.name.empty() ? "" : " ", best.name);
  };
  for (size_t i = 0; i < output.top.size(); ++i) {
    const ClassScore& ours = output.top[i];
    const ClassScore& theirs = output.expected_top[i];
    table.add({std::to_string(i + 1), title(ours), fmt::format("{:.4f}", ours.score), title(theirs),
               fmt::format("{:.4f}", theirs.score)});
  }
  return "\n" + table.to_string();
}

std::string layer_table(const CheckResult& result) {
  Table table("<<>>><");
  table.add({"layer", "op", "own", "accumulated", "clipped"});
  const auto percent = [](double value) { return fmt::format("{:.2f}%", value); };
  for (const LayerCheck& layer : result.layers) {
    table.add({layer.name, layer.op, percent(layer.own_error), percent(layer.accumulated_error),
               layer.ranges.empty() ? "" : percent(layer.clipped), layer.diverges ? "FAIL" : ""},
              layer.diverges ? std::optional(Tone::kBad) : std::nullopt);
  }
  return "\nThe error of each layer\n" + table.to_string();
}

std::string conclusion(const CheckResult& result) {
  std::string counts = fmt::format("outputs passed: {} of {}",
                                   std::ranges::count(result.outputs, true, &OutputCheck::passed),
                                   result.outputs.size());
  if (!result.layers.empty()) {
    counts += fmt::format("; layers passed: {} of {}",
                          std::ranges::count(result.layers, false, &LayerCheck::diverges),
                          result.layers.size());
  }
  return fmt::format("{} ({})\n", styled(result.passed ? "PASS" : "FAIL", tone_of(result.passed)),
                     counts);
}

Json output_check_json(const OutputCheck& output) {
  Json measures = Json::object();
  for (const Measure& measure : output.measures) {
    measures[measure.name] = {
        {"value", measure.value}, {"limit", measure.limit}, {"passed", measure.passed()}};
  }
  Json json = {{"name", output.name},
               {"shape", output.shape},
               {"passed", output.passed},
               {"measures", measures}};
  if (!output.slice.empty()) json["slice"] = output.slice;
  if (!output.problem.empty()) json["problem"] = output.problem;
  if (!output.top.empty()) {
    json["top"] = json_array(output.top, class_json);
    json["expected_top"] = json_array(output.expected_top, class_json);
  }
  return json;
}

Json layer_check_json(const LayerCheck& layer) {
  return {{"name", layer.name},
          {"op", layer.op},
          {"nodes", layer.nodes},
          {"shape", layer.shape},
          {"own_error", layer.own_error},
          {"accumulated_error", layer.accumulated_error},
          {"clipped", layer.clipped},
          {"diverges", layer.diverges},
          {"wrong_channels", layer.wrong_channels}};
}

Json finding_json(const Finding& finding) {
  return {{"text", spell_options(finding.text, spell_as_flag)},
          {"remedy", spell_options(finding.remedy, spell_as_flag)}};
}

}  // namespace

std::string to_text(const CheckResult& result) {
  std::string text;
  for (const OutputCheck& output : result.outputs) {
    const std::string shape = format_shape(output.shape);
    text +=
        "\n" +
        wrapped("", output.name + output.slice + (output.slice.empty() ? " " : " of ") + shape, 4);
    text += measure_table(output.measures) + class_table(output);
    if (!output.problem.empty()) text += wrapped("  ", output.problem, 2);
  }
  if (!result.layers.empty()) text += layer_table(result);
  for (const Finding& finding : result.findings) {
    text += "\n" + wrapped("", spell_options(finding.text, spell_as_flag)) +
            wrapped("  ", spell_options(finding.remedy, spell_as_flag), 2);
  }
  return text + "\n" + conclusion(result);
}

void print_as_json(const CheckResult& result) {
  Json json = {{"passed", result.passed},
               {"against", result.against},
               {"threads", result.engine.threads},
               {"isa", result.engine.isa},
               {"limits", result.limits},
               {"outputs", json_array(result.outputs, output_check_json)}};
  if (!result.layers.empty()) {
    const auto& first = result.first_diverging;
    json["first_diverging"] = first ? Json(result.layers[*first].name) : Json();
    json["layers"] = json_array(result.layers, layer_check_json);
  }
  json["findings"] = json_array(result.findings, finding_json);
  print_json(json);
}

}  // namespace octavo::cli

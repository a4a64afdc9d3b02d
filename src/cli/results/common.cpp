#include "cli/results/common.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "cli/terminal/console.h"
#include "cli/terminal/table.h"

namespace octavo::cli {
namespace {

std::string format_figure(double value, const std::string& unit) {
  if (unit == "B") return format_bytes(static_cast<uint64_t>(value));
  if (unit == "ms") return format_milliseconds(value) + " ms";
  if (unit == "%") return fmt::format("{:.2f}%", value);
  return unit.empty() ? fmt::format("{:#.5g}", value) : fmt::format("{:.1f} {}", value, unit);
}

Json scores_json(const std::vector<Score>& scores) {
  Json json = Json::object();
  for (const auto& [name, value] : scores) json[name] = value;
  return json;
}

Json comparison_json(const OutputComparison& output) {
  return {{"name", output.name},           {"slice", output.slice},
          {"kind", output.kind},           {"condition", output.condition},
          {"sqnr_db", output.sqnr_db},     {"agreement", output.agreement},
          {"margin_db", output.margin_db}, {"passed", output.problem.empty()}};
}

// Returns a table of how each output compares, if there are several, and names any box decoder.
std::string describe_outputs(const Evaluation& evaluation) {
  constexpr size_t kMaxRows = 8;
  std::vector<OutputComparison> shown = evaluation.outputs;
  std::erase_if(shown, [](const OutputComparison& output) { return output.kind == "metric"; });
  std::string decoder =
      evaluation.decoder.empty()
          ? ""
          : fmt::format("\nThe boxes are read by the decoder '{}'.\n", evaluation.decoder);
  if (shown.size() < 2) return decoder;
  Table table("<>><");
  table.add({"output, the worst first", "SQNR", "agreement"});
  const auto cell = [](const char* unit, std::optional<double> value) {
    return value ? format_figure(*value, unit) : "";
  };
  for (const OutputComparison& output : std::span(shown).first(std::min(shown.size(), kMaxRows))) {
    const bool fails = !output.problem.empty();
    table.add({output.title(), cell("dB", output.sqnr_db), cell("%", output.agreement),
               fails ? "FAIL" : ""},
              fails ? std::optional(Tone::kBad) : std::nullopt);
  }
  const size_t more = shown.size() - std::min(shown.size(), kMaxRows);
  return "\n" + table.to_string() +
         (more > 0 ? fmt::format("  and {} more, which --json lists\n", more) : "") + decoder;
}

}  // namespace

std::string format_shape(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

std::string describe_engine(const CompileOptions& engine) {
  if (engine.device == "reference") return "the reference device";
  return fmt::format("{}, {}", counted(engine.threads, "thread"), engine.isa);
}

std::string summary_table(const std::vector<SummaryRow>& rows, const Evaluation& evaluation,
                          const std::string& reference, const std::string& model) {
  Table table("<>><");
  if (evaluation.cosine) table.add({"", reference, model});
  for (const SummaryRow& row : rows) {
    table.add({row.title, row.reference ? format_figure(*row.reference, row.unit) : "",
               format_figure(row.value, row.unit), row.detail});
  }
  return table.to_string() + describe_outputs(evaluation);
}

void add_to_json(Json& json, const Evaluation& evaluation) {
  json["samples"] = evaluation.samples;
  json["metrics"] = scores_json(evaluation.metrics);
  if (!evaluation.reference_metrics.empty()) {
    json["reference_metrics"] = scores_json(evaluation.reference_metrics);
  }
  if (evaluation.agreement) json["agreement"] = *evaluation.agreement;
  if (evaluation.sqnr_db) json["sqnr_db"] = *evaluation.sqnr_db;
  if (evaluation.cosine) json["cosine"] = *evaluation.cosine;
  if (evaluation.clipped_inputs) json["clipped_inputs"] = *evaluation.clipped_inputs;
  if (evaluation.sqnr_db) json["sqnr_output"] = evaluation.sqnr_output;
  if (!evaluation.decoder.empty()) json["decoder"] = evaluation.decoder;
  json["outputs"] = json_array(evaluation.outputs, comparison_json);
  json["collapsed"] = evaluation.collapsed;
  if (evaluation.collapsed) json["problem"] = evaluation.problem;
}

Json class_json(const ClassScore& best) {
  Json json = {{"class", best.index}, {"score", best.score}};
  if (!best.name.empty()) json["name"] = best.name;
  return json;
}

}  // namespace octavo::cli

#include "cli/commands/results.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "cli/terminal/console.h"
#include "octavo/report.h"

namespace octavo::cli {
namespace {

std::string format_score(const Score& score) {
  const std::string unit = style_of_score(score.name).unit;
  if (unit.empty()) return fmt::format("{:#.5g}", score.value);
  return fmt::format("{:.{}f}{}{}", score.value, unit == "%" ? 2 : 1, unit == "%" ? "" : " ", unit);
}

std::vector<Score> distances(const Evaluation& evaluation) {
  std::vector<Score> scores;
  if (evaluation.agreement) scores.push_back({"agreement", *evaluation.agreement});
  if (evaluation.sqnr_db) scores.push_back({"sqnr_db", *evaluation.sqnr_db});
  if (evaluation.cosine) scores.push_back({"cosine", *evaluation.cosine});
  if (evaluation.clipped_inputs) scores.push_back({"clipped_inputs", *evaluation.clipped_inputs});
  return scores;
}

void add_scores(Json& json, const std::vector<Score>& scores) {
  for (const auto& [name, value] : scores) json.set(name, value);
}

Json to_json(const std::vector<Score>& scores) {
  Json json = Json::object();
  add_scores(json, scores);
  return json;
}

}  // namespace

std::string format_shape(const Shape& shape) {
  Strings sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return "[" + joined(sizes, ",") + "]";
}

std::string describe_engine(const CompileOptions& engine) {
  if (engine.device == "reference") return "the reference device";
  return fmt::format("{}, {}", counted(engine.threads, "thread"), engine.isa);
}

Table score_table(const Evaluation& evaluation, const std::string& reference,
                  const std::string& model) {
  Table table("<>><");
  const auto& others = evaluation.reference_metrics;
  if (evaluation.cosine) table.add({"", reference, model});
  for (const Score& score : evaluation.metrics) {
    const auto other = std::ranges::find(others, score.name, &Score::name);
    table.add({style_of_score(score.name).title, other == others.end() ? "" : format_score(*other),
               format_score(score)});
  }
  for (const Score& score : distances(evaluation)) {
    table.add({style_of_score(score.name).title, "", format_score(score),
               score.name == "sqnr_db" ? evaluation.sqnr_output : ""});
  }
  return table;
}

void add_to_json(Json& json, const Evaluation& evaluation) {
  json.set("samples", evaluation.samples);
  json.set("metrics", to_json(evaluation.metrics));
  if (!evaluation.reference_metrics.empty()) {
    json.set("reference_metrics", to_json(evaluation.reference_metrics));
  }
  add_scores(json, distances(evaluation));
  if (evaluation.sqnr_db) json.set("sqnr_output", evaluation.sqnr_output);
  std::vector<Json> outputs;
  for (const OutputComparison& output : evaluation.outputs) {
    outputs.push_back(Json::object({{"name", output.name},
                                    {"slice", output.slice},
                                    {"kind", output.kind},
                                    {"condition", output.condition},
                                    {"sqnr_db", output.sqnr_db.value_or(NAN)},
                                    {"agreement", output.agreement.value_or(NAN)},
                                    {"margin_db", output.margin_db},
                                    {"passed", output.problem.empty()}}));
  }
  if (!evaluation.decoder.empty()) json.set("decoder", evaluation.decoder);
  json.set("outputs", outputs);
  json.set("collapsed", evaluation.collapsed);
  if (evaluation.collapsed) json.set("problem", evaluation.problem);
}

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
  const auto cell = [](const char* name, std::optional<double> value) {
    return value ? format_score({name, *value}) : "";
  };
  for (const OutputComparison& output : std::span(shown).first(std::min(shown.size(), kMaxRows))) {
    const bool fails = !output.problem.empty();
    table.add({output.title(), cell("sqnr_db", output.sqnr_db), cell("agreement", output.agreement),
               fails ? "FAIL" : ""},
              fails ? std::optional(Tone::kBad) : std::nullopt);
  }
  const size_t more = shown.size() - std::min(shown.size(), kMaxRows);
  return "\n" + table.to_string() +
         (more > 0 ? fmt::format("  and {} more, which --json lists\n", more) : "") + decoder;
}

void save_model(const Model& model, const std::string& path) {
  const InterruptGuard guard;
  model.save(path);
}

}  // namespace octavo::cli

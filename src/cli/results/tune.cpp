#include "cli/results/tune.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "cli/results/quantize.h"
#include "cli/terminal/console.h"
#include "cli/terminal/table.h"
#include "report/result_json.h"

namespace octavo::cli {
namespace {

constexpr size_t kMaxRows = 24;

std::string score_text(double score) {
  return std::abs(score) >= 1 ? fmt::format("{:.2f}", score) : fmt::format("{:.3g}", score);
}

std::string duration_text(double seconds) {
  return seconds < 100 ? fmt::format("{:.0f} s", std::ceil(seconds))
                       : fmt::format("{:.0f} min", seconds / 60);
}

void print_points(const TuneResult& result) {
  if (result.points.empty()) return;
  const std::string& metric = result.verdicts.front().metric;
  print_paragraph(fmt::format(
      "Tried {} on {}, where the float model's {} is {}:", counted(result.candidates, "candidate"),
      counted(std::ssize(result.search_indices), "sample"), metric,
      score_text(result.search_reference)));
  Table table("<>><");
  table.add({"", metric, "ms"});
  for (const TunePoint& point : result.points) {
    table.add({"  " + point.label, score_text(point.value), format_milliseconds(point.latency_ms),
               point.chosen          ? "chosen"
               : point.within_budget ? ""
                                     : "over budget"});
  }
  print(table.to_string() + "\n");
}

void print_changes(const std::vector<TuneChange>& changes) {
  print(changes.empty() ? "Nothing was changed.\n" : "Changed:\n");
  for (size_t i = 0; i < std::min(changes.size(), kMaxRows); ++i) {
    const TuneChange& change = changes[i];
    std::string kind = change.kind;
    std::ranges::replace(kind, '_', ' ');
    print(wrapped("  ",
                  fmt::format("{}: {} from {} to {}; {}", change.name, kind, change.from, change.to,
                              change.reason),
                  4));
  }
  if (changes.size() > kMaxRows)
    print(fmt::format("  and {} more, which --json lists\n", changes.size() - kMaxRows));
}

std::string describe(const TuneVerdict& verdict) {
  const std::string interval = std::isfinite(verdict.high - verdict.low)
                                   ? fmt::format(" (95% interval {} to {})",
                                                 score_text(verdict.low), score_text(verdict.high))
                                   : "";
  if (verdict.goal != "max_drop") {
    return fmt::format("{} is {}{}, and the goal is {:g}.", verdict.metric,
                       score_text(verdict.measured), interval, verdict.limit);
  }
  return fmt::format("The drop in {} is {}{}{}, and the limit is {:g}.", verdict.metric,
                     score_text(verdict.measured), verdict.relative ? "%" : " points", interval,
                     verdict.limit);
}

// Shortens the reasons of the layers that the search changed, since the list of changes has them.
QuantizeResult with_short_reasons(const TuneResult& result) {
  QuantizeResult quantized = result.quantized;
  for (QuantizedLayer& layer : quantized.layers) {
    const auto is_raised = [&](const TuneChange& change) {
      return change.kind == "precision" && change.name == layer.name;
    };
    if (std::ranges::any_of(result.changes, is_raised)) layer.float_reason = "chosen by the search";
  }
  return quantized;
}

Json verdict_json(const TuneVerdict& verdict) {
  return {{"goal", verdict.goal},
          {"metric", verdict.metric},
          {"limit", verdict.limit},
          {"measured", verdict.measured},
          {"interval", std::vector{verdict.low, verdict.high}},
          {"relative", verdict.relative},
          {"met", verdict.met},
          {"resolved", verdict.resolved},
          {"samples_needed", verdict.samples_needed}};
}

}  // namespace

std::function<void(const TuneStatus&)> status_reporter() {
  using Clock = std::chrono::steady_clock;
  return [shown = Clock::time_point(), best = std::string()](const TuneStatus& status) mutable {
    if (status.best.label == best && Clock::now() - shown < std::chrono::seconds(5)) return;
    shown = Clock::now();
    best = status.best.label;
    report("best so far",
           fmt::format("{} {} in {} ms, {} budget; about {} left", status.metric,
                       score_text(status.best.value), format_milliseconds(status.best.latency_ms),
                       status.best.within_budget ? "within" : "over",
                       duration_text(status.seconds_left)));
  };
}

std::string describe_doubt(const TuneVerdict& verdict, int64_t samples) {
  return fmt::format(
      "with {} held out, chance could turn the verdict on {}: the data is too small to resolve "
      "this budget. {}",
      counted(samples, "sample"), verdict.metric,
      verdict.samples_needed
          ? fmt::format("At this score, about {} held out would do", *verdict.samples_needed)
          : "At this score, there is no telling how many would do");
}

void print_result(const TuneResult& result) {
  print_points(result);
  print_changes(result.changes);
  print("\n");
  print_paragraph(fmt::format("On {} that the search never saw:",
                              counted(result.quantized.held_out_samples, "sample")));
  print("\n");
  print_result(with_short_reasons(result));
  print("\n");
  for (const TuneVerdict& verdict : result.verdicts) print_paragraph(describe(verdict));
  print(result.budget_met ? styled("The budget is met.", Tone::kGood) + "\n"
                          : styled("The budget is missed.", Tone::kBad) + "\n");
}

void print_as_json(const TuneResult& result, const std::string& output,
                   const std::string& strategy) {
  Json json = {{"output", output}, {"strategy", strategy}, {"budget_met", result.budget_met}};
  json["end"] = result.end == TuneEnd::kInterrupted ? "interrupted"
                : result.end == TuneEnd::kTimeLimit ? "time_limit"
                                                    : "finished";
  json["verdicts"] = json_array(result.verdicts, verdict_json);
  json["changes"] = json_array(result.changes, change_json);
  json["search"] = {{"samples", result.search_indices.size()},
                    {"reference", result.points.empty() ? Json() : Json(result.search_reference)},
                    {"candidates", result.candidates},
                    {"passes", result.passes}};
  json["points"] = json_array(result.points, point_json);
  add_to_json(json, result.quantized);
  json["held_out"] = result.quantized.held_out_indices;
  print_json(json);
}

}  // namespace octavo::cli

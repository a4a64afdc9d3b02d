// The page of `octavo tune`: the page of quantize, with the search's candidates, goals and changes.
#include "base/error.h"
#include "report/contents.h"
#include "report/result_json.h"

namespace octavo {
namespace {

std::string title_of(const TuneVerdict& verdict) {
  const std::string score = style_of_score(verdict.metric).title;
  if (verdict.goal != "max_drop") return score + ", at least";
  return fmt::format("Drop in {}, at most ({})", score, verdict.relative ? "percent" : "points");
}

Json goal_json(const TuneVerdict& verdict) {
  return {{"title", title_of(verdict)}, {"limit", verdict.limit}, {"measured", verdict.measured},
          {"low", verdict.low},         {"high", verdict.high},   {"met", verdict.met}};
}

std::vector<Finding> search_findings(const TuneResult& result) {
  std::vector<Finding> findings;
  if (result.end != TuneEnd::kFinished) {
    findings.push_back({"The search was cut short; this is the best model that it had found.",
                        "Run the same command with `resume` to go on."});
  } else if (!result.budget_met) {
    findings.push_back(
        {"The best model that the search found misses the budget on the held-out samples.",
         "Give more samples, or a wider budget."});
  }
  for (const TuneVerdict& verdict : result.verdicts) {
    if (verdict.resolved) continue;
    findings.push_back(
        {fmt::format("The held-out samples are too few to be sure of the goal for {}: its limit "
                     "lies within the 95% interval.",
                     style_of_score(verdict.metric).title),
         verdict.samples_needed
             ? fmt::format("About {} held-out samples would settle it.", *verdict.samples_needed)
             : "Give more samples."});
  }
  return findings;
}

}  // namespace

std::string report_page(const TuneResult& result, const Model& original, const Dataset& dataset,
                        const ReportOptions& options) {
  PageContents page = quantize_contents(result.quantized, original, &dataset, options);
  page.kind = "Tuning";
  page.detail = fmt::format(
      "{}. Candidates tried: {}. Samples: {} for the search, and {} others for this verdict.",
      page.headline, result.candidates, result.search_indices.size(),
      result.quantized.held_out_samples);
  page.headline = result.budget_met ? "The budget is met" : "The budget is missed";
  if (!result.budget_met) page.tone = "bad";
  const std::vector<Finding> findings = search_findings(result);
  page.findings.insert(page.findings.begin(), findings.begin(), findings.end());
  const std::string metric = result.verdicts.empty() ? "" : result.verdicts[0].metric;
  const Json search = {{"metric", style_of_score(metric).title},
                       {"reference", metric == "sqnr_db" ? Json() : Json(result.search_reference)},
                       {"points", json_array(result.points, point_json)},
                       {"goals", json_array(result.verdicts, goal_json)},
                       {"changes", json_array(result.changes, change_json)}};
  page.sections.emplace_back("search", search);
  return page.render(options);
}

}  // namespace octavo

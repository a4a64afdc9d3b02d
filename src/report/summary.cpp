#include "octavo/summary.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "octavo/report.h"

namespace octavo {
namespace {

std::string headline_precision(const std::vector<QuantizedLayer>& layers) {
  std::map<std::string, double> shares;
  for (const QuantizedLayer& layer : layers) shares[layer.precision] += layer.share;
  if (shares["int8"] >= std::max(shares["int16"], shares["fp16"])) return "INT8";
  return shares["int16"] >= shares["fp16"] ? "INT16" : "FP16";
}

std::string collapse_remedy(const std::vector<std::string>& outliers) {
  if (outliers.empty()) {
    return "No choice of layers to keep in float was found that mends it. Calibrate on more "
           "samples, check that they are preprocessed as in training, or keep the float model";
  }
  return fmt::format(
      "The comparison includes {} outlier{}, such as {}. Remove those that are damaged; if they "
      "are real, keep the float model",
      outliers.size(), outliers.size() == 1 ? "" : "s", outliers[0]);
}

}  // namespace

std::vector<SummaryRow> summarize(const Evaluation& evaluation) {
  std::vector<SummaryRow> rows;
  const auto add = [&](const std::string& name, std::optional<double> value) {
    const ScoreStyle style = style_of_score(name);
    if (value) rows.push_back({.title = style.title, .unit = style.unit, .value = *value});
  };
  for (const Score& score : evaluation.metrics) {
    add(score.name, score.value);
    const auto other = std::ranges::find(evaluation.reference_metrics, score.name, &Score::name);
    if (other != evaluation.reference_metrics.end()) rows.back().reference = other->value;
  }
  add("agreement", evaluation.agreement);
  add("sqnr_db", evaluation.sqnr_db);
  if (evaluation.sqnr_db) rows.back().detail = evaluation.sqnr_output;
  add("cosine", evaluation.cosine);
  add("clipped_inputs", evaluation.clipped_inputs);
  return rows;
}

QuantizeSummary summarize(const QuantizeResult& result) {
  const ModelCost& before = result.float_cost;
  const ModelCost& after = result.quantized_cost;
  QuantizeSummary summary{headline_precision(result.layers), before.latency_ms / after.latency_ms,
                          summarize(result.evaluation)};
  summary.rows.push_back(
      {"size", "B", static_cast<double>(before.bytes), static_cast<double>(after.bytes)});
  if (!std::isnan(summary.speedup))
    summary.rows.push_back({"latency", "ms", before.latency_ms, after.latency_ms});
  if (result.collapsed && result.suspects.empty())
    summary.remedy = collapse_remedy(result.outliers);
  return summary;
}

}  // namespace octavo

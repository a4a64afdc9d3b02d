#include "eval/comparison/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "eval/metrics/classification.h"

namespace octavo {
namespace {

// The SQNR limits for values. Each value of a short output is an answer by itself. A wide feature
// vector, such as an embedding or many classes' logits, is read as a whole, which averages its
// noise.
constexpr double kShortOutputLimitDb = 18;
constexpr double kValuesLimitDb = 15;
constexpr double kFeaturesLimitDb = 10;
constexpr int64_t kMinFeatures = 128;

// Near ties flip at any SQNR, and a softmax magnifies small errors. So class scores fail if they
// disagree and are noisy as well, or if the noise is half as strong as the signal.
constexpr double kClassScoresLimitDb = 6;
constexpr double kNearTieLimitDb = 15;
constexpr double kMaxClassDisagreement = 0.15;

// A classifier that is sure of one class on every sample has next to no variance.
constexpr double kMinScoreVariance = 0.01;

// This costs a detector about a tenth of its mAP.
constexpr double kMaxBoxDisagreement = 0.15;

// The last places of a ranking change with little noise.
constexpr double kMaxRankingDisagreement = 0.3;

// A labelled score may lose this share plus sampling error. An error metric may grow twice as much.
constexpr double kMaxScoreLoss = 0.1;
constexpr double kScoreLossByChance = 0.75;  // Divided by sqrt(samples).
constexpr int64_t kMinScoredSamples = 10;

// Outputs that change by under 3% of their variation pass, even against a score near zero.
constexpr double kHarmlessSqnrDb = 30;

double rate_margin_db(double rate, double limit) {
  return rate > 0 ? std::clamp(20 * std::log10(limit / rate), -kMaxSqnrDb, kMaxSqnrDb) : kMaxSqnrDb;
}

// A variance from few samples may be far too small. This is about the 90% bound of a chi-squared
// distribution with few degrees of freedom; correlated cells add fewer than one each.
double variance_allowance_db(const Energy& energy, int64_t cells, Estimate estimate) {
  constexpr int64_t kMaxIndependentCells = 8;
  if (estimate == Estimate::kExact || !energy.varies()) return 0;
  const double samples = energy.count / static_cast<double>(cells);
  return 15 / ((samples - 1) * static_cast<double>(std::min(cells, kMaxIndependentCells)));
}

std::string sqnr_problem(const Energy& energy, double limit_db) {
  if (!std::isfinite(energy.noise))
    return "it has a NaN or an infinity where the reference has none";
  return fmt::format("its SQNR is {:.1f} dB, and the limit is {:g} dB", energy.sqnr_db(), limit_db);
}

std::string class_problem(const ClassAgreement& classes) {
  return fmt::format(
      "it agrees with the reference on {:.2f}% of the classes, which is {:.0f}% of the way to "
      "guessing",
      classes.counts().percent(), std::min(100 * classes.relative_disagreement(false), 100.0));
}

}  // namespace

OutputComparison judge_values(const OutputPart& part, const Shape& grid, const OutputTraits& traits,
                              Estimate estimate) {
  const int64_t cells = part.axis < 0
                            ? element_count(grid)
                            : element_count(grid) / grid[part.axis] * std::ssize(part.indices);
  const auto last_axis = std::find_if(grid.rbegin(), grid.rend(), [](int64_t n) { return n > 1; });
  const bool is_features =
      last_axis != grid.rend() && *last_axis >= kMinFeatures && *last_axis == traits.layer_channels;
  const bool is_short = cells <= kMaxShortOutput && std::ssize(traits.dynamic_axes) <= 1 &&
                        (traits.dynamic_axes.empty() || traits.dynamic_axes[0] == 0);
  const double limit_db = is_features ? kFeaturesLimitDb
                          : is_short  ? kShortOutputLimitDb
                                      : kValuesLimitDb;
  OutputComparison result{.kind = "values", .sqnr_db = part.energy.sqnr_db()};
  result.margin_db =
      *result.sqnr_db + variance_allowance_db(part.energy, cells, estimate) - limit_db;
  if (result.margin_db < 0) result.problem = sqnr_problem(part.energy, limit_db);
  return result;
}

OutputComparison judge_class_scores(const Energy& energy, const ClassAgreement& classes,
                                    int64_t samples, Estimate estimate) {
  OutputComparison result{
      .kind = "class_scores", .sqnr_db = energy.sqnr_db(), .agreement = classes.counts().percent()};
  const double noise_margin =
      energy.sqnr_db(kMinScoreVariance * static_cast<double>(samples)) - kClassScoresLimitDb;
  const double flip_margin =
      std::max(*result.sqnr_db - kNearTieLimitDb,
               rate_margin_db(classes.relative_disagreement(estimate == Estimate::kLenient),
                              kMaxClassDisagreement));
  result.margin_db = std::min(noise_margin, flip_margin);
  if (noise_margin < 0) result.problem = sqnr_problem(energy, kClassScoresLimitDb);
  if (flip_margin < 0 && std::isfinite(energy.noise)) result.problem = class_problem(classes);
  return result;
}

OutputComparison judge_classes(const ClassAgreement& classes, bool is_ranking, Estimate estimate) {
  OutputComparison result{.kind = "classes", .agreement = classes.counts().percent()};
  result.margin_db = rate_margin_db(classes.relative_disagreement(estimate == Estimate::kLenient),
                                    is_ranking ? kMaxRankingDisagreement : kMaxClassDisagreement);
  if (result.margin_db < 0) result.problem = class_problem(classes);
  return result;
}

OutputComparison judge_boxes(const Agreement& boxes, Estimate estimate) {
  OutputComparison result{.name = "detections", .kind = "detections", .agreement = boxes.percent()};
  result.margin_db =
      rate_margin_db(boxes.disagreement(estimate == Estimate::kLenient), kMaxBoxDisagreement);
  if (result.margin_db < 0) {
    result.problem =
        fmt::format("only {} of the two models' {} confident boxes have a match in the other",
                    boxes.same, boxes.decisions);
  }
  return result;
}

void fail_for_shape(OutputComparison& result, int64_t mismatched_samples, int64_t samples) {
  const double share = static_cast<double>(mismatched_samples) / static_cast<double>(samples);
  result.margin_db = std::min(result.margin_db, -10 * share);
  result.problem = fmt::format(
      "its shape differs from the reference's on {} of {} samples, so it cannot be "
      "compared",
      mismatched_samples, samples);
}

std::optional<OutputComparison> judge_score(const LabelledScore& score,
                                            std::optional<double> sqnr_db) {
  const bool percentage = is_percentage(score.name);
  if (score.samples < kMinScoredSamples || !std::isfinite(score.reference) ||
      (percentage && score.reference < kMinUsefulPercent))
    return std::nullopt;
  // Only the samples that the reference gets right can be lost.
  const double at_stake =
      static_cast<double>(score.samples) * (percentage ? score.reference / 100 : 1);
  const double limit =
      (score.higher_is_better ? 1 : 2) * (kMaxScoreLoss + kScoreLossByChance / std::sqrt(at_stake));
  const double lost = (score.higher_is_better ? 1 : -1) * (score.reference - score.value);
  OutputComparison result{.name = score.name, .kind = "metric"};
  result.margin_db =
      std::isnan(lost) ? -kMaxSqnrDb : rate_margin_db(lost, limit * std::abs(score.reference));
  if (sqnr_db) result.margin_db = std::max(result.margin_db, *sqnr_db - kHarmlessSqnrDb);
  if (result.margin_db < 0) {
    result.problem =
        fmt::format("it is {:.4g}, where the reference has {:.4g}", score.value, score.reference);
  }
  return result;
}

bool is_percentage(std::string_view metric) {
  return is_top_k(metric) || metric == "map" || metric == "map50" || metric == "map75" ||
         metric == "miou" || metric == "pixel_accuracy" || metric == "agreement" ||
         metric == "output_agreement";
}

}  // namespace octavo

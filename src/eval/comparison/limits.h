// The accuracy limits for each kind of output, which docs/reference/verdict.md lists. A model that
// is past a limit has collapsed.
//
// Every figure becomes a margin in decibels from its limit, so that unlike figures can be ranked.
// A negative margin fails. For an error rate the margin is 20 log10(limit / rate), since decisions
// flip in proportion to the amplitude of the noise.
#pragma once

#include <optional>

#include "eval/comparison/agreement.h"
#include "eval/comparison/output_parts.h"
#include "octavo/comparison.h"

namespace octavo {

// kLenient, for a verdict, judges by the confidence bound that favours the model. kExact, for a
// search, judges by the measured figure itself.
enum class Estimate : uint8_t { kLenient, kExact };

// These set the result's kind, SQNR or agreement, margin and, if it fails, its problem. `grid` is
// ErrorMoments::grid(). A ranking is a list of top classes, and has a wider limit than one class.
OutputComparison judge_values(const OutputPart& part, const Shape& grid, const OutputTraits& traits,
                              Estimate estimate);
OutputComparison judge_class_scores(const Energy& energy, const ClassAgreement& classes,
                                    int64_t samples, Estimate estimate);
OutputComparison judge_classes(const ClassAgreement& classes, bool is_ranking, Estimate estimate);
OutputComparison judge_boxes(const Agreement& boxes, Estimate estimate);

// Marks `result` as failed, because the output's number of elements differed from the reference's.
void fail_for_shape(OutputComparison& result, int64_t mismatched_samples, int64_t samples);

// A score on labelled samples, beside the reference's.
struct LabelledScore {
  std::string name;
  double value = 0;
  double reference = 0;
  bool higher_is_better = true;
  int64_t samples = 0;
};

// Judges the loss of score. `sqnr_db` is the lowest of the outputs'; from 30 dB up, any loss
// passes. Returns nothing with under 10 samples, or if the reference's score is not finite or is a
// percentage under kMinUsefulPercent.
std::optional<OutputComparison> judge_score(const LabelledScore& score,
                                            std::optional<double> sqnr_db);

// Whether the name is that of a built-in score in percent.
bool is_percentage(std::string_view metric);

// A percentage under this says that the model cannot do the task at all.
inline constexpr double kMinUsefulPercent = 5;

}  // namespace octavo

#include "eval/verdict/verdict.h"

#include <algorithm>

#include "base/error.h"
#include "eval/model_labels.h"
#include "eval/sample_runner.h"
#include "session/internals.h"

namespace octavo {

ComparisonHints comparison_hints(const CompiledModel& model, const CompiledModel& reference,
                                 LabelKind labels, const MetricOptions& scoring) {
  ComparisonHints hints{.outputs = permuted(Internals::of(reference).output_traits,
                                            counterpart_outputs(model, reference)),
                        .labels = labels,
                        .scoring = scoring};
  hints.takes_images = std::ranges::any_of(reference.inputs(), [](const TensorInfo& input) {
    const Layout layout = input.layout.empty() ? guess_layout(input) : input.layout;
    return layout.has("H") && layout.has("W") && layout.has("C");
  });
  Outcome head;
  for (const CompiledModel* named : {&reference, &model}) {
    describe_head(Internals::of(*named).program->graph().metadata, head);
  }
  hints.class_names = head.named_classes;
  hints.stated_decoder = head.decoder;
  return hints;
}

void add_labelled_score(Evaluation& evaluation, LabelKind labels, bool higher_is_better) {
  if (labels == LabelKind::kNone || evaluation.metrics.empty() ||
      evaluation.reference_metrics.empty())
    return;
  const Score& score = evaluation.metrics[0];
  // These scores use the reference instead of the labels, and the tuner's fold scores have no name.
  for (const char* name : {"", "agreement", "sqnr_db", "cosine"}) {
    if (score.name == name) return;
  }
  const OutputComparison* noisiest = lowest_by(evaluation.outputs, &OutputComparison::sqnr_db);
  const auto judged = judge_score({score.name, score.value, evaluation.reference_metrics[0].value,
                                   higher_is_better, evaluation.samples},
                                  noisiest != nullptr ? noisiest->sqnr_db : std::nullopt);
  if (judged) evaluation.outputs.push_back(*judged);
}

void conclude(Evaluation& evaluation) {
  std::vector<OutputComparison>& outputs = evaluation.outputs;
  std::ranges::stable_sort(outputs, {}, &OutputComparison::margin_db);
  if (const auto* lowest = lowest_by(outputs, &OutputComparison::sqnr_db)) {
    evaluation.sqnr_db = lowest->sqnr_db;
    evaluation.sqnr_output = lowest->title();
  }
  if (const auto* lowest = lowest_by(outputs, &OutputComparison::agreement))
    evaluation.agreement = lowest->agreement;
  evaluation.collapsed = margin_db(evaluation) < 0;
  evaluation.problem =
      evaluation.collapsed ? fmt::format("{}: {}", outputs[0].title(), outputs[0].problem) : "";
}

double margin_db(const Evaluation& evaluation) {
  return evaluation.outputs.empty() ? kMaxSqnrDb : evaluation.outputs[0].margin_db;
}

}  // namespace octavo

#include "eval/model_labels.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "eval/detection/decoders.h"
#include "eval/metrics/built_in.h"
#include "eval/metrics/classification.h"
#include "eval/sample_runner.h"
#include "formats/common/metadata/model_info.h"
#include "session/internals.h"

namespace octavo {
namespace {

using Metadata = std::map<std::string, std::string>;

// Runs the first sample, and returns the number of classes that the outputs show, or 0 if none.
int64_t count_classes(const CompiledModel& model, const Dataset& dataset,
                      const MetricOptions& scoring) {
  const SampleRunner runner(model, Internals::of(model).batcher, dataset);
  const SampleRange first{dataset, 0, {dataset.read(0)}};
  Request request = runner.make_request(model.options().threads);
  const Outcome outcome = runner.run(request, first, runner.convert(first)).at(0);
  if (dataset.label_kind() == LabelKind::kClass) {
    const Tensor& scores = chosen_output(outcome.outputs, scoring.output);
    return is_binary_score(scores) ? 2 : class_count(scores);
  }
  try {
    return decode_candidates(outcome.outputs, outcome.placement, scoring_for(outcome, scoring))
        .classes;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInternal) throw;
    return 0;  // The user's own metric may read outputs that no decoder can.
  }
}

}  // namespace

SharedSamples labelled_for(const CompiledModel& model, const Dataset& dataset,
                           const MetricOptions& scoring) {
  SharedSamples borrowed(SharedSamples(), &dataset);
  const LabelKind kind = dataset.label_kind();
  if (kind == LabelKind::kMask) return with_binary_masks(borrowed, classify_masks(dataset));
  if ((kind != LabelKind::kClass && kind != LabelKind::kBoxes) ||
      dataset.info().class_names.empty())
    return borrowed;
  ModelClasses classes{stored_class_names(Internals::of(model).program->graph().metadata),
                       count_classes(model, dataset, scoring)};
  // A classifier's names may omit its background class 0, so the labels move up by one.
  Strings& names = classes.names;
  if (kind == LabelKind::kClass && !names.empty() && std::ssize(names) + 1 == classes.count) {
    const auto view = with_classes_of(borrowed, classes);
    return with_label_offset(view, 1);
  }
  // If the number of names differs from the output's, they belong to a head that was cut off.
  if (kind == LabelKind::kClass && classes.count > 0 && std::ssize(names) != classes.count)
    names.clear();
  // A detector's names may start with its background class, which the decoders do not count.
  if (kind == LabelKind::kBoxes && std::ssize(names) == classes.count + 1 &&
      lower_case(names[0]).find("background") != std::string::npos)
    names.erase(names.begin());
  return with_classes_of(borrowed, classes);
}

void describe_head(const Metadata& metadata, Outcome& outcome) {
  if (const auto found = metadata.find(kDecoderKey); found != metadata.end())
    outcome.decoder = found->second;
  if (const auto found = metadata.find(kClassNamesKey); found != metadata.end())
    outcome.named_classes = std::ranges::count(found->second, '\n') + 1;
}

}  // namespace octavo

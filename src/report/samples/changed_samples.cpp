// Finds the samples whose outputs quantizing has changed most. A changed top class comes first.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/progress.h"
#include "eval/check/check_outputs.h"
#include "eval/layers/channel_errors.h"
#include "eval/metrics/classification.h"
#include "eval/sample_runner.h"
#include "report/contents.h"
#include "report/samples/thumbnails.h"

namespace octavo {
namespace {

struct SampleChange {
  int64_t index = 0;
  double error = 0;  // The largest error of any output, in percent.
  Tensor before;     // The class scores of the float model, if its scored output holds such.
  Tensor after;      // The class scores of the quantized model.

  bool changes_class() const { return before && top_classes(before, 1) != top_classes(after, 1); }
};

SampleChange change_between(const Outcome& before, const Outcome& after, int scored,
                            bool has_classes) {
  SampleChange change{.index = after.index};
  for (size_t i = 0; i < std::min(after.outputs.size(), before.outputs.size()); ++i) {
    if (after.outputs[i].shape() != before.outputs[i].shape()) continue;
    ChannelErrors errors;
    errors.add(cast(after.outputs[i], DType::kFloat32), cast(before.outputs[i], DType::kFloat32), 0,
               1);
    const double error = errors.percent({});
    change.error = std::max<double>(change.error, std::isnan(error) ? INFINITY : error);
  }
  if (has_classes && class_count(after.outputs[scored]) > 0) {
    change.before = before.outputs[scored].clone();
    change.after = after.outputs[scored].clone();
  }
  return change;
}

}  // namespace

void for_each_outcome(const CompiledModel& compiled, const CompiledModel& reference,
                      const Dataset& dataset, const Observer& observer,
                      FunctionRef<void(const Outcome&, const Outcome&)> visit) {
  const DatasetRunner runner(compiled, reference, dataset);
  Progress progress(observer, "comparing", dataset.size());
  runner.run(dataset, [&](const SampleRange&, std::span<const Feed> feeds, ShardOutcomes& both) {
    for (size_t i = 0; i < feeds.size(); ++i) visit(both.model[i], both.reference[i]);
    progress.advance(std::ssize(feeds));
  });
}

Json most_changed_samples(const Model& model, const CompiledModel& compiled,
                          const CompiledModel& reference, const Dataset& dataset,
                          const Evaluation& evaluation, int scored, const ReportOptions& options) {
  constexpr size_t kShown = 7;
  const bool has_classes = std::ranges::any_of(evaluation.outputs, [&](const auto& output) {
    return output.kind == "class_scores" &&
           static_cast<size_t>(scored) < compiled.outputs().size() &&
           output.name == compiled.outputs()[scored].name;
  });
  std::vector<SampleChange> changes(dataset.size());
  const auto record = [&](const Outcome& after, const Outcome& before) {
    changes[after.index] = change_between(before, after, scored, has_classes);
  };
  for_each_outcome(compiled, reference, dataset, options.observer, record);
  std::erase_if(changes, [](const SampleChange& change) { return change.error == 0; });
  std::ranges::stable_sort(changes, std::greater(), &SampleChange::error);
  std::ranges::stable_partition(changes, &SampleChange::changes_class);
  changes.resize(std::min(changes.size(), kShown));
  return json_array(changes, [&](const SampleChange& change) {
    Json json = {{"name", shareable_name(dataset.name(change.index))}, {"error", change.error}};
    const std::vector<SampleInput> inputs = dataset.read(change.index).inputs;
    const auto image = std::ranges::find(inputs, SampleInput::Kind::kImage, &SampleInput::kind);
    if (options.images && image != inputs.end()) json["image"] = thumbnail_url(image->tensor);
    if (change.before) {
      json["before"] = class_json(best_classes(model, change.before, 1)[0]);
      json["after"] = class_json(best_classes(model, change.after, 1)[0]);
    }
    return json;
  });
}

}  // namespace octavo

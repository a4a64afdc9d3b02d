// Finds the samples whose outputs quantizing has changed most. A changed top class comes first.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "eval/check/check_outputs.h"
#include "eval/layers/channel_errors.h"
#include "eval/metrics/classification.h"
#include "report/contents.h"
#include "report/samples/thumbnails.h"

namespace octavo {
namespace {

struct SampleChange {
  int64_t index = 0;
  double error = 0;  // The largest error of any output, in percent.
  Tensor before;     // The class scores of the float model, if its first output holds such.
  Tensor after;      // The class scores of the quantized model.

  bool changes_class() const { return before && top_classes(before, 1) != top_classes(after, 1); }
};

class ChangeCollector : public Metric {
 public:
  ChangeCollector(std::vector<SampleChange>& changes, bool has_classes)
      : changes_(changes), has_classes_(has_classes) {}

  // evaluate() also scores the reference against itself, so only a sample's larger error is kept.
  void add(const Outcome& outcome) override {
    SampleChange change{.index = outcome.index};
    for (size_t i = 0; i < std::min(outcome.outputs.size(), outcome.reference.size()); ++i) {
      if (outcome.outputs[i].shape() != outcome.reference[i].shape()) continue;
      ChannelErrors errors;
      errors.add(cast(outcome.outputs[i], DType::kFloat32),
                 cast(outcome.reference[i], DType::kFloat32), 0, 1);
      const double error = errors.percent({});
      change.error = std::max<double>(change.error, std::isnan(error) ? INFINITY : error);
    }
    if (has_classes_ && class_count(outcome.outputs[0]) > 0) {
      change.before = outcome.reference[0].clone();
      change.after = outcome.outputs[0].clone();
    }
    if (change.error > changes_[outcome.index].error) changes_[outcome.index] = change;
  }

  std::vector<Score> scores() const override { return {}; }

 private:
  std::vector<SampleChange>& changes_;
  bool has_classes_;
};

}  // namespace

Json most_changed_samples(const Model& model, const CompiledModel& compiled,
                          const CompiledModel& reference, const Dataset& dataset,
                          const Evaluation& evaluation, const ReportOptions& options) {
  constexpr size_t kShown = 7;
  const bool has_classes = std::ranges::any_of(evaluation.outputs, [&](const auto& output) {
    return output.kind == "class_scores" && output.name == compiled.outputs()[0].name;
  });
  std::vector<SampleChange> changes(dataset.size());
  const MetricFactory collector = [&] {
    return std::make_unique<ChangeCollector>(changes, has_classes);
  };
  evaluate(compiled, dataset,
           {std::vector{collector}, reference, {.progress = options.observer.progress}});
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

#include "eval/comparison/comparator.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided_copy.h"
#include "eval/metrics/classification.h"

namespace octavo {
namespace {

using Kind = OutputTraits::Kind;

// With fewer boxes than this, the outputs that they were decoded from are judged as values too.
constexpr int64_t kMinBoxes = 20;

bool is_discrete(const OutputTraits& traits) {
  return traits.kind == Kind::kClasses || traits.kind == Kind::kRanking;
}

Tensor with_axis_last(const Tensor& tensor, int64_t axis) {
  if (axis < 0 || axis >= tensor.rank() - 1) return tensor;
  Ints perm = iota(tensor.rank());
  std::swap(perm[axis], perm.back());
  return transposed(tensor, perm);
}

class ComparisonMetric : public Metric {
 public:
  ComparisonMetric(ComparisonScore score, ComparisonHints hints)
      : is_sqnr_(score == ComparisonScore::kSqnr), comparator_(std::move(hints)) {}

  void add(const Outcome& outcome) override {
    if (outcome.reference.empty()) fail("sqnr needs a reference model; give `reference`");
    comparator_.add(outcome.outputs, outcome.reference);
  }

  std::vector<Score> scores() const override {
    const auto figure = is_sqnr_ ? &OutputComparison::sqnr_db : &OutputComparison::agreement;
    const std::vector<OutputComparison> results = comparator_.results();
    const OutputComparison* lowest = lowest_by(results, figure);
    if (lowest == nullptr) return {};
    return {{is_sqnr_ ? "sqnr_db" : "output_agreement", *(lowest->*figure)}};
  }

 private:
  bool is_sqnr_;
  OutputComparator comparator_;
};

}  // namespace

void OutputComparator::start(const std::vector<Tensor>& reference) {
  for (size_t i = 0; i < reference.size(); ++i) {
    OutputTraits traits =
        i < hints_.outputs.size() ? hints_.outputs[i] : OutputTraits{.name = std::to_string(i)};
    if (traits.kind == Kind::kUnknown) {
      const DType dtype = reference[i].dtype();
      const bool discrete = dtype == DType::kBool || (is_integer(dtype) && size_of(dtype) >= 4);
      traits.kind = discrete ? Kind::kClasses : Kind::kValues;
    }
    outputs_.push_back({traits, ErrorMoments(traits.dynamic_axes)});
  }
}

// Returns the axis of class scores, or -1 without evidence: a softmax, labels or class names.
int64_t OutputComparator::class_axis(size_t output, const Tensor& reference) const {
  const OutputTraits& traits = outputs_[output].traits;
  const Shape& shape = reference.shape();
  if (traits.kind == Kind::kClassScores)
    return traits.class_axis < reference.rank() && shape[traits.class_axis] > 1 ? traits.class_axis
                                                                                : -1;
  const bool is_scored = std::cmp_equal(output, hints_.scoring.output);
  if (is_scored && hints_.labels == LabelKind::kClass && class_count(reference) > 0)
    return std::ranges::max_element(shape) - shape.begin();
  if (is_scored && hints_.labels == LabelKind::kMask && reference.rank() == 4) {
    const int64_t axis = shape[1] <= shape[3] ? 1 : 3;
    return shape[axis] > 1 ? axis : -1;
  }
  // Scores behind a sigmoid are separate decisions. The names may lack a background class.
  if (hints_.class_names < 2 || traits.is_activation) return -1;
  for (const int64_t axis : {reference.rank() - 1, int64_t{1}}) {
    if (axis < 0 || axis >= reference.rank()) continue;
    if (shape[axis] == hints_.class_names || (is_scored && shape[axis] == hints_.class_names + 1))
      return axis;
  }
  return -1;
}

void OutputComparator::add_output(size_t index, const Tensor& output, const Tensor& reference) {
  Output& own = outputs_[index];
  const bool mismatched = output.size() != reference.size();
  own.mismatched_samples += mismatched ? 1 : 0;
  if (own.traits.kind == Kind::kRanking && reference.rank() > 0) {
    const int64_t axis = own.traits.class_axis;
    const Tensor sets = with_axis_last(reference, axis);
    return own.classes.add_sets(
        mismatched ? Ints() : to_ints(with_axis_last(output.reshaped(reference.shape()), axis)),
        to_ints(sets), sets.shape().back());
  }
  if (is_discrete(own.traits)) return own.classes.add(to_ints(output), to_ints(reference));
  // A sample that cannot be compared counts as lost.
  own.moments.add(mismatched ? Tensor(DType::kFloat32, reference.shape()) : output, reference);
  const int64_t axis = class_axis(index, reference);
  if (axis < 0) return;
  ++own.class_score_samples;
  own.classes.add(mismatched ? Ints() : argmax_along(output.reshaped(reference.shape()), axis),
                  argmax_along(reference, axis));
}

void OutputComparator::add(const std::vector<Tensor>& outputs,
                           const std::vector<Tensor>& reference) {
  if (samples_++ == 0) start(reference);
  if (outputs.size() != reference.size() || reference.size() != outputs_.size()) {
    fail("the model has {} output(s), but the reference has {}; match them with `outputs`",
         outputs.size(), reference.size());
  }
  boxes_.add(outputs, reference, hints_);
  for (size_t i = 0; i < outputs.size(); ++i) add_output(i, outputs[i], reference[i]);
}

bool OutputComparator::holds_class_scores(const Output& output) const {
  return output.class_score_samples == samples_;
}

std::vector<OutputPart> OutputComparator::parts(size_t output) const {
  const Output& own = outputs_[output];
  if (is_discrete(own.traits)) return {};
  if (holds_class_scores(own)) return {{.energy = own.moments.total()}};
  OutputTraits traits = own.traits;
  const auto layout = boxes_.layout();
  if (layout && layout->channels > 0 && std::cmp_equal(output, layout->outputs[0]) &&
      layout->axis < std::ssize(own.moments.grid())) {
    Ints cuts = traits.concat_ends[layout->axis];
    cuts.insert(cuts.end(), {4, layout->channels, own.moments.grid()[layout->axis]});
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    traits.concat_ends = {{layout->axis, cuts}};
  }
  return split_into_parts(own.moments, traits);
}

// Whether the boxes' agreement judges this part, in place of its own figures.
bool OutputComparator::is_judged_by_boxes(size_t output, const OutputPart& part) const {
  const auto layout = boxes_.layout();
  if (!layout || std::ranges::count(layout->outputs, output) == 0) return false;
  if (boxes_.counts().decisions < (boxes_.is_suppressed() ? 1 : kMinBoxes)) return false;
  return layout->channels == 0 || part.axis != layout->axis ||
         part.indices.back() < layout->channels;
}

std::vector<OutputComparison> OutputComparator::judge(size_t index, Estimate estimate) const {
  const Output& output = outputs_[index];
  const OutputTraits& traits = output.traits;
  if ((boxes_.is_suppressed() || is_discrete(traits)) && is_judged_by_boxes(index, {})) return {};
  std::vector<OutputComparison> results;
  if (is_discrete(traits))
    results.push_back(judge_classes(output.classes, traits.kind == Kind::kRanking, estimate));
  for (const OutputPart& part : parts(index)) {
    OutputComparison result =
        holds_class_scores(output)
            ? judge_class_scores(part.energy, output.classes, samples_, estimate)
            : judge_values(part, output.moments.grid(), traits, estimate);
    if (is_judged_by_boxes(index, part))
      result = {.kind = "detections", .sqnr_db = result.sqnr_db, .margin_db = kMaxSqnrDb};
    result.slice = part.text();
    results.push_back(std::move(result));
  }
  for (OutputComparison& result : results) {
    result.name = traits.name;
    if (output.mismatched_samples > 0) fail_for_shape(result, output.mismatched_samples, samples_);
  }
  return results;
}

std::optional<OutputComparison> OutputComparator::judge_detections(Estimate estimate) const {
  if (!boxes_.layout() || boxes_.counts().decisions == 0) return std::nullopt;
  return judge_boxes(boxes_.counts(), estimate);
}

std::vector<OutputComparison> OutputComparator::results(Estimate estimate) const {
  std::vector<OutputComparison> all;
  if (const auto boxes = judge_detections(estimate)) all.push_back(*boxes);
  for (size_t i = 0; i < outputs_.size(); ++i)
    std::ranges::move(judge(i, estimate), std::back_inserter(all));
  return all;
}

std::unique_ptr<Metric> make_comparison_metric(ComparisonScore score, ComparisonHints hints) {
  return std::make_unique<ComparisonMetric>(score, std::move(hints));
}

const OutputComparison* lowest_by(const std::vector<OutputComparison>& outputs,
                                  std::optional<double> OutputComparison::*figure) {
  const OutputComparison* lowest = nullptr;
  for (const OutputComparison& output : outputs) {
    if (output.*figure && (lowest == nullptr || output.*figure < lowest->*figure)) lowest = &output;
  }
  return lowest;
}

}  // namespace octavo

// The comparison of a model with its reference, which quantize, tune, eval, check and the report
// share. It judges every output as what it is: values by their SQNR, part by part; class scores by
// SQNR and agreement; class numbers by agreement; and a detector's outputs by their boxes.
// docs/reference/verdict.md has the limits.
#pragma once

#include <memory>
#include <vector>

#include "eval/comparison/box_agreement.h"
#include "eval/comparison/limits.h"

namespace octavo {

class OutputComparator {
 public:
  explicit OutputComparator(ComparisonHints hints = {}) : hints_(std::move(hints)) {}

  // One sample. The results do not depend on the order of the samples.
  void add(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference);

  // In the order of the outputs, after the boxes if there are any.
  std::vector<OutputComparison> results(Estimate estimate = Estimate::kLenient) const;

  // Those of one output: one for each of its parts, or none if the boxes stand for it.
  std::vector<OutputComparison> judge(size_t index, Estimate estimate) const;

  // Nothing unless the reference is a detector, and one of the two has found a box.
  std::optional<OutputComparison> judge_detections(Estimate estimate) const;

  // Of an output that holds values or class scores. Empty for class numbers.
  std::vector<OutputPart> parts(size_t output) const;

 private:
  struct Output {
    OutputTraits traits;
    ErrorMoments moments;
    ClassAgreement classes;
    int64_t class_score_samples = 0;
    int64_t mismatched_samples = 0;  // On which the two have different numbers of elements.
  };

  void start(const std::vector<Tensor>& reference);
  int64_t class_axis(size_t output, const Tensor& reference) const;
  void add_output(size_t index, const Tensor& output, const Tensor& reference);
  bool holds_class_scores(const Output& output) const;
  bool boxes_stand_for(size_t output, const OutputPart& part) const;

  ComparisonHints hints_;
  int64_t samples_ = 0;
  std::vector<Output> outputs_;
  BoxAgreement boxes_;
};

// The lowest SQNR as the score "sqnr_db", or the lowest agreement as "output_agreement".
enum class ComparisonScore : uint8_t { kSqnr, kAgreement };
std::unique_ptr<Metric> make_comparison_metric(ComparisonScore score, ComparisonHints hints = {});

// The lowest of one figure, such as &OutputComparison::sqnr_db. Null if none has it.
const OutputComparison* lowest_by(const std::vector<OutputComparison>& outputs,
                                  std::optional<double> OutputComparison::*figure);

}  // namespace octavo

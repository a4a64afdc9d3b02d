// Compares a model's outputs with its reference's, for quantize, tune, eval, check and the report.
// Each kind of output has its own measure, which limits.h turns into a pass or a failure:
//
//   values           the SQNR (error_moments.h) of each part (output_parts.h)
//   class scores     the SQNR, and the agreement on the top class
//   class numbers    the agreement
//   boxes            the share of boxes that match (box_agreement.h)
#pragma once

#include <memory>
#include <vector>

#include "eval/comparison/box_agreement.h"
#include "eval/comparison/limits.h"

namespace octavo {

class OutputComparator {
 public:
  explicit OutputComparator(ComparisonHints hints = {}) : hints_(std::move(hints)) {}

  // Adds one sample. The results do not depend on the order of the samples.
  void add(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference);

  // Returns the comparison of the boxes, if there are any, and then those of the outputs in order.
  std::vector<OutputComparison> results(Estimate estimate = Estimate::kLenient) const;

  // Returns a comparison for each part of output `index`, or none if only its boxes are judged.
  std::vector<OutputComparison> judge(size_t index, Estimate estimate) const;

  // Returns nothing unless the reference is a detector, and either model found a confident box.
  std::optional<OutputComparison> judge_detections(Estimate estimate) const;

  // Returns the parts of an output that holds values or class scores; none for class numbers.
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
  bool is_judged_by_boxes(size_t output, const OutputPart& part) const;

  ComparisonHints hints_;
  int64_t samples_ = 0;
  std::vector<Output> outputs_;
  BoxAgreement boxes_;
};

// A Metric that scores the worst output: by SQNR as "sqnr_db", or agreement as "output_agreement".
enum class ComparisonScore : uint8_t { kSqnr, kAgreement };
std::unique_ptr<Metric> make_comparison_metric(ComparisonScore score, ComparisonHints hints = {});

// Returns the entry with the lowest `figure`, such as &OutputComparison::sqnr_db, or null if none.
const OutputComparison* lowest_by(const std::vector<OutputComparison>& outputs,
                                  std::optional<double> OutputComparison::*figure);

}  // namespace octavo

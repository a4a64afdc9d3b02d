// The built-in metrics, which make_metric() finds by name, and the range checks that they share.
#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "octavo/metric.h"

namespace octavo {

// Top-k accuracy, and the share of samples whose top class is the reference model's.
std::unique_ptr<Metric> make_top_k(int64_t k, const MetricOptions& options);
std::unique_ptr<Metric> make_agreement(const MetricOptions& options);

// COCO mean average precision: see average_precision.h.
std::unique_ptr<Metric> make_mean_average_precision(const MetricOptions& options);

// Mean intersection over union (mIoU) of masks: the mean over classes of TP / (TP + FP + FN).
// Scores at the mask's resolution, on the pixels that the model saw, with nearest-neighbour
// upsampling. The output holds a score per class (channels first or last), or class numbers, or one
// foreground score. In the last case, every mask value but 0 is foreground.
std::unique_ptr<Metric> make_mean_iou(const MetricOptions& options);

// Mean absolute error and root mean square error, against target values.
std::unique_ptr<Metric> make_mae(const MetricOptions& options);
std::unique_ptr<Metric> make_rmse(const MetricOptions& options);

// Cosine similarity to a reference model's outputs. It leaves out an output whose size differs, and
// integer outputs if there are float ones. A sample with no output left has a cosine of 0.
std::unique_ptr<Metric> make_cosine(const MetricOptions& options);

inline const Tensor& chosen_output(const std::vector<Tensor>& outputs, int index) {
  if (index < 0 || index >= std::ssize(outputs)) {
    fail("output {} is to be scored, but the model has {} output(s)", index, outputs.size());
  }
  return outputs[index];
}

inline void check_label(int64_t label, int64_t classes) {
  if (label >= 0 && label < classes) return;
  fail("the label {} is out of range: the model has classes 0 to {}; check `label_offset`", label,
       classes - 1);
}

}  // namespace octavo

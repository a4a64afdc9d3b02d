#include "octavo/metric.h"

#include "base/error.h"
#include "base/text.h"
#include "eval/comparison/comparator.h"
#include "eval/metrics/built_in.h"
#include "eval/metrics/classification.h"

namespace octavo {
namespace {

struct BuiltIn {
  const char* name;
  std::unique_ptr<Metric> (*make)(const MetricOptions& options);
};

constexpr BuiltIn kBuiltIns[] = {
    {"map", make_mean_average_precision},
    {"miou", make_mean_iou},
    {"mae", make_mae},
    {"rmse", make_rmse},
    {"agreement", make_agreement},
    {"cosine", make_cosine},
    {"sqnr", [](const MetricOptions&) { return make_comparison_metric(ComparisonScore::kSqnr); }},
};

}  // namespace

std::unique_ptr<Metric> make_metric(const std::string& name, const MetricOptions& options) {
  const std::string wanted = lower_case(name);
  if (const int64_t k = top_k_of(wanted); k > 0) return make_top_k(k, options);
  std::vector<std::string> names = {"top1", "top5"};
  for (const BuiltIn& metric : kBuiltIns) {
    if (wanted == metric.name) return metric.make(options);
    names.emplace_back(metric.name);
  }
  fail("the metric '{}' is not one of {}{}", name, join(names, ", "), suggestion(wanted, names));
}

std::vector<std::string> default_metrics(LabelKind labels) {
  switch (labels) {
    case LabelKind::kClass:
      return {"top1", "top5"};
    case LabelKind::kBoxes:
      return {"map"};
    case LabelKind::kMask:
      return {"miou"};
    case LabelKind::kValues:
      return {"mae", "rmse"};
    case LabelKind::kNone:
      break;
  }
  return {};
}

}  // namespace octavo

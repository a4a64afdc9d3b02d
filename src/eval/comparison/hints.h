// What is known about a model's outputs before any sample has run.
#pragma once

#include <cstdint>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/metric.h"
#include "passes/analysis/output_traits.h"

namespace octavo {

struct ComparisonHints {
  std::vector<OutputTraits> outputs;  // Empty if there is no graph to ask.
  bool takes_images = false;
  int64_t class_names = 0;     // How many the model has.
  std::string stated_decoder;  // From its metadata.

  // The labels tell what the scored output is. A decoder says that the model is a detector.
  LabelKind labels = LabelKind::kNone;
  MetricOptions scoring;
};

}  // namespace octavo

// What is known about a model's outputs before any sample has run. OutputComparator uses it to tell
// whether an output holds class scores, boxes or plain values.
#pragma once

#include <cstdint>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/metric.h"
#include "passes/analysis/output_traits.h"

namespace octavo {

struct ComparisonHints {
  std::vector<OutputTraits> outputs;  // What the graph shows of each. Empty without a graph.
  bool takes_images = false;
  int64_t class_names = 0;     // The number of class names in the model's metadata.
  std::string stated_decoder;  // The box decoder that its metadata names.

  // The kind of the dataset's labels, which tells what the output `scoring.output` holds. If
  // `scoring` names a decoder, the model is taken for a detector.
  LabelKind labels = LabelKind::kNone;
  MetricOptions scoring;
};

}  // namespace octavo

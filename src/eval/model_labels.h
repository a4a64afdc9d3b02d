// A dataset's labels, in the terms of the model that is scored on it.
#pragma once

#include <map>
#include <string>

#include "data/labels/relabel.h"
#include "octavo/inference.h"
#include "octavo/metric.h"

namespace octavo {

// Named classes get the model's numbers, and black and white masks become 0 and 1. The dataset must
// outlive the result. Throws if the classes cannot be matched (data/labels/class_names.h).
SharedSamples labelled_for(const CompiledModel& model, const Dataset& dataset,
                           const MetricOptions& scoring);

// Sets the outcome's decoder and number of classes from the model's metadata.
void describe_head(const std::map<std::string, std::string>& metadata, Outcome& outcome);

}  // namespace octavo

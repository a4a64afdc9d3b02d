// Translates a dataset's labels into the class numbers of the model that is scored on it.
#pragma once

#include <map>
#include <string>

#include "data/labels/relabel.h"
#include "octavo/inference.h"
#include "octavo/metric.h"

namespace octavo {

// Returns a view in which named classes have the model's numbers, and black and white masks hold 0
// and 1. The dataset must outlive the view. Throws if the classes cannot be matched. If the dataset
// names its classes, this runs the model on the first sample to count the model's own.
SharedSamples labelled_for(const CompiledModel& model, const Dataset& dataset,
                           const MetricOptions& scoring);

// Sets outcome.decoder and outcome.named_classes, each only if the model's metadata gives it.
void describe_head(const std::map<std::string, std::string>& metadata, Outcome& outcome);

}  // namespace octavo

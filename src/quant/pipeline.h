// The first half of the quantization pipeline, which tune() shares with quantize(). pipeline.cpp
// lists all the stages in order.
#pragma once

#include "quant/verdict/comparison.h"

namespace octavo {

// Checks the options, splits the samples unless `split` is given, and calibrates unless the options
// have a recipe. The dataset must outlive the result, and may be null only with a recipe or for
// fp16. `work` is what the memory limit must cover. `policy` says whether outliers calibrate.
// If `shared` is given, it joins the pass over the samples.
CalibratedModel calibrate_model(const Model& model, const Dataset* dataset,
                                const QuantizeOptions& options, Work work, Outliers policy,
                                std::optional<SampleSplit> split = {},
                                SharedPass* shared = nullptr);

}  // namespace octavo

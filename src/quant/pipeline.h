// Part 1 of the quantization pipeline, up to range selection, which tune() shares with quantize().
// pipeline.cpp lists all the stages in order.
#pragma once

#include "quant/verdict/comparison.h"

namespace octavo {

// Checks the options, splits the samples unless `split` is given, and calibrates unless the options
// have a recipe. The dataset must outlive the result, and may be null only with a recipe or for
// fp16. `work` says which stages must fit in the memory limit, and `policy` whether outliers are
// held out. If `shared` is given, calibration records in it what equalization needs.
CalibratedModel calibrate_model(const Model& model, const Dataset* dataset,
                                const QuantizeOptions& options, Work work, Outliers policy,
                                std::optional<SampleSplit> split = {},
                                SharedPass* shared = nullptr);

}  // namespace octavo

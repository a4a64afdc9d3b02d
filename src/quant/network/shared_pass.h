// Equalization looks at float values that calibration computes too, on some of the same samples. A
// shared pass picks the samples for equalization and reconstruction first, and records those values
// while calibration runs them, which saves running them again. The quantized model is the same with
// or without it.
#pragma once

#include <optional>

#include "quant/calibration/probe.h"
#include "quant/equalization/equalize.h"
#include "quant/reconstruction/reconstruction_set.h"

namespace octavo {

struct SharedPass {
  std::optional<ReconstructionSet> set;  // It is absent if no pass was shared.
  ChannelObservations observations;

  // Clears this object, and returns the Onlooker that fills it during the next pass over `samples`.
  // That is empty if the graph has bodies or non-float inputs, because earlier stages may then
  // change it before equalization. This object must outlive the result.
  Onlooker join(const Graph& graph, const quant::Choices& choices, const Samples& samples,
                QuantizerOptions options);
};

}  // namespace octavo

// Equalization looks at float values that calibration computes too, on some of the same samples. A
// shared pass takes the reconstruction set before calibration, and observes the set's samples as
// they go by, which saves running them again. The quantized model is the same with or without it.
#pragma once

#include <optional>

#include "quant/calibration/probe.h"
#include "quant/equalization/equalize.h"
#include "quant/reconstruction/reconstruction_set.h"

namespace octavo {

struct SharedPass {
  std::optional<ReconstructionSet> set;  // It is absent if no pass was shared.
  ChannelObservations observations;

  // Forgets any earlier pass, and returns what the next one over `samples` must feed. The result
  // refers to this object.
  Onlooker join(const Graph& graph, const quant::Choices& choices, const Samples& samples,
                QuantizerOptions options);
};

}  // namespace octavo

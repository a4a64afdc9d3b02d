// Splits an output that joins unlike quantities, such as boxes in pixels beside scores below 1, or
// a price beside a rate. Judged as a whole, the large quantity would hide any error in the small.
#pragma once

#include <string>
#include <vector>

#include "eval/comparison/error_moments.h"
#include "passes/analysis/output_traits.h"

namespace octavo {

// An output with at most this many values for each sample is a short list of separate predictions.
inline constexpr int64_t kMaxShortOutput = 32;

// Some indices of one axis. The default is the whole output.
struct OutputPart {
  int64_t axis = -1;
  Ints indices;   // Ascending.
  Energy energy;  // The sums from which this part's SQNR is computed.

  // Returns text such as "[:,4:84]" or "[:,[0,2]]"; empty for the whole output.
  std::string text() const;
  Floats values_of(const Tensor& tensor) const;  // The elements that lie in this part.
};

// The output is cut along one axis: where the graph concatenates it, and then between channels
// whose standard deviations are far apart. An output with nothing to cut gives one part.
std::vector<OutputPart> split_into_parts(const ErrorMoments& moments, const OutputTraits& traits);

}  // namespace octavo

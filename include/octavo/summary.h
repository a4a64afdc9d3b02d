// The figures of a result that are shown to people. The command line, the HTML report and the
// Python package only format them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "octavo/export.h"
#include "octavo/quantize.h"

namespace OCTAVO_PUBLIC octavo {

// One row of the table that sets a model beside its reference.
struct SummaryRow {
  std::string title;                // "top-1"
  std::string unit;                 // "%", "dB", "ms", "B" for bytes, or empty.
  std::optional<double> reference;  // No value where the row is a distance between the two.
  double value = 0;
  std::string detail;  // For the SQNR: the output on which it is lowest.
};

// Returns a row for each metric, and then those for agreement, SQNR, cosine and clipped inputs.
std::vector<SummaryRow> summarize(const Evaluation& evaluation);

struct QuantizeSummary {
  // "INT8", "INT16" or "FP16": whichever has the largest share of the multiplications. A tie goes
  // to the earlier one.
  std::string precision;
  double speedup = 0;            // Float latency / quantized latency; NaN if timing was too noisy.
  std::vector<SummaryRow> rows;  // The evaluation's, then the size and, unless NaN, the latency.
  std::string remedy;            // Advice if accuracy collapsed and `suspects` is empty.
};

QuantizeSummary summarize(const QuantizeResult& result);

}  // namespace octavo

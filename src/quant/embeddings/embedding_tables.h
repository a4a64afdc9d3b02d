// Compresses embedding tables, which are often most of a text model's size but little of its time.
#pragma once

#include "quant/network/quantized_graph.h"

namespace octavo {

// Returns the names of the Gather nodes that read a table: a float32 matrix with at least 65536
// elements and 8 columns, whose rows are gathered and which no other operator reads.
Strings table_readers(const Graph& graph);

// Stores each table as INT8, with a scale per row, unless that takes an output's signal-to-noise
// ratio under 40 dB on the first 16 samples. INT8 also needs samples and a target that allows it. A
// table is stored as fp16 if a reader's precision is int16 or fp16. It stays float32 if a reader's
// is fp32, or if a value would overflow fp16. Values keep their names. Returns a note on each
// table.
Strings quantize_embedding_tables(Graph& graph, const quant::Choices& choices,
                                  const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo

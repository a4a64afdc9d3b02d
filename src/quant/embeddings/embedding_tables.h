// Compresses embedding tables, which are most of a text model's size and none of its arithmetic.
#pragma once

#include "quant/network/quantized_graph.h"

namespace octavo {

// Returns the names of the Gather nodes that read a table: a float32 matrix with at least 65536
// elements and 8 columns, whose rows are gathered and which no other operator reads.
Strings table_readers(const Graph& graph);

// Stores each such table as INT8, with a scale for each row, unless that takes an output below 40
// dB of SQNR on a few samples. If 16 bits are chosen for a reader, the table is stored as fp16. It
// stays float32 if that is chosen or fp16 would overflow, and INT8 needs samples and a target that
// allows it. Values keep their names. Returns a sentence for the report on each table.
Strings quantize_embedding_tables(Graph& graph, const quant::Choices& choices,
                                  const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo

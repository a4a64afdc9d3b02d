// Compresses embedding tables, which are most of a text model's size and none of its arithmetic.
#pragma once

#include "quant/network/quantized_graph.h"

namespace octavo {

// Returns the names of the Gather nodes that read a large table which no other operator reads.
Strings table_readers(const Graph& graph);

// Stores each such table as INT8, with a scale for each row, unless that takes an output below 40
// dB of SQNR on a few samples. If 16 bits are chosen for a reader, the table is stored as fp16.
// Values keep their names. Returns a sentence for the report on each table.
Strings quantize_embedding_tables(Graph& graph, const quant::Choices& choices,
                                  const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo

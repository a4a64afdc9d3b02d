// Compresses embedding tables, which are often most of a text model's size but little of its time.
#pragma once

#include "quant/network/quantized_graph.h"

namespace octavo {

// Returns the names of the Gather nodes that read a table: a float32 matrix with at least 65536
// elements and 8 columns, whose rows are gathered and which no other operator reads.
Strings table_readers(const Graph& graph);

// Stores each table as INT8, with a scale per row, unless that leaves an output's power less than
// 40 dB above its error's, on up to 16 samples. If 16 bits are chosen for a reader, the table is
// stored as fp16. It stays float32 if that is chosen or fp16 would overflow, and INT8 needs samples
// and a target that allows it. Values keep their names. Returns a note on each table.
Strings quantize_embedding_tables(Graph& graph, const quant::Choices& choices,
                                  const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo

// Embedding tables, which are most of a text model's size and none of its arithmetic.
#pragma once

#include "quant/quantize_graph.h"
#include "quant/recipe/choices.h"

namespace octavo {

// The names of the Gather nodes that read a large table, which nothing else reads.
Strings table_readers(const Graph& graph);

// Stores each such table as INT8, with a scale for each row, unless that changes the outputs
// measurably on a few samples. If 16 bits are chosen for a reader, it stores halves. Values keep
// their names. Returns a sentence for each table.
Strings store_tables(Graph& graph, const quant::Choices& choices, const Samples& samples,
                     const QuantizerOptions& options);

}  // namespace octavo

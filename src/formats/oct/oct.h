// Reads and writes .oct, Octavo's own model file. docs/reference/oct.md describes the format.
#pragma once

#include <string>

#include "ir/graph.h"

namespace octavo {

// The same graph always gives the same bytes. The file is written atomically.
void write_oct(const Graph& graph, const std::string& path);

// Checks the checksums, the structure and every node. Constants point into the memory-mapped file.
Graph read_oct(const std::string& path);

}  // namespace octavo

// Formats the parts of results that several commands print in the same way.
#pragma once

#include <string>

#include "cli/terminal/table.h"
#include "octavo/check.h"
#include "octavo/evaluate.h"
#include "octavo/inference.h"
#include "octavo/summary.h"
#include "render/json.h"

namespace octavo::cli {

// "[1,3,224,224]"
std::string format_shape(const Shape& shape);

// "2 threads, avx2"
std::string describe_engine(const CompileOptions& engine);

// Returns the table of `rows`, then a table of the evaluation's worst outputs if it has several.
// A last line names the box decoder, if there is one. `reference` and `model` are the titles of the
// two columns, shown if two models were compared.
std::string summary_table(const std::vector<SummaryRow>& rows, const Evaluation& evaluation,
                          const std::string& reference, const std::string& model);

void add_to_json(Json& json, const Evaluation& evaluation);  // Adds "samples", "metrics" and so on.
Json class_json(const ClassScore& best);  // Has "class", "score" and, if it is known, "name".

}  // namespace octavo::cli

// What several commands print in the same way.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/terminal/json.h"
#include "cli/terminal/table.h"
#include "octavo/evaluate.h"
#include "octavo/inference.h"

namespace octavo::cli {

// "[1,3,224,224]"
std::string format_shape(const Shape& shape);

// "2 threads, avx2"
std::string describe_engine(const CompileOptions& engine);

// A table of the scores, with the reference's beside the model's under these titles.
Table score_table(const Evaluation& evaluation, const std::string& reference,
                  const std::string& model);

// A table of the outputs and their parts, after an empty line. Nothing if there is only one.
std::string describe_outputs(const Evaluation& evaluation);

void add_to_json(Json& json, const Evaluation& evaluation);

// Holds off interrupts while it writes.
void save_model(const Model& model, const std::string& path);

}  // namespace octavo::cli

// Formats the parts of results that several commands print in the same way.
#pragma once

#include <string>

#include "cli/terminal/table.h"
#include "octavo/check.h"
#include "octavo/evaluate.h"
#include "octavo/inference.h"
#include "render/json.h"

namespace octavo::cli {

// "[1,3,224,224]"
std::string format_shape(const Shape& shape);

// "2 threads, avx2"
std::string describe_engine(const CompileOptions& engine);

// Sets the reference's scores beside the model's. `reference` and `model` are the columns' titles.
Table score_table(const Evaluation& evaluation, const std::string& reference,
                  const std::string& model);

// Returns a table of how each output compares, if there are several, and names any box decoder.
std::string describe_outputs(const Evaluation& evaluation);

void add_to_json(Json& json, const Evaluation& evaluation);
Json class_json(const ClassScore& best);

// Saves the model under an InterruptGuard.
void save_model(const Model& model, const std::string& path);

}  // namespace octavo::cli

// Shows a QuantizeResult as text and as JSON, for the commands `quantize` and `tune`.
#pragma once

#include "cli/options/arguments.h"
#include "octavo/quantize.h"
#include "render/json.h"

namespace octavo::cli {

// Prints the float and the quantized model side by side, and the layers that are not INT8.
void print_result(const QuantizeResult& result);

void add_to_json(Json& json, const QuantizeResult& result);

// Returns the exit status. If accuracy collapsed, it first reports that, with a remedy.
ExitStatus verdict(const QuantizeResult& result);

}  // namespace octavo::cli

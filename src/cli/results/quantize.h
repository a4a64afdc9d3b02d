// Shows a QuantizeResult as text and as JSON, for the commands `quantize` and `tune`.
#pragma once

#include "octavo/quantize.h"
#include "render/json.h"

namespace octavo::cli {

// Prints the float and the quantized model side by side, and the layers that are not INT8.
void print_result(const QuantizeResult& result);

void add_to_json(Json& json, const QuantizeResult& result);

}  // namespace octavo::cli

// Telling what quantizing gave.
#pragma once

#include "cli/options/arguments.h"
#include "cli/terminal/json.h"
#include "octavo/quantize.h"

namespace octavo::cli {

// The two models side by side, their speeds, and what is not INT8.
void print_result(const QuantizeResult& result);

void add_to_json(Json& json, const QuantizeResult& result);

// Reports a collapse, with the likely layers and the remedy.
ExitStatus verdict(const QuantizeResult& result);

}  // namespace octavo::cli

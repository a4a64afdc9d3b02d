// Formats the result of `octavo check`, as tables for people or as JSON for scripts.
#pragma once

#include <string>

#include "octavo/check.h"

namespace octavo::cli {

std::string to_text(const CheckResult& result);
void print_as_json(const CheckResult& result);

}  // namespace octavo::cli

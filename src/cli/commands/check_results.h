// What `octavo check` prints.
#pragma once

#include <string>

#include "cli/terminal/json.h"
#include "octavo/check.h"

namespace octavo::cli {

std::string to_text(const CheckResult& result);
Json check_json(const CheckResult& result);

}  // namespace octavo::cli

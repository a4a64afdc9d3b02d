// Telling how a search goes, and what it found.
#pragma once

#include <functional>

#include "cli/terminal/json.h"
#include "octavo/tune.h"

namespace octavo::cli {

// Writes a line to standard error for each new best, and otherwise now and then.
std::function<void(const TuneStatus&)> status_reporter();

void print_result(const TuneResult& result);
void add_to_json(Json& json, const TuneResult& result);

// "top1 drops by 0.40 points (95% interval -0.81 to 1.61), and the limit is 1."
std::string describe(const TuneVerdict& verdict);

// That the held-out samples were too few to be sure, and how many would do.
std::string describe_doubt(const TuneVerdict& verdict, int64_t samples);

}  // namespace octavo::cli

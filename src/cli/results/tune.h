// Prints the progress and the result of `octavo tune`.
#pragma once

#include <functional>

#include "octavo/tune.h"

namespace octavo::cli {

// Returns a callback that prints the best candidate so far, whenever it changes and otherwise at
// most every five seconds.
std::function<void(const TuneStatus&)> status_reporter();

void print_result(const TuneResult& result);
// `output` is the path of the written model, and `strategy` the name of the search that was used.
void print_as_json(const TuneResult& result, const std::string& output,
                   const std::string& strategy);

// Says that `samples` held-out samples are too few for a sure verdict, and how many would do.
std::string describe_doubt(const TuneVerdict& verdict, int64_t samples);

}  // namespace octavo::cli

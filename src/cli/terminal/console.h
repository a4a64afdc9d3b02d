// All of the program's printing, except the messages of its signal handlers (signals.h). Results go
// to standard output; progress, warnings and errors go to standard error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cli/terminal/signals.h"
#include "octavo/progress.h"
#include "render/json.h"

namespace octavo::cli {

// Prints the text as it is. Throws if it cannot be written, unless the pipe's reader has left.
void print(std::string_view text);
void print_json(const Json& value);

// Prints the text with control characters escaped, wrapped to 80 columns.
void print_paragraph(std::string_view text);

enum class Tone : uint8_t { kGood, kBad };

// Adds colour codes, if standard output is a terminal that takes them and NO_COLOR is not set.
std::string styled(std::string_view text, Tone tone);

// Prints "octavo: KIND: message" on standard error. Only a terminal gets long lines wrapped.
void report(std::string_view kind, std::string_view message);

// Shows progress, notes and warnings on standard error, and skips repeated warnings. It cancels the
// work once a signal has arrived while an InterruptGuard was alive.
const Observer& console_observer();

// Opens /dev/null in place of each standard stream that is closed. Otherwise an output file would
// get that descriptor, and the program's messages would land in it.
void occupy_standard_streams();

}  // namespace octavo::cli

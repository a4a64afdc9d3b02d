// The program's dealings with its terminal: results, progress, warnings and interrupts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "octavo/progress.h"

namespace octavo::cli {

// To standard output, as it is. Throws if it cannot be written, unless its reader has left.
void print(std::string_view text);

// To standard output, made printable and wrapped.
void print_paragraph(std::string_view text);

enum class Tone : uint8_t { kGood, kBad };

// Printable text in colour, if standard output is a terminal that takes it and NO_COLOR is not set.
std::string styled(std::string_view text, Tone tone);

// "octavo: KIND: message" on standard error. In a pipe it is not wrapped, so that grep finds it.
void report(std::string_view kind, std::string_view message);

// Shows progress on standard error, and each distinct warning once.
const Observer& console_observer();

// From here on, SIGINT, SIGTERM and SIGHUP end the process at once, with status 130, 143 and 129.
void exit_on_interrupt();

// If the program was started without one, an output file would get its number, and its messages.
void occupy_standard_streams();

// While one lives, those signals only make the observer cancel. Hold one while saving a file, which
// may put all of a command's files in place.
class InterruptGuard {
 public:
  // Throws if a signal came under an earlier guard, unless the work is `finishing`.
  explicit InterruptGuard(bool finishing = false);
  ~InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
};

// The exit status for the signal that came under a guard.
int interrupted_status();

}  // namespace octavo::cli

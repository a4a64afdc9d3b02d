// The program's signal handlers: for interrupts by the user, and for fatal faults.
#pragma once

namespace octavo::cli {

// From here on, SIGINT, SIGTERM and SIGHUP end the process at once, with status 130, 143 and 129.
// SIGHUP stays ignored under nohup. SIGPIPE and SIGXFSZ are ignored, so that the write fails.
void exit_on_interrupt();

// While a guard lives, those signals do not end the process: they make console_observer() cancel
// the work. Hold one while saving a file: saving a command's last file moves all its files into
// place (octavo/output_files.h), and that must not be cut short.
class InterruptGuard {
 public:
  // Throws if a signal came earlier and no other guard lives. With `finishing` it never throws, so
  // that a command that has done its work still keeps its files.
  explicit InterruptGuard(bool finishing = false);
  ~InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
};

// Returns the number of the signal that came under a guard, or 0.
int interrupt_signal();

inline constexpr const char* kOutOfMemory =
    "out of memory; try a smaller --shape or --batch, or fewer --threads";

// From here on, two faults that no catch block sees end the process with a message and status 2:
// SIGBUS from a mapped file that is cut short, and a lack of memory where nothing may throw. Any
// other call of std::terminate() gives status 3. With `json`, it also prints a JSON object.
void install_fatal_signal_handler(bool json);

}  // namespace octavo::cli

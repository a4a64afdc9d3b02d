// The handlers here allocate nothing, because they run in a signal or when memory has run out.
#include "cli/terminal/signals.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <new>
#include <string_view>

#include "cli/options/arguments.h"

namespace octavo::cli {
namespace {

std::atomic<int> guards = 0;
std::atomic<int> interrupted = 0;  // The number of the signal, or 0.

extern "C" void on_interrupt(int number) {
  interrupted = number;
  if (guards > 0) return;
  constexpr std::string_view kMessage = "\noctavo: interrupted\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(128 + number);
}

using Line = std::array<char, 4352>;  // A line of /proc/self/maps, with the longest path.

std::atomic<bool> wants_json = false;

void put(int descriptor, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (write(descriptor, part.data(), part.size()) < 0) return;
  }
}

[[noreturn]] void exit_with_error(ExitStatus status, std::string_view prefix,
                                  std::string_view message) {
  static std::atomic<bool> exiting = false;
  while (exiting.exchange(true)) pause();  // Several threads may meet the same fault.
  put(STDERR_FILENO, {"\noctavo: error: ", prefix, message, "\n"});
  if (wants_json) put(STDOUT_FILENO, {R"({"error": ")", prefix, message, "\"}\n"});
  _exit(static_cast<int>(status));
}

// Returns the path in a line of /proc/self/maps, "begin-end ... /path", if it covers `address`.
std::string_view path_at(std::string_view line, uintptr_t address) {
  const char* const line_end = line.data() + line.size();
  uintptr_t begin = 0;
  uintptr_t end = 0;
  const char* const dash = std::from_chars(line.data(), line_end, begin, 16).ptr;
  if (dash != line_end) std::from_chars(dash + 1, line_end, end, 16);
  if (address < begin || address >= end) return {};
  return line.substr(std::min(line.find('/'), line.size()));
}

// Returns the path of the file. A byte that a terminal or JSON would need escaped becomes "?".
std::string_view file_mapped_at(uintptr_t address, Line& line) {
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  std::string_view path;
  size_t length = 0;
  for (char c = 0; path.empty() && read(maps, &c, 1) == 1;) {
    if (c == '\n') {
      path = path_at({line.data(), length}, address);
      length = 0;
    } else if (length < line.size()) {
      line[length++] = c < ' ' || c > '~' || c == '"' || c == '\\' ? '?' : c;
    }
  }
  close(maps);
  return path;
}

extern "C" void on_bus_error(int number, siginfo_t* info, void* /*context*/) {
  if (info->si_code != BUS_ADRERR) {
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    return;
  }
  Line line;
  const std::string_view path = file_mapped_at(reinterpret_cast<uintptr_t>(info->si_addr), line);
  exit_with_error(
      ExitStatus::kBadInput, path.empty() ? "an input" : path,
      ": the file was cut short or became unreadable while in use; run again once it is whole");
}

[[noreturn]] void on_terminate() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    exit_with_error(ExitStatus::kBadInput, "", kOutOfMemory);
  } catch (const std::exception& error) {
    put(STDERR_FILENO, {"\noctavo: ", error.what()});
  }
  exit_with_error(ExitStatus::kInternalError, "", "this is a fault in Octavo; please report it");
}

}  // namespace

void exit_on_interrupt() {
  (void)signal(SIGINT, on_interrupt);
  (void)signal(SIGTERM, on_interrupt);
  if (signal(SIGHUP, on_interrupt) == SIG_IGN) (void)signal(SIGHUP, SIG_IGN);  // nohup
  // A file that outgrows its limit should fail like a full disk, and be cleaned up.
  (void)signal(SIGXFSZ, SIG_IGN);
  // A reader that has seen enough, such as head, should not cost the user the output file.
  (void)signal(SIGPIPE, SIG_IGN);
}

int interrupt_signal() { return interrupted; }

InterruptGuard::InterruptGuard(bool finishing) {
  if (interrupted != 0 && guards == 0 && !finishing)
    throw Error(ErrorKind::kInterrupted, "interrupted");
  ++guards;
}

InterruptGuard::~InterruptGuard() { --guards; }

void install_fatal_signal_handler(bool json) {
  wants_json = json;
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
  std::set_terminate(on_terminate);
}

}  // namespace octavo::cli

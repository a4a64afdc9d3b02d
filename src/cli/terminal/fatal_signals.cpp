// All that runs here does so in a signal handler or without memory, and allocates nothing.
#include "cli/terminal/fatal_signals.h"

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

using Line = std::array<char, 4352>;  // The longest path, and the columns before it.

std::atomic<bool> wants_json = false;

void put(int descriptor, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (write(descriptor, part.data(), part.size()) < 0) return;
  }
}

[[noreturn]] void leave(ExitStatus status, std::string_view subject, std::string_view message) {
  static std::atomic<bool> leaving = false;
  while (leaving.exchange(true)) pause();  // Several threads meet the same fault.
  put(STDERR_FILENO, {"\noctavo: error: ", subject, message, "\n"});
  if (wants_json) put(STDOUT_FILENO, {R"({"error": ")", subject, message, "\"}\n"});
  _exit(static_cast<int>(status));
}

// The path in a line of /proc/self/maps, "begin-end ... /path", if that covers `address`.
std::string_view path_at(std::string_view line, uintptr_t address) {
  const char* const stop = line.data() + line.size();
  uintptr_t begin = 0;
  uintptr_t end = 0;
  const char* const dash = std::from_chars(line.data(), stop, begin, 16).ptr;
  if (dash != stop) std::from_chars(dash + 1, stop, end, 16);
  if (address < begin || address >= end) return {};
  return line.substr(std::min(line.find('/'), line.size()));
}

// Whatever would need an escape, on a terminal or in JSON, becomes a question mark.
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
  leave(ExitStatus::kBadInput, path.empty() ? "an input" : path,
        ": the file was cut short or became unreadable while in use; run again once it is whole");
}

[[noreturn]] void on_terminate() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    leave(ExitStatus::kBadInput, "", kOutOfMemory);
  } catch (const std::exception& error) {
    put(STDERR_FILENO, {"\noctavo: ", error.what()});
  }
  leave(ExitStatus::kInternalError, "", "this is a fault in Octavo; please report it");
}

}  // namespace

void explain_sudden_ends(bool json) {
  wants_json = json;
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
  std::set_terminate(on_terminate);
}

}  // namespace octavo::cli

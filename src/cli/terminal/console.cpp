#include "cli/terminal/console.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include "cli/terminal/text.h"

namespace octavo::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Writes to standard error. A terminal gets one line of progress that is redrawn; a pipe gets a
// line when a stage starts and ends, and now and then in between.
class Status {
 public:
  void progress(std::string_view stage, int64_t done, int64_t total) {
    const std::lock_guard lock(mutex_);
    const auto now = Clock::now();
    const bool started = stage != stage_;
    const bool finished = total > 0 && done >= total;
    if (!started && (finished ? finished_ : now - shown_ < (terminal_ ? 100ms : 5000ms))) return;
    stage_ = stage;
    shown_ = now;
    finished_ = finished;
    erase();
    if (!terminal_) {
      emit(fmt::format("{}: {}/{}\n", visible_text(stage), done, total));
    } else if (!finished) {
      const std::string line = bar(done, total);
      drawn_ = width_of(line);
      emit(line);
    }
  }

  void message(std::string_view lead, std::string_view text) {
    const std::lock_guard lock(mutex_);
    erase();
    for (size_t end = 0; end != text.npos; text.remove_prefix(end + 1), lead = "  ") {
      end = text.find('\n');
      const std::string_view line = text.substr(0, end);
      emit(terminal_ ? wrapped(lead, line, 2) : fmt::format("{}{}\n", lead, visible_text(line)));
    }
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    erase();
  }

  bool is_new(std::string_view warning) {
    const std::lock_guard lock(mutex_);
    return warnings_.emplace(warning).second;
  }

 private:
  static void emit(const std::string& text) { (void)std::fputs(text.c_str(), stderr); }

  std::string bar(int64_t done, int64_t total) const {
    constexpr int64_t kWidth = 24;
    const int64_t filled = total > 0 ? std::clamp<int64_t>(done * kWidth / total, 0, kWidth) : 0;
    return fmt::format("{} [{:<{}}] {}/{}", shortened(visible_text(stage_), 32),
                       std::string(filled, '='), kWidth, done, total);
  }

  void erase() {
    if (drawn_ > 0) emit("\r" + std::string(drawn_, ' ') + "\r");
    drawn_ = 0;
  }

  const bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::mutex mutex_;
  std::string stage_;
  Clock::time_point shown_;
  bool finished_ = false;
  size_t drawn_ = 0;
  std::set<std::string, std::less<>> warnings_;
};

Status& status() {
  static Status instance;
  return instance;
}

bool takes_colour() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  return isatty(STDOUT_FILENO) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

}  // namespace

void print(std::string_view text) {
  status().clear();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    if (errno == EPIPE) return;
    refuse("cannot write to standard output: {}", std::strerror(errno));
  }
}

void print_json(const Json& value) { print(indented_json(value) + "\n"); }

void print_paragraph(std::string_view text) { print(wrapped("", text)); }

std::string styled(std::string_view text, Tone tone) {
  if (!takes_colour()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", tone == Tone::kGood ? "32" : "1;31", text);
}

void report(std::string_view kind, std::string_view message) {
  status().message(fmt::format("octavo: {}: ", kind), spell_options(message, spell_as_flag));
}

const Observer& console_observer() {
  static const Observer observer = {
      .progress =
          [](std::string_view stage, int64_t done, int64_t total) {
            status().progress(stage, done, total);
            return interrupt_signal() == 0;
          },
      .warning =
          [](std::string_view message) {
            if (status().is_new(message)) report("warning", message);
          },
      .note = [](std::string_view message) { report("note", message); }};
  return observer;
}

void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() takes the lowest free descriptor. Being read-only, it still fails every write.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace octavo::cli

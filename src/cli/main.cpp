#include "cli/commands.h"
#include "cli/terminal/console.h"

int main(int argc, char** argv) {
  using namespace octavo::cli;
  occupy_standard_streams();
  exit_on_interrupt();
  const ExitStatus status = run_program({argv + 1, argv + argc});
  const int signal = status == ExitStatus::kInterrupted ? interrupt_signal() : 0;
  return signal != 0 ? 128 + signal : static_cast<int>(status);
}

#include "cli/commands.h"
#include "cli/terminal/console.h"

int main(int argc, char** argv) {
  octavo::cli::occupy_standard_streams();
  octavo::cli::exit_on_interrupt();
  const octavo::cli::ExitStatus status = octavo::cli::run_program({argv + 1, argv + argc});
  return status == octavo::cli::ExitStatus::kInterrupted ? octavo::cli::interrupted_status()
                                                         : static_cast<int>(status);
}

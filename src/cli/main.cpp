#include "cli/commands.h"
#include "cli/console.h"

int main(int argc, char** argv) {
  octavo::cli::occupy_standard_streams();
  octavo::cli::exit_on_interrupt();
  return static_cast<int>(octavo::cli::run_program({argv + 1, argv + argc}));
}

#include "cli/options/outputs.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "cli/terminal/console.h"
#include "octavo/output_files.h"

namespace octavo::cli {
namespace {

// Every other option that takes a path names something to read.
constexpr std::array<std::string_view, 8> kWritingOptions = {
    "output", "save-recipe", "save-expected", "report", "csv", "dot", "svg", "trace"};

bool same_file(const std::string& a, const std::string& b) {
  std::error_code absent;
  return std::filesystem::equivalent(a, b, absent);
}

// The library sees the files that it reads itself, but not job files, extensions and the like.
void refuse_named_inputs(const Command& command, const Arguments& arguments,
                         const std::string& output) {
  Strings options = {"model", "input"};
  for (const std::string& name : command.option_names()) {
    const OptionKind kind = command.find(name)->kind;
    const bool path = kind == OptionKind::kPath || kind == OptionKind::kPaths;
    if (path && std::ranges::count(kWritingOptions, name) == 0) options.push_back(name);
  }
  for (const std::string& option : options) {
    for (const std::string& input : arguments.all(option)) {
      // An operand may be NAME=FILE.
      if (same_file(input, output) || same_file(input.substr(input.find('=') + 1), output)) {
        refuse("{}: the output would overwrite an input; give another name", output);
      }
    }
  }
}

}  // namespace

ExitStatus run_with_outputs(const Command& command, const Arguments& arguments) {
  Strings paths;
  for (const std::string_view option : kWritingOptions) {
    if (!arguments.has(option)) continue;
    refuse_named_inputs(command, arguments, paths.emplace_back(arguments.text(option)));
  }
  OutputFiles files(paths);
  const ExitStatus status = command.run(arguments);
  const InterruptGuard guard(/*finishing=*/true);
  files.commit();
  return status;
}

}  // namespace octavo::cli

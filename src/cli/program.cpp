// Finds the command and runs it or prints its help, and turns errors into exit statuses.
#include <algorithm>
#include <exception>
#include <new>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/options/ignored_options.h"
#include "cli/options/paths.h"
#include "cli/terminal/console.h"
#include "octavo/output_files.h"
#include "octavo/version.h"

namespace octavo::cli {
namespace {

std::vector<Command> all_commands() {
  return {quantize_command(), tune_command(),    calibrate_command(), eval_command(),
          check_command(),    run_command(),     bench_command(),     profile_command(),
          inspect_command(),  compile_command(), synth_command()};
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "Octavo makes trained neural networks INT8, and runs them on the CPU.\n\n"
      "Usage: octavo COMMAND MODEL [options]\n\nCommands:\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  }
  return text + fmt::format(
                    "\nMODEL is an .oct, ONNX, Caffe, TensorFlow, TFLite or OpenVINO model.\n\n"
                    "Example:\n  {}\n\n"
                    "'octavo COMMAND --help' lists the options; 'octavo --version' the version.\n"
                    "'octavo --completion bash|zsh|fish' prints the shell's completion script.\n",
                    commands.front().example);
}

std::string help(const Command& command) {
  constexpr size_t kHelpColumn = 28;
  std::string text =
      fmt::format("Usage: octavo {} {} [options]\n\n{}\nExample:\n  {}\n", command.name,
                  command.operands, wrapped("", command.description), command.example);
  for (const OptionGroup& group : command.groups) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Option& option : group.options) {
      const std::string lead = fmt::format("  {}--{} {}", option.name == "output" ? "-o, " : "",
                                           option.name, option.placeholder);
      const bool fits = lead.size() < kHelpColumn;
      if (!fits) text += lead + "\n";
      text +=
          wrapped(fmt::format("{:<{}}", fits ? lead : "", kHelpColumn), option.help, kHelpColumn);
    }
  }
  return text;
}

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }

const Command& find_command(const std::vector<Command>& commands, const std::string& name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  Strings names;
  for (const Command& command : commands) names.emplace_back(command.name);
  const std::string hint = did_you_mean(name, names);
  refuse("'{}' is not a command{}", name, hint.empty() ? "; they are: " + joined(names) : hint);
}

// Sets `json` as soon as the options are known.
ExitStatus dispatch(const Strings& words, bool& json) {
  const std::vector<Command> commands = all_commands();
  if (words.empty()) refuse("a command is missing\n\n{}", overview(commands));
  if (words[0] == "--version") {
    print(fmt::format("octavo {}\n", version()));
    return ExitStatus::kDone;
  }
  if (words[0] == "--completion") {
    print(completion_script({words.begin() + 1, words.end()}, commands));
    return ExitStatus::kDone;
  }
  if (asks_for_help(words[0]) || words[0] == "help") {
    print(words.size() > 1 ? help(find_command(commands, words[1])) : overview(commands));
    return ExitStatus::kDone;
  }
  const Command& command = find_command(commands, words[0]);
  if (std::ranges::any_of(words, asks_for_help)) {
    print(help(command));
    return ExitStatus::kDone;
  }
  Arguments arguments = parse_command_line(command, {words.begin() + 1, words.end()});
  if (arguments.has("config")) add_job_file(arguments.text("config"), command, commands, arguments);
  warn_of_ignored_options(command, arguments);
  arguments.set("words", words);
  json = arguments.flag("json");
  if (command.takes_model && !arguments.has("model")) {
    refuse("the model is missing; the usage is: octavo {} {}", command.name, command.operands);
  }
  install_fatal_signal_handler(json);
  // The command's files appear together, or not at all.
  OutputFiles files(output_paths(command, arguments));
  const ExitStatus status = command.run(arguments);
  const InterruptGuard guard(/*finishing=*/true);
  files.commit();
  return status;
}

ExitStatus status_for(ErrorKind kind) {
  if (kind == ErrorKind::kInternal) return ExitStatus::kInternalError;
  return kind == ErrorKind::kInterrupted ? ExitStatus::kInterrupted : ExitStatus::kBadInput;
}

ExitStatus failure(ExitStatus status, const std::string& message, bool json) {
  if (status == ExitStatus::kInternalError) {
    report("internal error", message + "\nthis is a fault in Octavo; please report it");
  } else {
    report("error", message);
  }
  try {
    if (json) print_json({{"error", spell_options(message, spell_as_flag)}});
  } catch (const Error& error) {
    if (error.what() != message) report("error", error.what());
  }
  return status;
}

}  // namespace

ExitStatus run_program(const Strings& words) {
  bool json = std::ranges::count(words, "--json") > 0;
  try {
    return dispatch(words, json);
  } catch (const Error& error) {
    return failure(status_for(error.kind()), error.what(), json);
  } catch (const std::bad_alloc&) {
    return failure(ExitStatus::kBadInput, kOutOfMemory, json);
  } catch (const std::exception& error) {
    return failure(ExitStatus::kInternalError, error.what(), json);
  }
}

}  // namespace octavo::cli

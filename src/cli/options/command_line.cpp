// Parses the command line. This is the only file that uses CLI11.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/options/arguments.h"

namespace octavo::cli {
namespace {

// Spells every option with hyphens, and refuses those that the command does not have.
Strings normalized(const Command& command, Strings words) {
  for (auto& word : words) {
    if (word == "--") break;
    if (word.starts_with("-o=")) word.replace(0, 2, "--output");
    if (!word.starts_with("--")) continue;
    const auto name_end = std::ranges::find(word, '=');
    std::replace(word.begin(), name_end, '_', '-');
    const std::string name(word.begin() + 2, name_end);
    if (command.find(name) != nullptr) continue;
    Strings names = command.option_names();
    for (auto& known : names) known.insert(0, "--");
    const std::string hint = did_you_mean("--" + name, names);
    refuse("{} has no option --{}{}", command.name, name,
           hint.empty() ? fmt::format("; see 'octavo {} --help'", command.name) : hint);
  }
  return words;
}

CLI::Option* declare(CLI::App& app, const Option& option) {
  const std::string names =
      fmt::format("{}--{}", option.name == "output" ? "-o," : "", option.name);
  return (option.kind == OptionKind::kFlag ? app.add_flag(names) : app.add_option(names))
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_operands(const Command& command, const Strings& operands, Arguments& arguments) {
  const size_t models = command.takes_model ? 1 : 0;
  if (operands.size() > models && !command.takes_inputs) {
    refuse("unexpected argument '{}'; the usage is: octavo {} {}", operands[models], command.name,
           command.operands);
  }
  if (!operands.empty()) arguments.set("model", {operands.front()});
  if (operands.size() > 1) arguments.set("input", {operands.begin() + 1, operands.end()});
}

}  // namespace

Arguments parse_command_line(const Command& command, const Strings& words) {
  CLI::App app;
  app.set_help_flag();
  Strings operands;
  app.add_option("operands", operands);
  std::vector<std::pair<Option, const CLI::Option*>> declared;
  for (const Option& option : command.options())
    declared.emplace_back(option, declare(app, option));

  Strings reversed = normalized(command, words);
  std::ranges::reverse(reversed);
  try {
    app.parse(reversed);
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string message = error.what();
    refuse("{} needs a value; see 'octavo {} --help'", message.substr(0, message.find(':')),
           command.name);
  } catch (const CLI::ParseError& error) {
    refuse("{}; see 'octavo {} --help'", error.what(), command.name);
  }

  Arguments arguments;
  add_operands(command, operands, arguments);
  for (const auto& [option, parsed] : declared) {
    const Strings& values = parsed->results();
    if (values.empty()) continue;
    if (values.size() > 1 && !option.repeats()) refuse("--{} is given more than once", option.name);
    if (values[0].empty() || values[0].starts_with("--")) refuse("--{} needs a value", option.name);
    if (arguments.has(option.name))
      refuse("give files with --{} or without, not both", option.name);
    arguments.set(std::string(option.name), values);
  }
  return arguments;
}

}  // namespace octavo::cli

// The declaration of a command and its options (Command), and the values that the user gave for
// them (Arguments), on the command line or in a job file: the YAML file that --config names.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/terminal/text.h"

namespace octavo::cli {

enum class OptionKind : uint8_t {
  kFlag,
  kValue,
  kPath,      // A path. In a job file it is relative to that file.
  kPaths,     // A path, and the option may be repeated.
  kPerInput,  // May be repeated, and may name the input or output that it is for.
};

struct Option {
  std::string_view name;  // Without dashes.
  OptionKind kind;
  std::string_view placeholder;  // Stands for the value in --help, such as FILE.
  std::string_view help;

  bool is_path() const { return kind == OptionKind::kPath || kind == OptionKind::kPaths; }
  bool repeats() const { return kind == OptionKind::kPerInput || kind == OptionKind::kPaths; }
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

// Values as they were typed, under the options' names. The model is under "model", and the files
// that follow it under "input". "words" is the whole command line after the program's name.
class Arguments {
 public:
  void set(const std::string& name, Strings values) { values_[name] = std::move(values); }

  bool has(std::string_view name) const { return values_.contains(name); }
  const Strings& all(std::string_view name) const;

  // Returns the last value, or "" if the option is absent.
  std::string text(std::string_view name) const;

  // Throws if the option is absent, saying what it is for.
  std::string required(std::string_view name, std::string_view purpose) const;

  // These return the last value, parsed, or false or nothing if the option is absent. They throw if
  // any value is malformed or outside [min, max].
  bool flag(std::string_view name) const;
  std::optional<int64_t> integer(std::string_view name, int64_t min, int64_t max) const;
  std::optional<double> number(std::string_view name, double min, double max) const;

  // Throws if both are given.
  void exclude(std::string_view first, std::string_view second) const;

  // Hands each value to `read`, and puts the option's name before any error.
  void each(std::string_view name, const std::function<void(const std::string&)>& read) const;

 private:
  std::map<std::string, Strings, std::less<>> values_;
};

enum class ExitStatus : uint8_t {
  kDone = 0,
  kPoorResult = 1,  // The command ran, but the model failed its accuracy check or budget.
  kBadInput = 2,
  kInternalError = 3,
  kInterrupted = 130,
};

struct Command {
  std::string_view name;
  std::string_view operands;     // What follows the name in the line of usage.
  std::string_view summary;      // The command's line in `octavo --help`.
  std::string_view description;  // The paragraph in its own --help.
  std::string_view example;
  std::vector<OptionGroup> groups;
  ExitStatus (*run)(const Arguments&);
  bool takes_model = true;
  bool takes_inputs = false;  // Whether files may follow the model.

  std::vector<Option> options() const;  // The options of all groups.

  // Returns null if the command has no such option.
  const Option* find(std::string_view option) const;
  Strings option_names() const;
};

// Reads the words that follow the command's name.
Arguments parse_command_line(const Command& command, const Strings& words);

// Adds the options of a job file, where `arguments` does not have them already. A key that only
// other `commands` accept draws a warning; any other unknown key is an error.
void add_job_file(const std::string& path, const Command& command,
                  const std::vector<Command>& commands, Arguments& arguments);

}  // namespace octavo::cli

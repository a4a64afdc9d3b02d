// Generates the completion scripts for bash, zsh and fish from the commands' tables of options.
#include "cli/commands.h"

namespace octavo::cli {
namespace {

// What the shell offers after an option.
enum class Value : uint8_t { kNone, kText, kFile, kFolder };

Value value_of(const Option& option) {
  if (option.kind == OptionKind::kFlag) return Value::kNone;
  if (!option.is_path()) return Value::kText;
  return option.placeholder == "FOLDER" ? Value::kFolder : Value::kFile;
}

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options();
  options.push_back({"help", OptionKind::kFlag, "", "list the options"});
  return options;
}

Strings spellings(const Option& option) {
  Strings names = {fmt::format("--{}", option.name)};
  if (option.name == "output") names.emplace_back("-o");
  return names;
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

std::string bash_case(const Command& command) {
  Strings all;
  std::map<Value, Strings> by_value;
  for (const Option& option : options_of(command)) {
    for (const std::string& name : spellings(option)) {
      all.push_back(name);
      by_value[value_of(option)].push_back(name);
    }
  }
  return fmt::format(
      "    {})\n      options='{}'\n      texts='{}'\n      files='{}'\n      folders='{}'\n"
      "      operands={} ;;\n",
      command.name, joined(all, " "), joined(by_value[Value::kText], " "),
      joined(by_value[Value::kFile], " "), joined(by_value[Value::kFolder], " "),
      command.takes_model ? "files" : "");
}

std::string bash_script(const std::vector<Command>& commands) {
  Strings names;
  std::string cases;
  for (const Command& command : commands) {
    names.emplace_back(command.name);
    cases += bash_case(command);
  }
  // Bash splits --name=value into three words.
  return fmt::format(R"sh(_octavo() {{
  local word=$2 previous=$3 commands='{}' options texts files folders operands
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  previous=${{previous//_/-}}
  COMPREPLY=()
  case $COMP_CWORD:${{COMP_WORDS[1]}} in
    1:*) options="$commands help --help --version --completion" ;;
    2:help) options=$commands ;;
    2:--completion) options='bash zsh fish' ;;
  esac
  [[ ${{options-}} ]] || case ${{COMP_WORDS[1]}} in
{}  esac
  if [[ " ${{texts-}} " == *" $previous "* ]]; then
    return
  elif [[ " ${{folders-}} " == *" $previous "* ]]; then
    compopt -o dirnames
  elif [[ " ${{files-}} " == *" $previous "* || (${{operands-}} && $word != -*) ]]; then
    compopt -o default
  else
    mapfile -t COMPREPLY < <(compgen -W "${{options-}}" -- "$word")
  fi
}}
complete -F _octavo octavo
)sh",
                     joined(names, " "), cases);
}

// Writes an option in the notation of zsh's _arguments.
std::string zsh_spec(const Option& option, const std::string& name) {
  const Value value = value_of(option);
  const bool takes_equals = value != Value::kNone && name.starts_with("--");
  std::string spec = fmt::format("{}{}{}[{}]", option.repeats() ? "*" : "", name,
                                 takes_equals ? "=" : "", escaped(option.help, "\\[]:"));
  if (value != Value::kNone) {
    const char* files = value == Value::kFolder ? "_files -/" : "_files";
    spec += fmt::format(":{}:{}", escaped(option.placeholder, "\\:"),
                        value == Value::kText ? " " : files);
  }
  return shell_quoted(spec);
}

std::string zsh_script(const std::vector<Command>& commands) {
  std::string summaries;
  std::string cases;
  for (const Command& command : commands) {
    summaries += "    " + shell_quoted(fmt::format("{}:{}", command.name, command.summary)) + "\n";
    Strings words = {"_arguments -S"};
    for (const Option& option : options_of(command)) {
      for (const std::string& name : spellings(option)) words.push_back(zsh_spec(option, name));
    }
    if (command.takes_model) words.emplace_back("':model:_files'");
    if (command.takes_inputs) words.emplace_back("'*:input:_files'");
    cases += fmt::format("    {}) {} ;;\n", command.name, joined(words, " \\\n      "));
  }
  // The last line serves both as a file in $fpath and as one that is sourced.
  return fmt::format(R"sh(#compdef octavo
_octavo() {{
  local -a commands=(
{}  )
  if ((CURRENT == 2)); then
    _describe command commands
    compadd -- help --help --version --completion
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
    help) _describe command commands ;;
    --completion) compadd bash zsh fish ;;
{}  esac
}}
if [[ $funcstack[1] == _octavo ]]; then _octavo "$@"; else compdef _octavo octavo; fi
)sh",
                     summaries, cases);
}

std::string fish_script(const std::vector<Command>& commands) {
  // fish's own conditions would take a file named "run" for the command.
  std::string script = R"sh(function __octavo_command_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
complete -c octavo -f
complete -c octavo -n '__octavo_command_is ""' -a 'help --help --version --completion'
complete -c octavo -n '__octavo_command_is --completion' -a 'bash zsh fish'
)sh";
  for (const Command& command : commands) {
    script += fmt::format(
        "complete -c octavo -n '__octavo_command_is \"\"; or __octavo_command_is help' "
        "-a {} -d '{}'\n",
        command.name, escaped(command.summary, "\\'"));
    const std::string lead =
        fmt::format("complete -c octavo -n '__octavo_command_is {}'", command.name);
    if (command.takes_model) script += lead + " -F\n";
    for (const Option& option : options_of(command)) {
      constexpr std::string_view kValues[] = {"", " -x", " -rF",
                                              " -xa '(__fish_complete_directories)'"};
      script += fmt::format("{}{} -l {}{} -d '{}'\n", lead, option.name == "output" ? " -s o" : "",
                            option.name, kValues[static_cast<size_t>(value_of(option))],
                            escaped(option.help, "\\'"));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const Strings& words, const std::vector<Command>& commands) {
  const std::string shell = joined(words, " ");
  if (shell == "bash") return bash_script(commands);
  if (shell == "zsh") return zsh_script(commands);
  if (shell == "fish") return fish_script(commands);
  refuse("--completion takes bash, zsh or fish{}", shell.empty() ? "" : ", not '" + shell + "'");
}

}  // namespace octavo::cli

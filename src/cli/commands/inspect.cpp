#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/options/ignored_options.h"
#include "cli/options/options.h"
#include "cli/results/ports.h"
#include "cli/terminal/console.h"
#include "cli/terminal/table.h"

namespace octavo::cli {
namespace {

using OperatorCounts = std::map<std::string, int64_t>;

// A model that cannot be optimized gives no counts and no error: the user then most needs the rest.
OperatorCounts optimized_operators(const Model& model) {
  try {
    return summarize(optimized(model)).operators;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInternal) throw;
    report("warning", fmt::format("the model cannot be optimized: {}", error.what()));
    return {};
  }
}

// The operators that are commonest after optimization come first.
std::string operator_table(OperatorCounts as_read, OperatorCounts after) {
  Strings names;
  for (const auto& [name, count] : after) as_read.try_emplace(name, 0);
  for (const auto& [name, count] : as_read) names.push_back(name);
  std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) {
    return std::pair(after[name], as_read[name]);
  });
  const auto cell = [](int64_t count) { return count == 0 ? "-" : std::to_string(count); };
  Table table(">><");
  table.add({"as read", "optimized"});
  for (const auto& name : names) table.add({cell(as_read[name]), cell(after[name]), name});
  return table.to_string();
}

Json describe_as_json(const Model& model) {
  const ModelSummary summary = summarize(model);
  return {{"format", summary.format},           {"precision", summary.precision},
          {"parameters", summary.parameters},   {"weight_bytes", summary.weight_bytes},
          {"inputs", inputs_json(model)},       {"outputs", outputs_json(model)},
          {"operators", summary.operators},     {"optimized_operators", optimized_operators(model)},
          {"class_names", model.class_names()}, {"metadata", model.metadata()}};
}

std::string describe(const Model& model, const std::string& path) {
  const ModelSummary summary = summarize(model);
  std::string text = wrapped("", path);
  text += fmt::format("  {}, {}, {} in {}\n", summary.format, summary.precision,
                      counted(summary.parameters, "parameter"), format_bytes(summary.weight_bytes));
  text += describe_ports(model) + "Operators:\n" +
          operator_table(summary.operators, optimized_operators(model));
  if (const Strings names = model.class_names(); !names.empty()) {
    text +=
        wrapped("Classes: ",
                fmt::format("{}, from '{}' to '{}'", names.size(), names.front(), names.back()), 2);
  }
  return text;
}

// A node stays on one line however long that is, so that the text can be searched and compared.
std::string visible_lines(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size() - 1);
    result += visible_text(text.substr(0, end)) + "\n";
    text.remove_prefix(end + 1);
  }
  return result;
}

ExitStatus run_inspect(const Arguments& arguments) {
  Model model = load_model(arguments);
  if (arguments.flag("optimized")) model = optimized(model);
  if (arguments.flag("json")) {
    Json json = describe_as_json(model);
    if (arguments.flag("graph")) json["graph"] = model.to_text();
    print_json(json);
  } else {
    print(arguments.flag("graph") ? visible_lines(model.to_text())
                                  : describe(model, arguments.text("model")));
  }
  return ExitStatus::kDone;
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .operands = "MODEL",
          .summary = "show the inputs, outputs, operators and precision",
          .description =
              "Shows a model as Octavo reads it: its inputs with their stored preprocessing, its "
              "outputs, its precision, and its operators before and after optimization.",
          .example = "octavo inspect net.tflite",
          .groups = ignore_engine_options(with_common_options(
              {{"Options",
                {{"graph", OptionKind::kFlag, "", "print the graph, a node a line"},
                 {"optimized", OptionKind::kFlag, "",
                  "optimize the model first, as the other commands do"}}}})),
          .run = run_inspect};
}

}  // namespace octavo::cli

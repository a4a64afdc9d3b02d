#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/options/ignored_options.h"
#include "cli/options/options.h"
#include "cli/options/paths.h"
#include "cli/options/quantize_options.h"
#include "cli/terminal/console.h"
#include "cli/terminal/table.h"

namespace octavo::cli {
namespace {

constexpr int64_t kSyntheticSamples = 300;

// The data options without --metric and the options after it, since calibrate scores nothing.
OptionGroup unscored_data_options() {
  OptionGroup group = data_options();
  group.options.erase(std::ranges::find(group.options, "metric", &Option::name),
                      group.options.end());
  return group;
}

Recipe merged(const Arguments& arguments) {
  const Strings allowed = {"merge", "output", "json", "config", "threads"};
  for (const std::string& name : calibrate_command().option_names()) {
    if (arguments.has(name) && std::ranges::count(allowed, name) == 0)
      refuse("--merge takes the recipes as they are; leave out --{}", name);
  }
  std::vector<Recipe> parts = {read_recipe(arguments.text("model"))};
  for (const std::string& path : arguments.all("input")) parts.push_back(read_recipe(path));
  return merge_recipes(parts, console_observer());
}

Recipe calibrated(const Arguments& arguments) {
  if (arguments.has("input")) {
    refuse("unexpected argument '{}'; give samples with --data, or recipes with --merge",
           arguments.all("input").front());
  }
  if (arguments.flag("embed"))
    refuse("--embed changes no range; give it to the command that takes the recipe");
  if (!arguments.flag("data-free"))
    arguments.required("data", "give samples to calibrate on, such as a folder of images");
  const CalibrateOptions options{.samples = arguments.integer("samples", 1, INT32_MAX).value_or(0),
                                 .settings = recipe_settings(arguments),
                                 .engine = compile_options(arguments),
                                 .memory_limit = memory_limit(arguments),
                                 .observer = console_observer()};
  const Model model = load_unembedded_model(arguments);
  const auto data =
      calibration_data(arguments, model, options.samples > 0 ? options.samples : kSyntheticSamples,
                       DatasetUse::kCalibration);
  report_assumptions(model, data->read(0), arguments);
  return calibrate(model, *data, options);
}

Json recipe_json(const Recipe& recipe, const std::string& output) {
  const Json tensors = json_array(recipe.ranges(), [](const Recipe::Range& range) -> Json {
    return {{"name", range.tensor}, {"low", range.low}, {"high", range.high}, {"bits", range.bits}};
  });
  return {{"output", output}, {"samples", recipe.samples()}, {"tensors", tensors}};
}

void print_text(const Recipe& recipe, const std::string& output) {
  Table table("<>>>");
  table.add({"tensor", "low", "high", "bits"});
  for (const Recipe::Range& range : recipe.ranges()) {
    table.add({range.tensor, fmt::format("{:.4g}", range.low), fmt::format("{:.4g}", range.high),
               std::to_string(range.bits)});
  }
  print(table.to_string() + "\n");
  print_paragraph(fmt::format("Calibrated on {}.", counted(recipe.samples(), "sample")));
  print_paragraph("Wrote " + output);
}

ExitStatus run_calibrate(const Arguments& arguments) {
  const std::string output =
      arguments.required("output", "name the file to write, as in -o recipe.yaml");
  check_output_file(arguments, "output", {".yaml", ".yml"});
  const Recipe recipe = arguments.flag("merge") ? merged(arguments) : calibrated(arguments);
  save_recipe(recipe, output);
  arguments.flag("json") ? print_json(recipe_json(recipe, output)) : print_text(recipe, output);
  return ExitStatus::kDone;
}

std::vector<OptionGroup> option_groups() {
  using enum OptionKind;
  const OptionGroup own = {
      "Options",
      {{"output", kPath, "FILE", "the recipe to write"},
       {"samples", kValue, "N", "how many to calibrate on (default: all, or 300 synthetic ones)"},
       data_free_option(),
       {"merge", kFlag, "", "join the recipes that are given in place of MODEL"}}};
  return mark_ignored(
      mark_ignored(with_common_options({own, unscored_data_options(), recipe_options()}),
                   {"label-offset", "class-names"}, "nothing is scored"),
      {"device"}, "ranges are always measured on the engine");
}

}  // namespace

Command calibrate_command() {
  return {
      .name = "calibrate",
      .operands = "MODEL --data PATH -o RECIPE.yaml",
      .summary = "measure ranges and histograms, and write a recipe",
      .description =
          "Runs a float model on sample data and writes a recipe: editable YAML with each tensor's "
          "range and histogram, each layer's precision, and the preprocessing. quantize, tune and "
          "compile take it with --recipe. 'octavo calibrate --merge A.yaml B.yaml -o ALL.yaml' "
          "joins the recipes of parts of a dataset into that of the whole.",
      .example = "octavo calibrate net.onnx --data images/ --preset imagenet -o recipe.yaml",
      .groups = option_groups(),
      .run = run_calibrate,
      .takes_inputs = true};
}

}  // namespace octavo::cli

// The commands inspect and compile, which describe a model without running it.
#include <algorithm>

#include "cli/commands.h"
#include "cli/commands/results.h"
#include "cli/options/idle_options.h"
#include "cli/options/options.h"
#include "cli/options/paths.h"
#include "cli/options/quantize_options.h"
#include "cli/terminal/console.h"
#include "octavo/preprocess.h"

namespace octavo::cli {
namespace {

struct Entry {
  TensorInfo info;
  Layout guess;
  std::optional<ImageOptions> image;
};

std::vector<Entry> input_entries(const Model& model) {
  std::vector<Entry> entries;
  for (const TensorInfo& input : model.inputs()) {
    entries.push_back({input, input.layout.empty() ? guess_layout(input) : Layout(),
                       model.image_options(input.name)});
  }
  return entries;
}

std::vector<Entry> output_entries(const Model& model) {
  std::vector<Entry> entries;
  for (const TensorInfo& output : model.outputs()) entries.push_back({output});
  return entries;
}

std::string to_text(const std::vector<Entry>& entries) {
  std::string text;
  for (const auto& [info, guess, image] : entries) {
    Strings facts = {to_string(info)};
    if (!info.layout.empty()) facts.push_back("layout " + info.layout.to_string());
    if (!guess.empty()) facts.push_back("layout " + guess.to_string() + " (guessed)");
    if (info.scale != 0)
      facts.push_back(fmt::format("scale {:.6g}, zero point {}", info.scale, info.zero_point));
    text += wrapped("  ", fmt::format("{}: {}", info.name, joined(facts)), 4);
    if (!image) continue;
    Strings options;
    for (const auto& [key, value] : *image) options.push_back(fmt::format("{}={}", key, value));
    text += wrapped("    images: ", options.empty() ? "the defaults" : joined(options, " "), 6);
  }
  return text;
}

Json to_json(const Dimension& dimension) {
  if (!dimension.dynamic()) return dimension.size;
  return dimension.name.empty() ? Json() : Json(dimension.name);
}

Json to_json(const Entry& entry) {
  const auto& [info, guess, image] = entry;
  std::vector<Json> shape;
  for (const Dimension& size : info.shape.value_or(PartialShape())) shape.push_back(to_json(size));
  Json json =
      Json::object({{"name", info.name},
                    {"dtype", std::string(name_of(info.dtype))},
                    {"shape", info.shape ? Json(shape) : Json()},
                    {"layout", info.layout.empty() ? Json() : Json(info.layout.to_string())}});
  if (!guess.empty()) json.set("guessed_layout", guess.to_string());
  if (info.scale != 0) {
    json.set("scale", info.scale);
    json.set("zero_point", info.zero_point);
  }
  if (image) json.set("preprocessing", Json::object_of(*image));
  return json;
}

Json to_json(const std::vector<Entry>& entries) {
  std::vector<Json> items;
  items.reserve(entries.size());
  for (const Entry& entry : entries) items.push_back(to_json(entry));
  return items;
}

using OperatorCounts = std::map<std::string, int64_t>;

// Empty if the model cannot be optimized: that is when its owner most needs to see the rest.
OperatorCounts optimized_operators(const Model& model) {
  try {
    return summarize(optimized(model)).operators;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInternal) throw;
    report("warning", fmt::format("the model cannot be optimized: {}", error.what()));
    return {};
  }
}

// The commonest after optimization come first.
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
  return Json::object({{"format", summary.format},
                       {"precision", summary.precision},
                       {"parameters", summary.parameters},
                       {"weight_bytes", summary.weight_bytes},
                       {"inputs", to_json(input_entries(model))},
                       {"outputs", to_json(output_entries(model))},
                       {"operators", Json::object_of(summary.operators)},
                       {"optimized_operators", Json::object_of(optimized_operators(model))},
                       {"class_names", model.class_names()},
                       {"metadata", Json::object_of(model.metadata())}});
}

std::string describe_ports(const Model& model) {
  return "Inputs:\n" + to_text(input_entries(model)) + "Outputs:\n" +
         to_text(output_entries(model));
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
std::string printable_lines(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size() - 1);
    result += printable(text.substr(0, end)) + "\n";
    text.remove_prefix(end + 1);
  }
  return result;
}

ExitStatus run_inspect(const Arguments& arguments) {
  Model model = load_model(arguments);
  if (arguments.flag("optimized")) model = optimized(model);
  if (arguments.flag("json")) {
    Json json = describe_as_json(model);
    if (arguments.flag("graph")) json.set("graph", model.to_text());
    print(json.dump());
  } else {
    print(arguments.flag("graph") ? printable_lines(model.to_text())
                                  : describe(model, arguments.text("model")));
  }
  return ExitStatus::kDone;
}

ExitStatus run_compile(const Arguments& arguments) {
  const std::string output = model_output(arguments);
  const std::string precision = in_lower_case(arguments.text("precision"));
  if (!precision.empty() && precision != "fp16") {
    refuse("--precision: compile takes only fp16; integers need --recipe or 'octavo quantize'");
  }
  arguments.exclude("recipe", "precision");
  const std::optional<Recipe> recipe = given_recipe(arguments);
  Model model = load_unembedded_model(arguments);
  if (recipe) model = apply_recipe(model, *recipe, console_observer());
  if (arguments.flag("embed")) model = embed_image_options(model);
  if (!precision.empty()) model = with_float16_weights(model);
  save_model(model, output);
  if (arguments.flag("json")) {
    print(Json::object({{"output", output},
                        {"inputs", to_json(input_entries(model))},
                        {"outputs", to_json(output_entries(model))}})
              .dump());
  } else {
    print(describe_ports(model) + wrapped("Wrote ", output));
  }
  return ExitStatus::kDone;
}

std::vector<OptionGroup> with_options_to_load(std::vector<OptionGroup> own) {
  return set_aside(with_common_options(std::move(own)), {"isa", "device"},
                   "no model is run, and a written one serves every CPU");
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
          .groups = with_options_to_load(
              {{"Options",
                {{"graph", OptionKind::kFlag, "", "print the graph, a node a line"},
                 {"optimized", OptionKind::kFlag, "",
                  "optimize the model first, as the other commands do"}}}}),
          .run = run_inspect};
}

Command compile_command() {
  return {.name = "compile",
          .operands = "MODEL -o OUT.oct|OUT.onnx",
          .summary = "import, optimize and write as .oct or ONNX",
          .description =
              "Reads a model of any format, optimizes it and writes it as .oct, for Octavo's "
              "runtime, or as ONNX. Its precision stays unless --precision or --recipe is given. "
              "Image options "
              "are stored with it, or built into it by --embed.",
          .example = "octavo compile frozen.pb --range neg1to1 --embed -o net.oct",
          .groups = with_options_to_load(
              {{"Options",
                {{"output", OptionKind::kPath, "FILE", "the model to write"},
                 {"precision", OptionKind::kValue, "fp16",
                  "store the weights as float16; arithmetic stays in float32"},
                 {"recipe", OptionKind::kPath, "FILE",
                  "quantize by a recipe from 'octavo calibrate', without fitting the weights"}}}}),
          .run = run_compile};
}

}  // namespace octavo::cli

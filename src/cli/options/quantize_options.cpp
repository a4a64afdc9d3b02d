#include "cli/options/quantize_options.h"

#include <algorithm>
#include <map>

#include "cli/options/options.h"
#include "cli/options/paths.h"
#include "cli/terminal/console.h"
#include "octavo/synth.h"

namespace octavo::cli {
namespace {

using enum OptionKind;

Strings lines_of(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::ifstream file = open_input_file(path);
  Strings lines;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    if (line.ends_with('\r')) line.pop_back();
    if (!stripped(line).empty()) lines.emplace_back(stripped(line));
  }
  if (lines.empty()) refuse("{}: the file is empty; list one entry a line", path);
  return lines;
}

// Returns the entries of --NAME, and the lines of the file --NAME-path.
Strings patterns(const Arguments& arguments, const std::string& name) {
  Strings all = arguments.has(name) ? comma_separated(arguments.text(name)) : Strings();
  arguments.each(name + "-path", [&](const std::string& path) {
    std::ranges::copy(lines_of(path), std::back_inserter(all));
  });
  return all;
}

}  // namespace

uint64_t parse_bytes(const std::string& text) {
  const std::map<std::string, double> units = {{"m", 1e6}, {"mb", 1e6}, {"mib", 0x1p20},
                                               {"g", 1e9}, {"gb", 1e9}, {"gib", 0x1p30}};
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto unit = units.find(in_lower_case(std::string(stripped(text.substr(digits)))));
  if (digits == 0 || (digits < text.size() && unit == units.end()))
    refuse("'{}' is not a size, such as 800M or 2G", text);
  const double bytes =
      parse_number(text.substr(0, digits)) * (digits < text.size() ? unit->second : 1);
  if (bytes < 1e6 || bytes > 1e18)
    refuse("{} is out of bounds; give a size such as 800M or 2G", text);
  return static_cast<uint64_t>(bytes);
}

OptionGroup recipe_options() {
  return {
      "Quantization (names and types may be patterns with * and ?)",
      {{"target", kValue, "RUNTIME", "octavo (default), onnxruntime, openvino or tensorrt"},
       {"precision", kValue, "TYPE",
        "of weights and activations: int8 (default) or int16; or fp16 weights"},
       {"scheme", kValue, "NAME",
        "asymmetric (default), symmetric (TensorRT's default), symmetric-uint8 or power-of-two"},
       {"method", kValue, "NAME",
        "for ranges: minmax, trimmed, percentile, kl, mse, or auto (default), the best for each "
        "tensor"},
       {"threshold", kValue, "PERCENT",
        "what each end keeps: of the samples for trimmed (default 99.5), of the values for "
        "percentile (default 99.99)"},
       {"per-tensor-weights", kFlag, "", "one scale for a layer, not one for each channel"},
       {"int16-tensors", kValue, "A,B", "activations that get 16 bits"},
       {"ignore-layer-types", kValue, "A,B", "leave these in float, such as MatMul"},
       {"ignore-layer-names", kValue, "A,B", "likewise, by name"},
       {"ignore-layer-types-path", kPath, "FILE", "more types, one a line"},
       {"ignore-layer-names-path", kPath, "FILE", "more names, one a line"},
       {"no-fallback", kFlag, "",
        "quantize even an audio front end, and layers that ruin the model"},
       {"memory-limit", kValue, "SIZE", "the most memory to use, such as 800M or 2G"}}};
}

RecipeOptions recipe_settings(const Arguments& arguments) {
  return {.method = arguments.text("method"),
          .threshold = arguments.number("threshold", 50, 100),
          .scheme = arguments.text("scheme"),
          .target = arguments.text("target"),
          .precision = arguments.text("precision"),
          .per_tensor_weights = arguments.flag("per-tensor-weights"),
          .int16_tensors = patterns(arguments, "int16-tensors"),
          .ignore_layer_types = patterns(arguments, "ignore-layer-types"),
          .ignore_layer_names = patterns(arguments, "ignore-layer-names"),
          .no_fallback = arguments.flag("no-fallback")};
}

uint64_t memory_limit(const Arguments& arguments) {
  uint64_t bytes = 0;
  arguments.each("memory-limit", [&](const std::string& text) { bytes = parse_bytes(text); });
  return bytes;
}

OptionGroup recipe_file_options() {
  return {"Recipes",
          {{"recipe", kPath, "FILE",
            "ranges and settings from 'octavo calibrate'; flags override the settings"},
           {"save-recipe", kPath, "FILE", "also write the recipe that was used, as YAML"}}};
}

std::optional<Recipe> given_recipe(const Arguments& arguments) {
  if (!arguments.has("recipe")) return std::nullopt;
  return read_recipe(arguments.text("recipe"));
}

void save_recipe(const Recipe& recipe, const std::string& path) {
  if (path.empty()) return;
  const InterruptGuard guard;
  recipe.save(path);
}

QuantizeOptions quantize_options(const Arguments& arguments) {
  check_output_file(arguments, "save-recipe", {".yaml", ".yml"});
  QuantizeOptions options{.embed = arguments.flag("embed"),
                          .engine = compile_options(arguments),
                          .observer = console_observer(),
                          .settings = recipe_settings(arguments),
                          .recipe = given_recipe(arguments),
                          .memory_limit = memory_limit(arguments)};
  options.samples = arguments.integer("samples", 1, INT32_MAX).value_or(options.samples);
  return options;
}

Model load_for_recipe(const Arguments& arguments, const std::optional<Recipe>& recipe) {
  const Model model = load_unembedded_model(arguments);
  return recipe ? recipe->with_image_options(model) : model;
}

Option data_free_option() {
  return {"data-free", kFlag, "", "use synthetic images in place of --data"};
}

std::shared_ptr<Dataset> calibration_data(const Arguments& arguments, const Model& model,
                                          int64_t count, DatasetUse use) {
  const bool synthetic = arguments.flag("data-free");
  if (arguments.has("data")) {
    if (synthetic) refuse("give --data or --data-free, not both");
    return open_data(arguments, 0, use);
  }
  for (const Option& option : data_options().options) {
    if (arguments.has(option.name)) refuse("--{} goes with --data", option.name);
  }
  if (!synthetic) return nullptr;
  const std::vector<TensorInfo> inputs = model.inputs();
  if (inputs.size() != 1 || (!inputs[0].layout.has("H") && guess_layout(inputs[0]).empty()))
    refuse("--data-free makes images, and this model takes something else; give --data");
  return synthetic_images({.samples = count});
}

}  // namespace octavo::cli

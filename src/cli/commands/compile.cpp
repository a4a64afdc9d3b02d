#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/options/ignored_options.h"
#include "cli/options/options.h"
#include "cli/options/paths.h"
#include "cli/options/quantize_options.h"
#include "cli/results/ports.h"
#include "cli/terminal/console.h"
#include "octavo/preprocess.h"

namespace octavo::cli {
namespace {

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
    print_json(
        {{"output", output}, {"inputs", inputs_json(model)}, {"outputs", outputs_json(model)}});
  } else {
    print(describe_ports(model) + wrapped("Wrote ", output));
  }
  return ExitStatus::kDone;
}

}  // namespace

Command compile_command() {
  return {.name = "compile",
          .operands = "MODEL -o OUT.oct|OUT.onnx",
          .summary = "import, optimize and write as .oct or ONNX",
          .description =
              "Reads a model of any format, optimizes it and writes it as .oct, for Octavo's "
              "runtime, or as ONNX. Its precision stays unless --precision or --recipe is given. "
              "Image options are stored with it, or built into it by --embed.",
          .example = "octavo compile frozen.pb --range neg1to1 --embed -o net.oct",
          .groups = ignore_engine_options(with_common_options(
              {{"Options",
                {{"output", OptionKind::kPath, "FILE", "the model to write"},
                 {"precision", OptionKind::kValue, "fp16",
                  "store the weights as float16; arithmetic stays in float32"},
                 {"recipe", OptionKind::kPath, "FILE",
                  "quantize by a recipe from 'octavo calibrate', without fitting the weights"}}}})),
          .run = run_compile};
}

}  // namespace octavo::cli

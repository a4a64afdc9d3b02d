#include "octavo/quantize.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/options/options.h"
#include "cli/options/paths.h"
#include "cli/options/quantize_options.h"
#include "cli/options/report_file.h"
#include "cli/results/common.h"
#include "cli/results/quantize.h"
#include "cli/terminal/console.h"
#include "octavo/summary.h"

namespace octavo::cli {
namespace {

constexpr int64_t kSyntheticHeldOut = 32;

std::string describe_samples(const QuantizeResult& result, const Arguments& arguments) {
  if (result.evaluation.samples == 0)
    return "Without samples, the weights are not fitted and the accuracy is not measured.";
  const bool synthetic = arguments.flag("data-free");
  const std::string used =
      fmt::format("{} on {}", arguments.has("recipe") ? "Fitted" : "Calibrated",
                  counted(result.calibration_samples, synthetic ? "synthetic image" : "sample"));
  if (result.held_out_samples == 0) {
    return used +
           ". Nothing could be held out, so the comparison is on that same sample, and "
           "flatters the result.";
  }
  return fmt::format("{}; compared on {} held out.{}", used, result.held_out_samples,
                     synthetic ? " Only real images can tell the accuracy." : "");
}

// Returns the exit status. If accuracy collapsed, it first reports that, with a remedy.
ExitStatus conclude(const QuantizeResult& result) {
  if (!result.collapsed) return ExitStatus::kDone;
  std::string message = fmt::format("accuracy collapsed in {}. {}", result.evaluation.problem,
                                    summarize(result).remedy);
  if (!result.suspects.empty()) {
    // The option splits its value at commas, so the wildcard ? replaces each comma in a name.
    Strings patterns = result.suspects;
    for (std::string& pattern : patterns) std::ranges::replace(pattern, ',', '?');
    message +=
        fmt::format("Leave out --no-fallback, or add --ignore-layer-names {}, which mends it",
                    shell_quoted(joined(patterns, ",")));
  }
  report("error", message);
  return ExitStatus::kPoorResult;
}

ExitStatus run_quantize(const Arguments& arguments) {
  const std::string output = model_output(arguments);
  check_report_file(arguments);
  QuantizeOptions options = quantize_options(arguments);
  const bool needs_data = !options.recipe && in_lower_case(options.settings.precision) != "fp16";
  if (needs_data && !arguments.flag("data-free")) {
    arguments.required("data",
                       "give samples to calibrate on, such as a folder of images; or else "
                       "--recipe or --data-free");
  }
  const Model model = load_for_recipe(arguments, options.recipe);
  const auto data = calibration_data(arguments, model, options.samples + kSyntheticHeldOut,
                                     DatasetUse::kQuantization);
  if (data != nullptr) {
    options.metrics = chosen_metrics(arguments, model, data->label_kind());
    options.scoring = scoring_options(arguments, model);
    report_assumptions(model, data->read(0), arguments);
  } else if (arguments.has("samples")) {
    refuse("--samples goes with --data or --data-free");
  }

  const QuantizeResult result =
      data != nullptr ? quantize(model, *data, options) : quantize(model, options);
  save_model(result.model, output);
  save_recipe(result.recipe, arguments.text("save-recipe"));
  write_report(arguments, [&](const ReportOptions& page) {
    return report_page(result, model, data.get(), page);
  });
  if (arguments.flag("json")) {
    Json json = {{"output", output}};
    add_to_json(json, result);
    print_json(json);
  } else {
    print_paragraph(describe_samples(result, arguments));
    print("\n");
    print_result(result);
    print_paragraph("Wrote " + output);
  }
  return conclude(result);
}

}  // namespace

Command quantize_command() {
  return {
      .name = "quantize",
      .operands = "MODEL --data PATH -o OUT.onnx|OUT.oct",
      .summary = "calibrate, quantize to INT8, compare with float, and write",
      .description =
          "Calibrates a float model on sample data and writes it as INT8, in QDQ ONNX or as .oct. "
          "Then it shows the two side by side: error on samples that were kept out of calibration, "
          "size, and latency on this CPU. Layers that would ruin the model stay in float. The exit "
          "status is 1 if accuracy collapsed all the same.",
      .example = "octavo quantize net.onnx --data images/ --preset imagenet -o net.int8.onnx",
      .groups = with_common_options(
          {{"Options",
            {{"output", OptionKind::kPath, "FILE", "the model to write"},
             {"samples", OptionKind::kValue, "N",
              "how many to calibrate on (default 300); up to 200 more are held out"},
             data_free_option(),
             report_option(),
             report_images_option()}},
           data_options(),
           recipe_options(),
           recipe_file_options()}),
      .run = run_quantize};
}

}  // namespace octavo::cli

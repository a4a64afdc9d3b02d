#include "octavo/tune.h"

#include <cfloat>
#include <map>

#include "cli/commands.h"
#include "cli/options/options.h"
#include "cli/options/paths.h"
#include "cli/options/quantize_options.h"
#include "cli/options/report_file.h"
#include "cli/results/tune.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

using enum OptionKind;

double parse_seconds(const std::string& text) {
  const std::map<char, double> units = {{'s', 1}, {'m', 60}, {'h', 3600}};
  const auto unit = text.empty() ? units.end() : units.find(text.back());
  if (unit == units.end()) return parse_number(text);
  return parse_number(text.substr(0, text.size() - 1)) * unit->second;
}

void refuse_options_of_other_strategies(const Arguments& arguments, const std::string& strategy) {
  const std::map<std::string, Strings> owned = {
      {"guided", {"raise-to"}},
      {"sweep", {"threshold-step", "threshold-boundary"}},
      {"halving", {"max-iter-per-node", "acc-drop-skip"}}};
  if (!owned.contains(strategy)) return;
  for (const auto& [owner, options] : owned) {
    for (const std::string& option : options) {
      if (owner != strategy && arguments.has(option))
        refuse("--{} goes with --strategy {}", option, owner);
    }
  }
}

// The numbers get no bounds here, because the library checks them.
TuneOptions tune_options(const Arguments& arguments, const std::string& output) {
  const auto number = [&](std::string_view name) {
    return arguments.number(name, -DBL_MAX, DBL_MAX);
  };
  const auto integer = [&](std::string_view name) {
    return arguments.integer(name, INT32_MIN, INT32_MAX);
  };
  TuneOptions options{.quantize = quantize_options(arguments),
                      .max_drop = number("max-drop"),
                      .target_accuracy = number("target-accuracy"),
                      .min_agreement = number("min-agreement"),
                      .min_sqnr_db = number("min-sqnr"),
                      .holdout = integer("holdout"),
                      .raise_to = in_lower_case(arguments.text("raise-to")),
                      .checkpoint = output + ".checkpoint",
                      .resume = arguments.flag("resume"),
                      .on_status = status_reporter()};
  options.quantize.samples = QuantizeOptions().samples;  // tune's --samples is the dataset's size.
  if (arguments.has("strategy")) options.strategy = in_lower_case(arguments.text("strategy"));
  refuse_options_of_other_strategies(arguments, options.strategy);
  options.threshold_step = number("threshold-step").value_or(options.threshold_step);
  options.threshold_boundary = number("threshold-boundary").value_or(options.threshold_boundary);
  options.max_iter_per_node = integer("max-iter-per-node").value_or(options.max_iter_per_node);
  options.acc_drop_skip = number("acc-drop-skip").value_or(options.acc_drop_skip);
  arguments.each("time-limit", [&](const std::string& text) {
    options.time_limit_seconds = parse_seconds(text);
  });
  arguments.each("cache", [&](const std::string& text) {
    options.cache_bytes = text == "0" ? 0 : parse_bytes(text);
  });
  return options;
}

// Returns the exit status, after it has reported any doubt about the result.
ExitStatus conclude(const TuneResult& result, const std::string& output) {
  for (const TuneVerdict& verdict : result.verdicts) {
    if (!verdict.resolved)
      report("warning", describe_doubt(verdict, result.quantized.held_out_samples));
  }
  if (result.end != TuneEnd::kFinished) {
    report("warning",
           fmt::format("the search {}, so {} is only the best so far; repeat the command "
                       "with --resume to go on",
                       result.end == TuneEnd::kInterrupted ? "was interrupted" : "ran out of time",
                       output));
  }
  if (result.end == TuneEnd::kInterrupted) return ExitStatus::kInterrupted;
  if (result.budget_met && !result.quantized.collapsed) return ExitStatus::kDone;
  report("error", result.budget_met
                      ? fmt::format("the budget is met, but accuracy collapsed in {}; check the "
                                    "preprocessing, or add a goal such as --min-sqnr 25",
                                    result.quantized.evaluation.problem)
                      : fmt::format("the budget is missed; {} is the closest model that was found, "
                                    "and is marked as over budget",
                                    output));
  return ExitStatus::kPoorResult;
}

ExitStatus run_tune(const Arguments& arguments) {
  arguments.required("data", "give samples to tune on, such as a folder of class folders");
  const std::string output = model_output(arguments);
  check_report_file(arguments);
  TuneOptions options = tune_options(arguments, output);
  const Model model = load_for_recipe(arguments, options.quantize.recipe);
  const auto data = open_data(arguments, arguments.integer("samples", 2, INT32_MAX).value_or(0));
  options.quantize.metrics = chosen_metrics(arguments, model, data->label_kind());
  options.quantize.scoring = scoring_options(arguments, model);
  report_assumptions(model, data->read(0), arguments);

  const InterruptGuard guard;
  const TuneResult result = tune(model, *data, options);
  save_model(result.quantized.model, output);
  save_recipe(result.quantized.recipe, arguments.text("save-recipe"));
  write_report(arguments, [&](ReportOptions page) {
    page.observer.progress = nullptr;  // After an interrupt, the callback would cancel the report.
    return report_page(result, model, *data, page);
  });
  if (arguments.flag("json")) {
    print_as_json(result, output, options.strategy);
  } else {
    print_result(result);
    print_paragraph("Wrote " + output);
  }
  return conclude(result, output);
}

}  // namespace

Command tune_command() {
  return {
      .name = "tune",
      .operands = "MODEL --data PATH --max-drop 1 -o OUT.onnx|OUT.oct",
      .summary = "find the fastest quantized model within an accuracy budget",
      .description =
          "Quantizes a float model, then changes ranges and the precision of single layers until "
          "it meets the goals, for as little time on this CPU as it can. Half of the samples are "
          "kept from the search, and give the verdict. The best model is written even if the "
          "budget is missed (exit status 1) or the search is interrupted (130).",
      .example = "octavo tune net.onnx --data val/ --preset imagenet --max-drop 0.5 -o net.oct",
      .groups = with_common_options(
          {{"Goals (all that are given must hold)",
            {{"max-drop", kValue, "N",
              "from the float model's score: in points of a percentage, else in percent of it "
              "(default 1, if there is no other goal)"},
             {"target-accuracy", kValue, "N", "the score to reach, such as 76.5 for top1"},
             {"min-agreement", kValue, "PERCENT",
              "with the float model's top class or boxes; needs no labels"},
             {"min-sqnr", kValue, "DB", "against the float model's outputs; needs no labels"}}},
           {"Options",
            {{"output", kPath, "FILE", "the model to write"},
             {"samples", kValue, "N",
              "how many to use (default all); about a sixth, at most 300, calibrate"},
             {"holdout", kValue, "N", "how many of them give the verdict (default half)"},
             report_option(),
             report_images_option(),
             {"time-limit", kValue, "TIME", "for the whole run: seconds, or such as 10m or 2h"},
             {"resume", kFlag, "", "go on from OUT.checkpoint, which an unfinished run leaves"},
             {"cache", kValue, "SIZE",
              "memory for values that candidates share (default 1G; or 0)"}}},
           {"Search",
            {{"strategy", kValue, "NAME", "guided (default), sweep or halving"},
             {"raise-to", kValue, "TYPE", "guided: fp32 (default), or int16"},
             {"threshold-step", kValue, "PERCENT", "sweep: between thresholds (default 0.5)"},
             {"threshold-boundary", kValue, "PERCENT", "sweep: the lowest threshold (default 95)"},
             {"max-iter-per-node", kValue, "N", "halving: the most for a tensor (default 3)"},
             {"acc-drop-skip", kValue, "N",
              "halving: leave a tensor after a drop of more than this, in the units of --max-drop "
              "(default 5)"}}},
           data_options(),
           recipe_options(),
           recipe_file_options()}),
      .run = run_tune};
}

}  // namespace octavo::cli

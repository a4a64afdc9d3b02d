#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/options/options.h"
#include "cli/results/common.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

ExitStatus run_eval(const Arguments& arguments) {
  arguments.required("data", "give samples to score, such as a list of 'path label' lines");
  const int64_t samples = arguments.integer("samples", 1, INT32_MAX).value_or(0);
  const Model model = load_model(arguments);
  const auto data = open_data(arguments, samples);
  EvaluateOptions options{.metrics = chosen_metrics(arguments, model, data->label_kind()),
                          .observer = console_observer(),
                          .scoring = scoring_options(arguments, model)};
  if (arguments.has("reference")) {
    options.reference = compile(load_reference(arguments), compile_options(arguments));
  } else if (data->label_kind() == LabelKind::kNone) {
    refuse(
        "{}: there are no labels to score against; give --labels, or a model to compare with "
        "as --reference",
        arguments.text("data"));
  }
  report_assumptions(model, data->read(0), arguments);

  const Evaluation evaluation =
      evaluate(compile(model, compile_options(arguments)), *data, options);
  if (evaluation.metrics.empty() && !options.reference) {
    refuse("no metric applies to these labels and outputs; see --metric and --metric-output");
  }
  if (arguments.flag("json")) {
    Json json = Json::object();
    add_to_json(json, evaluation);
    print_json(json);
  } else {
    print(fmt::format("Scored {}.\n\n{}", counted(evaluation.samples, "sample"),
                      summary_table(summarize(evaluation), evaluation, "reference", "model")));
  }
  if (!evaluation.collapsed) return ExitStatus::kDone;
  report("error", "accuracy collapsed in " + evaluation.problem);
  return ExitStatus::kPoorResult;
}

}  // namespace

Command eval_command() {
  return {.name = "eval",
          .operands = "MODEL --data PATH",
          .summary = "score a model on a dataset, or against a reference model",
          .description =
              "Scores a model with the metrics that suit the dataset's labels. With a reference it "
              "also gives the distance between the two, which needs no labels. The exit status is "
              "then 1 if accuracy collapsed.",
          .example = "octavo eval net.int8.onnx --data val/labels.txt --reference net.onnx",
          .groups = with_common_options(
              {{"Options",
                {{"reference", OptionKind::kPath, "MODEL", "the model to compare with"},
                 {"samples", OptionKind::kValue, "N",
                  "how many to use, spread over the set; default: all"}}},
               data_options()}),
          .run = run_eval};
}

}  // namespace octavo::cli

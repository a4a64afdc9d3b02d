#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/commands.h"
#include "cli/options/input_files.h"
#include "cli/options/options.h"
#include "cli/options/paths.h"
#include "cli/results/common.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

// What is shown of one output.
struct OutputSummary {
  TensorInfo info;
  float min = 0;
  float max = 0;
  double mean = 0;
  std::vector<ClassScore> top;
};

// A list of names that is one short is taken to lack class 0, the background.
std::string class_name(const Strings& names, int64_t index, int64_t classes) {
  if (std::ssize(names) + 1 == classes && !names.empty()) {
    return index == 0 ? "background" : names[index - 1];
  }
  return std::ssize(names) == classes ? names[index] : "";
}

std::vector<ClassScore> best_classes(std::span<const float> scores, int64_t count,
                                     const Strings& names) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t index) {
    return std::isnan(scores[index]) ? -std::numeric_limits<float>::infinity() : scores[index];
  });
  std::vector<ClassScore> best;
  for (const int64_t index : std::span(order).first(std::min(count, std::ssize(order)))) {
    best.push_back({index, scores[index], class_name(names, index, std::ssize(scores))});
  }
  return best;
}

OutputSummary summarize_output(const Tensor& tensor, const TensorInfo& info, int64_t top,
                               const Strings& names) {
  OutputSummary summary{.info = info};
  summary.info.shape.emplace(tensor.shape().begin(), tensor.shape().end());
  const Tensor real = real_values(tensor, info);
  const auto values = real.values<float>();
  if (values.empty()) return summary;
  summary.min = std::ranges::min(values);
  summary.max = std::ranges::max(values);
  summary.mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(real.size());
  const bool scores = info.scale != 0 || name_of(info.dtype).find("float") != std::string::npos;
  const bool one_list = real.size() > 1 && std::ranges::max(real.shape()) == real.size();
  if (scores && one_list) summary.top = best_classes(values, top, names);
  return summary;
}

std::string to_text(const OutputSummary& output) {
  Table table(">><");
  if (!output.top.empty()) table.add({"class", "score"});
  for (const auto& [index, score, name] : output.top) {
    table.add({std::to_string(index), fmt::format("{:.4f}", score), name});
  }
  return wrapped("  ",
                 fmt::format("{}: {}, from {:.4g} to {:.4g}, mean {:.4g}", output.info.name,
                             to_string(output.info), output.min, output.max, output.mean),
                 4) +
         table.to_string();
}

Json summary_json(const OutputSummary& output, const Tensor& tensor) {
  Json json = {{"name", output.info.name}, {"dtype", std::string(name_of(tensor.dtype()))},
               {"shape", tensor.shape()},  {"min", output.min},
               {"max", output.max},        {"mean", output.mean}};
  if (!output.top.empty()) json["top"] = json_array(output.top, class_json);
  return json;
}

ExitStatus run_model(const Arguments& arguments) {
  if (!arguments.has("input")) refuse("an input is missing: give an image, an .npy or an .npz");
  check_output_file(arguments, "output", {".npz", ".npy"});
  const int64_t top = arguments.integer("top", 0, INT32_MAX).value_or(5);
  const Model model = load_model(arguments);
  const CompiledModel compiled = compile(model, compile_options(arguments));
  const Strings names = model.class_names();
  InferRequest request(compiled);

  std::vector<std::vector<Tensor>> kept;
  std::vector<Json> results;
  for (const InputFiles& files : input_files(arguments, model)) {
    const Sample sample = files.read(model);
    if (results.empty()) report_assumptions(model, sample, arguments);
    std::vector<Tensor> outputs;
    with_error_prefix(files.name(), [&] {
      outputs = request.run_sample(sample);
      (void)clipped_inputs(compiled, sample, console_observer());  // Warns if many are clipped.
    });
    std::string text = wrapped("", files.name(), 2);
    std::vector<Json> described;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const OutputSummary summary = summarize_output(outputs[i], compiled.outputs()[i], top, names);
      if (arguments.has("class-names") && !summary.top.empty() && summary.top[0].name.empty()) {
        report("warning",
               fmt::format("the {} class names do not fit output '{}', which has {} scores",
                           names.size(), summary.info.name, outputs[i].size()));
      }
      text += to_text(summary);
      described.push_back(summary_json(summary, outputs[i]));
    }
    if (!arguments.flag("json")) print(text);
    results.push_back({{"input", files.name()}, {"outputs", described}});
    if (arguments.has("output")) kept.push_back(std::move(outputs));
  }
  if (arguments.has("output")) {
    const InterruptGuard guard;
    save_outputs(arguments.text("output"), compiled, kept);
  }
  if (arguments.flag("json")) print_json({{"results", results}});
  return ExitStatus::kDone;
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .operands = "MODEL INPUT... [-o OUT.npz]",
      .summary = "run a model on images or tensors",
      .description =
          "Runs a model and shows its outputs, with the top classes of a classifier. An input "
          "is an image, an .npy, or an .npz keyed by input name. Files go to the model's inputs "
          "in turn, or by name as NAME=FILE; more files make more runs.",
      .example = "octavo run net.int8.onnx cat.jpg --class-names classes.txt -o out.npz",
      .groups = with_common_options(
          {{"Options",
            {{"output", OptionKind::kPath, "FILE",
              "write the outputs to an .npz, or the only one to an .npy"},
             {"top", OptionKind::kValue, "N", "how many classes to show (default 5)"},
             raw_option()}}}),
      .run = run_model,
      .takes_inputs = true};
}

}  // namespace octavo::cli

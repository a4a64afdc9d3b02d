#include "octavo/check.h"

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/options/input_files.h"
#include "cli/options/options.h"
#include "cli/options/paths.h"
#include "cli/options/report_file.h"
#include "cli/results/common.h"
#include "cli/terminal/console.h"
#include "report/result_json.h"

namespace octavo::cli {
namespace {

struct SavedFile {
  const char* option;
  CheckFile contents;
};

constexpr std::array<SavedFile, 3> kSavedFiles = {{{"output", CheckFile::kResult},
                                                   {"save-expected", CheckFile::kExpected},
                                                   {"csv", CheckFile::kCsv}}};

std::map<std::string, double> chosen_limits(const Arguments& arguments) {
  std::map<std::string, double> limits;
  arguments.each("limits", [&](const std::string& text) {
    for (std::string part : comma_separated(text)) {
      const size_t sign = part.find('=');
      if (sign == part.npos) refuse("'{}' is not NAME=PERCENT, as in max_error=5", part);
      std::replace(part.begin(), part.begin() + static_cast<int64_t>(sign), '-', '_');
      const std::string name = part.substr(0, sign);
      if (!limits.emplace(name, parse_number(part.substr(sign + 1))).second) {
        refuse("'{}' is given twice", name);
      }
    }
  });
  return limits;
}

std::optional<MetricOptions> chosen_decoder(const Arguments& arguments) {
  if (!arguments.has("decoder")) {
    for (const char* option : {"score-threshold", "nms-threshold"}) {
      if (arguments.has(option)) refuse("--{} needs --decoder", option);
    }
    return std::nullopt;
  }
  MetricOptions options{.decoder = arguments.text("decoder")};
  options.score_threshold = arguments.number("score-threshold", 0, 1).value_or(0.25);
  options.nms_threshold = arguments.number("nms-threshold", 0, 1).value_or(options.nms_threshold);
  return options;
}

std::map<std::string, Tensor> read_expected(const std::string& path) {
  std::map<std::string, Tensor> tensors;
  for (const SampleInput& array : read_sample(path).inputs) {
    if (array.kind != SampleInput::Kind::kTensor) refuse("{}: give an .npy or an .npz", path);
    tensors[array.name] = array.tensor;
  }
  if (tensors.empty()) refuse("{}: it holds no array", path);
  return tensors;
}

// Sets the input or the seed in `options`. Returns the input's name for the printed result.
std::string choose_input(const Arguments& arguments, const Model& model, CheckOptions& options) {
  const auto runs = input_files(arguments, model);
  if (runs.size() > 1) {
    refuse("give the inputs of one run; there are files for {}. 'octavo eval' takes many",
           runs.size());
  }
  if (runs.empty()) {
    if (arguments.has("expected")) {
      report("warning",
             "there is no --input, so the saved outputs must be those of the random one");
    }
    report_random_input(arguments);
    options.seed = arguments.integer("seed", 0, UINT32_MAX).value_or(0);
    return fmt::format("random input (seed {})", options.seed);
  }
  options.input = runs[0].read(model);
  report_assumptions(model, *options.input, arguments);
  return runs[0].name();
}

Tone tone_of(bool passed) { return passed ? Tone::kGood : Tone::kBad; }

std::string measure_table(const std::vector<Measure>& measures) {
  Table table("<>><");
  if (!measures.empty()) table.add({"measure", "value", "limit"});
  for (const Measure& measure : measures) {
    if (!measure.limit) {
      table.add({measure.name, fmt::format("{:.4g} ", measure.value)});
      continue;
    }
    table.add({measure.name, fmt::format("{:.3f}%", measure.value),
               fmt::format("{:g}%", *measure.limit), measure.passed() ? "pass" : "FAIL"},
              tone_of(measure.passed()));
  }
  return table.to_string();
}

std::string class_table(const OutputCheck& output) {
  if (output.top.empty()) return {};
  Table table("><><>");
  table.add({"rank", "class", "score", "expected", "score"});
  const auto title = [](const ClassScore& best) {
    return fmt::format("{}{}{}", best.index, best.name.empty() ? "" : " ", best.name);
  };
  for (size_t i = 0; i < output.top.size(); ++i) {
    const ClassScore& ours = output.top[i];
    const ClassScore& theirs = output.expected_top[i];
    table.add({std::to_string(i + 1), title(ours), fmt::format("{:.4f}", ours.score), title(theirs),
               fmt::format("{:.4f}", theirs.score)});
  }
  return "\n" + table.to_string();
}

std::string layer_table(const CheckResult& result) {
  Table table("<<>>><");
  table.add({"layer", "op", "own", "accumulated", "clipped"});
  const auto percent = [](double value) { return fmt::format("{:.2f}%", value); };
  for (const LayerCheck& layer : result.layers) {
    table.add({layer.name, layer.op, percent(layer.own_error), percent(layer.accumulated_error),
               layer.ranges.empty() ? "" : percent(layer.clipped), layer.diverges ? "FAIL" : ""},
              layer.diverges ? std::optional(Tone::kBad) : std::nullopt);
  }
  return "\nThe error of each layer\n" + table.to_string();
}

std::string conclusion(const CheckResult& result) {
  std::string counts = fmt::format("outputs passed: {} of {}",
                                   std::ranges::count(result.outputs, true, &OutputCheck::passed),
                                   result.outputs.size());
  if (!result.layers.empty()) {
    counts += fmt::format("; layers passed: {} of {}",
                          std::ranges::count(result.layers, false, &LayerCheck::diverges),
                          result.layers.size());
  }
  return fmt::format("{} ({})\n", styled(result.passed ? "PASS" : "FAIL", tone_of(result.passed)),
                     counts);
}

Json output_check_json(const OutputCheck& output) {
  Json measures = Json::object();
  for (const Measure& measure : output.measures) {
    measures[measure.name] = {
        {"value", measure.value}, {"limit", measure.limit}, {"passed", measure.passed()}};
  }
  Json json = {{"name", output.name},
               {"shape", output.shape},
               {"passed", output.passed},
               {"measures", measures}};
  if (!output.slice.empty()) json["slice"] = output.slice;
  if (!output.problem.empty()) json["problem"] = output.problem;
  if (!output.top.empty()) {
    json["top"] = json_array(output.top, class_json);
    json["expected_top"] = json_array(output.expected_top, class_json);
  }
  return json;
}

Json layer_check_json(const LayerCheck& layer) {
  return layer_json(layer, {{"clipped", layer.clipped},
                            {"diverges", layer.diverges},
                            {"wrong_channels", layer.wrong_channels}});
}

std::string to_text(const CheckResult& result) {
  std::string text;
  for (const OutputCheck& output : result.outputs) {
    const std::string shape = format_shape(output.shape);
    text +=
        "\n" +
        wrapped("", output.name + output.slice + (output.slice.empty() ? " " : " of ") + shape, 4);
    text += measure_table(output.measures) + class_table(output);
    if (!output.problem.empty()) text += wrapped("  ", output.problem, 2);
  }
  if (!result.layers.empty()) text += layer_table(result);
  for (const Finding& finding : result.findings) {
    text += "\n" + wrapped("", spell_options(finding.text, spell_as_flag)) +
            wrapped("  ", spell_options(finding.remedy, spell_as_flag), 2);
  }
  return text + "\n" + conclusion(result);
}

void print_check_json(const CheckResult& result) {
  Json json = {{"passed", result.passed},
               {"against", result.against},
               {"threads", result.engine.threads},
               {"isa", result.engine.isa},
               {"limits", result.limits},
               {"outputs", json_array(result.outputs, output_check_json)}};
  if (!result.layers.empty()) {
    const auto& first = result.first_diverging;
    json["first_diverging"] = first ? Json(result.layers[*first].name) : Json();
    json["layers"] = json_array(result.layers, layer_check_json);
  }
  json["findings"] = json_array(result.findings, finding_json);
  print_json(json);
}

ExitStatus run_check(const Arguments& arguments) {
  arguments.exclude("reference", "expected");
  arguments.exclude("input", "seed");
  for (const auto& [option, contents] : kSavedFiles) {
    check_output_file(arguments, option,
                      contents == CheckFile::kCsv ? Strings{".csv"} : Strings{".npz", ".npy"});
  }
  if (arguments.has("output") && arguments.text("output") == arguments.text("save-expected")) {
    refuse("--output and --save-expected name the same file");
  }
  check_report_file(arguments);
  CheckOptions options{.limits = chosen_limits(arguments),
                       .expected_class = arguments.integer("expected-class", 0, INT32_MAX),
                       .top = arguments.integer("top", 0, INT32_MAX).value_or(5),
                       .detections = chosen_decoder(arguments),
                       .layers = arguments.flag("layers") || arguments.has("report"),
                       .engine = compile_options(arguments),
                       .observer = console_observer()};
  if (options.limits.contains("layer_error") && !options.layers)
    refuse("--limits: layer_error goes with --layers");
  const Model model = load_model(arguments);
  if (arguments.has("reference")) options.reference = load_reference(arguments);
  arguments.each("expected",
                 [&](const std::string& path) { options.expected = read_expected(path); });
  const std::string input = choose_input(arguments, model, options);

  const CheckResult result = check(model, options);
  for (const auto& [option, contents] : kSavedFiles) {
    const InterruptGuard guard;
    if (arguments.has(option)) save_check(arguments.text(option), result, contents);
  }
  write_report(arguments, [&](const ReportOptions& page) { return report_page(result, page); });
  const std::string against = result.against == "interpreter" ? "the reference interpreter"
                                                              : arguments.text(result.against);
  if (arguments.flag("json")) {
    print_check_json(result);
  } else {
    print_paragraph(fmt::format("Against {}, on {}.", against, input));
    print(to_text(result));
  }
  return result.passed ? ExitStatus::kDone : ExitStatus::kPoorResult;
}

}  // namespace

Command check_command() {
  using enum OptionKind;
  return {
      .name = "check",
      .operands = "MODEL [--input X] [--expected Y | --reference M]",
      .summary = "pass or fail against a reference, and find the layer at fault",
      .description =
          "Runs a model on one input and judges each output against the reference interpreter, "
          "another model, or saved outputs. With --layers it names the first layer that diverges. "
          "The exit status is 1 if anything fails.",
      .example = "octavo check net.int8.onnx --reference net.onnx --input cat.jpg --layers",
      .groups = with_common_options(
          {{"What to compare",
            {{"input", kPaths, "FILE",
              "an image, .npy or .npz; repeat it, or give NAME=FILE, for several inputs"},
             {"seed", kValue, "N", "of the random input that is used without one (default 0)"},
             raw_option(),
             {"reference", kPath, "MODEL", "another model, such as the float original"},
             {"expected", kPath, "FILE", "saved outputs: an .npz keyed by name, or an .npy"},
             {"layers", kFlag, "", "also compare layer by layer; --report implies it"}}},
           {"How to judge",
            {{"limits", kValue, "NAME=P,...",
              "in percent: max_error, mean_error, l2_error, wrong_values and its tolerance; "
              "relative_error, disagreement; layer_error; box_count, unmatched, reordered, "
              "duplicates and box_tolerance"},
             {"expected-class", kValue, "N", "fail unless this is the top class"},
             {"top", kValue, "N", "how many classes to show (default 5)"},
             {"decoder", kValue, "NAME",
              "match boxes instead, read by a decoder such as yolov8, ssd or detr"},
             {"score-threshold", kValue, "F", "the least score of a box (default 0.25)"},
             {"nms-threshold", kValue, "F", "the most overlap of two boxes (default 0.6)"}}},
           {"What to write",
            {{"output", kPath, "FILE", "the model's outputs, as an .npz or .npy"},
             {"save-expected", kPath, "FILE", "the reference's outputs, likewise"},
             {"csv", kPath, "FILE", "every measure, with its limit and verdict"},
             report_option()}}}),
      .run = run_check,
      .takes_inputs = true};
}

}  // namespace octavo::cli

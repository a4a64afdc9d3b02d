#include "cli/commands/timing.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/options/ignored_options.h"
#include "cli/options/input_files.h"
#include "cli/options/options.h"
#include "cli/options/per_input.h"
#include "cli/results/common.h"
#include "cli/terminal/console.h"
#include "octavo/model_options.h"

namespace octavo::cli {
namespace {

using Shapes = std::map<std::string, Shape>;

bool is_dynamic(const TensorInfo& input) {
  return !input.shape || std::ranges::any_of(*input.shape, &Dimension::dynamic);
}

// Reads "a[1,4][1,8],b[2]" as "a[1,4],a[1,8],b[2]": a group without a name takes the one before.
std::vector<Group> shape_groups(std::string text) {
  for (size_t at = 0; (at = text.find("][", at)) != std::string::npos;) text.insert(++at, ",");
  const size_t equals = text.rfind('=');
  std::vector<Group> groups = parse_groups(text.substr(equals + 1));
  std::string name = equals == std::string::npos ? "" : text.substr(0, equals);
  for (Group& group : groups) {
    if (!group.name.empty()) name = group.name;
    group.name = name;
  }
  return groups;
}

Shape fixed_shape(const std::string& text) {
  Shape shape;
  for (const Dimension& dimension : parse_shape(text)) {
    if (dimension.dynamic()) refuse("[{}] is not fixed; give a number for each axis", text);
    shape.push_back(dimension.size);
  }
  return shape;
}

// Returns the input shapes of each run. Without --data-shape there is one run, with an empty map.
std::vector<Shapes> data_shapes(const Arguments& arguments, const std::vector<TensorInfo>& inputs) {
  std::map<std::string, std::vector<Shape>> sequences;
  size_t length = 1;
  arguments.each("data-shape", [&](const std::string& text) {
    for (const Group& group : shape_groups(text)) {
      const TensorInfo& input = inputs[find_tensor(inputs, group.name)];
      const Shape shape = fixed_shape(group.value);
      if (is_dynamic(input)) {
        sequences[input.name].push_back(shape);
        length = std::max(length, sequences[input.name].size());
      } else {
        console_observer().warning(
            fmt::format("--data-shape is ignored for input '{}', which is fixed at {}; --shape can "
                        "make it dynamic",
                        input.name, to_string(input)));
      }
    }
  });
  std::vector<Shapes> runs(length);
  for (const auto& [name, shapes] : sequences) {
    if (shapes.size() != 1 && shapes.size() != length) {
      refuse("--data-shape: input '{}' has {} shapes and another has {}; give each as many, or one",
             name, shapes.size(), length);
    }
    for (size_t run = 0; run < length; ++run) runs[run][name] = shapes[run % shapes.size()];
  }
  return runs;
}

struct NamedSample {
  std::string name;
  Sample sample;
};

// If only one input takes images, each image file is a run; benchmark_inputs() fills in the others.
std::vector<NamedSample> samples_in_files(const Arguments& arguments, const Model& model) {
  const bool one_image = std::ranges::count_if(model.inputs(), takes_images) == 1;
  std::vector<NamedSample> samples;
  for (const InputFiles& files : input_files(arguments, model)) {
    const Sample sample = files.read(model);
    const auto plain_image = [](const SampleInput& input) {
      return input.kind == SampleInput::Kind::kImage && input.name.empty();
    };
    if (!one_image || !std::ranges::all_of(sample.inputs, plain_image)) {
      samples.push_back({files.name(), sample});
      continue;
    }
    for (const SampleInput& image : sample.inputs) samples.push_back({files.name(), {{image}}});
  }
  return samples;
}

std::vector<NamedSample> read_samples(const Arguments& arguments, const Model& model,
                                      int64_t default_samples) {
  if (!arguments.has("data")) {
    for (const char* option : {"samples", "data-root"}) {
      if (arguments.has(option)) refuse("--{} applies to --data, which is not given", option);
    }
    return samples_in_files(arguments, model);
  }
  if (arguments.has("input")) refuse("give input files or --data, not both");
  const auto data =
      open_data(arguments, arguments.integer("samples", 0, INT32_MAX).value_or(default_samples));
  std::vector<NamedSample> samples;
  for (int64_t i = 0; i < data->size(); ++i) samples.push_back({data->name(i), data->read(i)});
  return samples;
}

void report_chosen_shapes(const Model& model, const Shapes& given, const std::vector<Tensor>& run) {
  const Tensor* tensor = run.data();
  for (const TensorInfo& input : model.inputs()) {
    const Shape& shape = tensor++->shape();
    if (!is_dynamic(input) || given.contains(input.name)) continue;
    report("note", fmt::format("input '{}' is {}, and is timed as {}; --shape overrides that",
                               input.name, to_string(input), format_shape(shape)));
  }
}

std::vector<std::vector<Tensor>> choose_inputs(const Model& model, const Arguments& arguments,
                                               int64_t default_samples) {
  const std::vector<Shapes> shapes = data_shapes(arguments, model.inputs());
  std::vector<NamedSample> samples = read_samples(arguments, model, default_samples);
  const bool random = samples.empty();
  if (random) samples.push_back({"random inputs"});
  random ? report_random_input(arguments) : report_assumptions(model, samples[0].sample, arguments);
  std::vector<std::vector<Tensor>> cycle;
  for (size_t run = 0; run < std::max(shapes.size(), samples.size()); ++run) {
    const NamedSample& named = samples[run % samples.size()];
    with_error_prefix(named.name, [&] {
      cycle.push_back(benchmark_inputs(model, named.sample, shapes[run % shapes.size()]));
    });
  }
  if (random) report_chosen_shapes(model, shapes[0], cycle[0]);
  return cycle;
}

}  // namespace

Workload load_workload(const Arguments& arguments, int64_t default_samples) {
  const BenchmarkOptions limits{
      .iterations = arguments.integer("iterations", 1, INT32_MAX).value_or(0),
      .seconds = arguments.number("time", 0.001, 1e6).value_or(0),
      .observer = console_observer()};
  const auto start = std::chrono::steady_clock::now();
  const Model model = load_model(arguments);
  const CompiledModel compiled = compile(model, compile_options(arguments));
  const std::chrono::duration<double, std::milli> load = std::chrono::steady_clock::now() - start;
  return {compiled, choose_inputs(model, arguments, default_samples), limits, load.count()};
}

Json shapes_json(const CompiledModel& model, const std::vector<Shape>& shapes) {
  Json json = Json::object();
  for (size_t i = 0; i < shapes.size(); ++i) json[model.inputs()[i].name] = shapes[i];
  return json;
}

Json conditions_json(const Workload& workload) {
  std::vector<Shape> shapes;
  for (const Tensor& input : workload.cycle[0]) shapes.push_back(input.shape());
  const CompileOptions& engine = workload.model.options();
  return {{"device", engine.device},
          {"threads", engine.threads},
          {"isa", engine.isa},
          {"shapes", shapes_json(workload.model, shapes)}};
}

std::vector<OptionGroup> timing_options(OptionGroup own) {
  using enum OptionKind;
  const auto groups = with_common_options(
      {std::move(own),
       {"Limits (runs go on until both are met; default: 10 runs and 2 s)",
        {{"iterations", kValue, "N", "the least number of runs"},
         {"time", kValue, "SECONDS", "the least time to run for"}}},
       {"Inputs (default: seeded random values)",
        {{"data-shape", kPerInput, "SHAPES",
          "sizes for dynamic inputs: [1,8] or a[1,8][1,64],b[1]"},
         {"data", kPath, "PATH", "a dataset to take the inputs from, as for eval"},
         {"data-root", kPath, "FOLDER", "what the paths in a list are relative to"},
         {"samples", kValue, "N", "how many (default 8, or 1 in profile; 0 for all)"},
         raw_option(),
         {"random-weights", kFlag, "", "make up weights that the model lacks"}}}});
  return mark_ignored(groups, {"class-names"}, "no class is shown");
}

}  // namespace octavo::cli

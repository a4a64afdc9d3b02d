#include "cli/options/options.h"

#include <algorithm>
#include <map>
#include <utility>

#include "cli/options/ignored_options.h"
#include "cli/options/model_optimizer.h"
#include "cli/options/paths.h"
#include "cli/options/per_input.h"
#include "cli/terminal/console.h"
#include "octavo/extension.h"
#include "octavo/model_options.h"
#include "octavo/preprocess.h"

namespace octavo::cli {
namespace {

using enum OptionKind;

OptionGroup model_options() {
  return {"Model",
          {{"shape", kPerInput, "SHAPE", "input sizes: 1,3,224,224 or a[1,?],b[1,8]"},
           {"batch", kValue, "N", "the batch size; ? makes it dynamic"},
           {"layout", kPerInput, "LAYOUT",
            "axis names: nchw, or a(nhwc),b(nc); nchw->nhwc also transposes"},
           {"inputs", kValue, "A,B", "cut the network before these tensors"},
           {"outputs", kValue, "A,B", "cut the network after these tensors"},
           {"weights", kPath, "FILE", "a separate weights file"},
           {"extension", kPaths, "LIBRARY", "load custom operators from this shared library"},
           {"class-names", kPath, "FILE", "the classes, one name a line"}}};
}

// These are the keys of ImageOptions.
OptionGroup image_options() {
  return {
      "Images (stored with a written model; NAME=VALUE sets one input's)",
      {{"preset", kPerInput, "imagenet", "resize 256, crop 224, and ImageNet's mean and scale"},
       {"mean", kPerInput, "A,B,C",
        "(pixel - mean) / scale, on 0..255, in the model's channel order"},
       {"scale", kPerInput, "A,B,C", "the divisor; one value serves all channels"},
       {"range", kPerInput, "RANGE", "0to1, neg1to1, 0to255 or neg128to127"},
       {"channel-order", kPerInput, "ORDER", "rgb (default), bgr or grey"},
       {"resize", kPerInput, "SIZE",
        "N (the shorter side), WxH, letterbox, fit-height or stretch (default)"},
       {"crop", kPerInput, "SIZE", "a centre crop of N or WxH"},
       {"central-fraction", kPerInput, "F", "keep this much of each side before resizing"},
       {"interpolation", kPerInput, "HOW", "nearest, bilinear (default), bicubic or area"},
       {"resize-style", kPerInput, "LIB", "match pillow (default) or opencv"},
       {"pad-value", kPerInput, "N", "the grey of borders (default 114; 128 for fit-height)"},
       {"size-multiple", kPerInput, "N", "round the sides that the input leaves open to this"}}};
}

OptionGroup graph_options() {
  return {"Preprocessing in the graph",
          {{"embed", kFlag, "", "make the model take uint8 NHWC RGB pixels"},
           {"mean-values", kPerInput, "VALUES", "as in Model Optimizer: [1,2,3] or a(1,2,3),b[4]"},
           {"scale-values", kPerInput, "VALUES", "the divisors, likewise"},
           {"reverse-input-channels", kFlag, "", "swap red and blue, before the mean"},
           {"source-layout", kPerInput, "LAYOUT", "the model's layout"},
           {"target-layout", kPerInput, "LAYOUT", "the caller's layout"}}};
}

OptionGroup general_options() {
  return {
      "General",
      {{"threads", kValue, "N", "the most to use; default: every core that the process may"},
       {"isa", kValue, "NAME", "the instruction set, such as scalar or avx2; default: the best"},
       {"device", kValue, "NAME", "what runs the model: cpu (default), or the naive reference"},
       {"config", kPath, "FILE", "a YAML file of options, which flags override"},
       {"json", kFlag, "", "print the result as one JSON object"}}};
}

void report_guesses(const Model& model) {
  for (const TensorInfo& input : model.inputs()) {
    if (input.layout.empty() && takes_images(input))
      note_layout_guess(console_observer(), input, guess_layout(input));
  }
}

// Returns the names of the image options that are given. Beside Model Optimizer's options, --scale
// is one of those instead.
Strings given_image_options(const Arguments& arguments) {
  Strings names;
  for (const Option& option : image_options().options) {
    if (option.name == "scale" && uses_model_optimizer(arguments)) continue;
    if (arguments.has(option.name)) names.emplace_back(option.name);
  }
  return names;
}

std::map<std::string, ImageOptions> parse_image_options(const Arguments& arguments) {
  std::map<std::string, ImageOptions> by_input;
  for (const std::string& key : given_image_options(arguments)) {
    for_each_group(arguments, key, [&](const Group& group) {
      if (!by_input[group.name].emplace(key, group.value).second)
        refuse("it is given twice for one input");
    });
  }
  return by_input;
}

void refuse_if_given(const Arguments& arguments, std::string_view option, std::string_view reason) {
  if (arguments.has(option)) refuse("--{} does not apply: {}; leave it out", option, reason);
}

// Whether an input is uint8, as after --embed, where the graph itself preprocesses the pixels.
bool takes_pixels(const Model& model) {
  return std::ranges::count(model.inputs(), DType::kUInt8, &TensorInfo::dtype) > 0;
}

void check_metric_options(const Arguments& arguments, const Strings& metrics) {
  const auto require = [&](std::string_view option, std::string_view metric) {
    if (arguments.has(option) && std::ranges::count(metrics, metric, in_lower_case) == 0)
      refuse("--{} goes with --metric {}", option, metric);
  };
  // Without labels, the decoder serves the comparison of the two models' boxes.
  if (!metrics.empty()) require("decoder", "map");
  for (const char* option : {"score-threshold", "nms-threshold"}) require(option, "map");
  require("ignore-label", "miou");
  if (metrics.empty() && arguments.has("metric-output"))
    refuse("--metric-output needs a metric; give labels, or --metric");
}

ReadOptions read_options(const Arguments& arguments) {
  ReadOptions options{.observer = console_observer()};
  if (arguments.has("inputs")) options.inputs = comma_separated(arguments.text("inputs"));
  if (arguments.has("outputs")) options.outputs = comma_separated(arguments.text("outputs"));
  for_each_group(arguments, "shape", [&](const Group& group) {
    if (!options.shapes.emplace(group.name, parse_shape(group.value)).second) {
      refuse("an input is given two shapes; name each, as in a[1,8],b[1,8]");
    }
  });
  return options;
}

// Parsing a group strips its brackets. In a[n,c,h,w] they also mark a list of axis names, so they
// are put back.
std::string layout_of(const Group& group) {
  const bool list = group.value.find(',') != std::string::npos && !group.value.starts_with('[') &&
                    group.value.find("->") == std::string::npos;
  return list ? "[" + group.value + "]" : group.value;
}

// Reads --layout, --source-layout (the model's layouts) and --target-layout (the caller's).
void parse_layouts(const Arguments& arguments, std::vector<LayoutOption>& sources,
                   std::vector<LayoutOption>& targets) {
  arguments.exclude("layout", "source-layout");
  arguments.exclude("layout", "target-layout");
  for_each_group(arguments, "layout", [&](const Group& group) {
    const std::string text = layout_of(group);
    const size_t arrow = text.find("->");
    if (arrow != std::string::npos)
      targets.push_back({.name = group.name, .target = Layout(text.substr(arrow + 2))});
    if (arrow != 0) sources.push_back({group.name, Layout(text.substr(0, arrow))});
  });
  for_each_group(arguments, "source-layout", [&](const Group& group) {
    sources.push_back({group.name, Layout(layout_of(group))});
  });
  for_each_group(arguments, "target-layout", [&](const Group& group) {
    targets.push_back({.name = group.name, .target = Layout(layout_of(group))});
  });
}

DType parse_type(const std::string& name) {
  Strings names;
  for (int i = 0; i <= static_cast<int>(DType::kBool); ++i) {
    if (names.emplace_back(name_of(static_cast<DType>(i))) == name) return static_cast<DType>(i);
  }
  refuse("'{}' is not a type; they are: {}", name, joined(names));
}

RawFormat parse_raw_format(const std::string& text) {
  const Strings parts = comma_separated(text);
  RawFormat format{.dtype = parse_type(in_lower_case(parts[0]))};
  if (parts.size() == 1) return format;
  format.scale = static_cast<float>(parse_number(parts[1]));
  const int64_t zero_point = parts.size() > 2 ? parse_integer(parts[2]) : 0;
  if (parts.size() > 3 || format.scale <= 0 || !std::in_range<int32_t>(zero_point)) {
    refuse("expected a type, a scale above 0 and a zero point, as in int8,0.5,83");
  }
  format.zero_point = static_cast<int32_t>(zero_point);
  return format;
}

}  // namespace

std::vector<OptionGroup> with_common_options(std::vector<OptionGroup> own) {
  own.insert(own.end(), {model_options(), image_options(), graph_options(), general_options()});
  return own;
}

Option raw_option() {
  return {"raw", kValue, "TYPE[,SCALE,ZERO]",
          "what .bin files hold, such as float32 or int8,0.5,83; default: the input's own type"};
}

std::optional<RawFormat> raw_format(const Arguments& arguments) {
  std::optional<RawFormat> format;
  arguments.each("raw", [&](const std::string& text) { format = parse_raw_format(text); });
  return format;
}

OptionGroup modelless_options() {
  OptionGroup group = general_options();
  std::erase_if(group.options, [](const Option& option) {
    return option.name != "threads" && option.name != "config" && option.name != "json";
  });
  return group;
}

OptionGroup data_options() {
  return {
      "Data",
      {{"data", kPath, "PATH",
        "a folder of images, of class folders or of .npz files; a list of 'path label' lines; "
        "an .npy, .npz or .csv; a COCO .json; a YOLO data.yaml"},
       {"data-root", kPath, "FOLDER", "what the paths in a list are relative to"},
       {"split", kValue, "NAME", "train, val or test, for data that has splits"},
       {"labels", kPath, "PATH", "labels that are kept apart; a CSV's column; or none"},
       {"label-offset", kValue, "N", "added to each label; 1 where class 0 is background"},
       raw_option(),
       {"skip-bad", kFlag, "", "leave out unreadable samples, and count them"},
       {"metric", kValue, "A,B", "top1, top5, map, miou, mae or rmse; default: by the labels"},
       {"metric-output", kValue, "NAME", "the output that is scored; default: the first"},
       {"decoder", kValue, "NAME", "of boxes, such as yolov8, ssd or detr; default: by the model"},
       {"score-threshold", kValue, "F", "for map: the least score of a box (default 0.001)"},
       {"nms-threshold", kValue, "F", "for map: the most overlap of two boxes (default 0.6)"},
       {"ignore-label", kValue, "N", "for miou: pixels that do not count (default 255)"}}};
}

void configure_model(Model& model, const Arguments& arguments) {
  // OpenVINO Model Optimizer's options apply after the source layouts, and before the targets.
  ModelOptions before{.observer = console_observer()};
  ModelOptions after{.strict = true, .observer = console_observer()};
  parse_layouts(arguments, before.layouts, after.layouts);
  arguments.each("batch", [&](const std::string& text) { before.batch = parse_dimension(text); });
  if (arguments.has("class-names"))
    before.class_names = read_class_names(arguments.text("class-names"));
  model = apply_model_options(model, before);
  apply_model_optimizer(model, arguments);
  after.image_options = parse_image_options(arguments);
  model = apply_model_options(model, after);
}

Model load_unembedded_model(const Arguments& arguments) {
  (void)resolved(compile_options(arguments));
  for (const std::string& path : arguments.all("extension")) load_extension(path);
  ReadOptions options = read_options(arguments);
  options.weights = arguments.text("weights");
  options.random_weights = arguments.flag("random-weights");
  Model model = read_model(arguments.text("model"), options);
  configure_model(model, arguments);
  if (arguments.flag("embed")) report_guesses(model);
  return model;
}

Model load_model(const Arguments& arguments) {
  const Model model = load_unembedded_model(arguments);
  return arguments.flag("embed") ? embed_image_options(model) : model;
}

Model load_reference(const Arguments& arguments) {
  Model model = read_model(arguments.text("reference"), read_options(arguments));
  configure_model(model, arguments);
  return model;
}

CompileOptions compile_options(const Arguments& arguments) {
  return {.threads = static_cast<int>(arguments.integer("threads", 0, 1024).value_or(0)),
          .isa = arguments.text("isa"),
          .device = arguments.text("device")};
}

std::shared_ptr<Dataset> open_data(const Arguments& arguments, int64_t samples, DatasetUse use) {
  const std::string path = arguments.text("data");
  if (is_folder(path) || path.ends_with(".npy") || path.ends_with(".npz"))
    refuse_if_given(arguments, "data-root", "the data is not a list of paths");
  auto data = open_dataset(
      path,
      {.labels = arguments.text("labels"),
       .data_root = arguments.text("data-root"),
       .class_names = arguments.text("class-names"),
       .label_offset = arguments.integer("label-offset", -1000000, 1000000).value_or(0),
       .samples = samples,
       .skip_bad = arguments.flag("skip-bad"),
       .threads = compile_options(arguments).threads,
       .raw = raw_format(arguments),
       .split = arguments.text("split"),
       .use = use},
      console_observer());
  if (data->label_kind() == LabelKind::kNone || data->label_kind() == LabelKind::kValues)
    refuse_if_given(arguments, "label-offset", "the data has no class numbers");
  return data;
}

MetricOptions scoring_options(const Arguments& arguments, const Model& model) {
  MetricOptions options{.decoder = arguments.text("decoder")};
  arguments.each("metric-output", [&](const std::string& name) {
    options.output = static_cast<int>(find_tensor(model.outputs(), name));
  });
  options.score_threshold =
      arguments.number("score-threshold", 0, 1).value_or(options.score_threshold);
  options.nms_threshold = arguments.number("nms-threshold", 0, 1).value_or(options.nms_threshold);
  options.ignore_label =
      arguments.integer("ignore-label", -1, 65535).value_or(options.ignore_label);
  return options;
}

std::optional<std::vector<MetricFactory>> chosen_metrics(const Arguments& arguments,
                                                         const Model& model, LabelKind labels) {
  // The library may drop labels that do not fit, unless metrics are named. Labels that the user
  // asked for must be used, so --labels names the default metrics.
  const Strings keys = {"metric",        "metric-output", "decoder", "score-threshold",
                        "nms-threshold", "ignore-label",  "labels"};
  if (std::ranges::none_of(keys, [&](auto& key) { return arguments.has(key); }))
    return std::nullopt;
  const MetricOptions options = scoring_options(arguments, model);
  const Strings names =
      arguments.has("metric") ? comma_separated(arguments.text("metric")) : default_metrics(labels);
  std::vector<MetricFactory> factories;
  for (const std::string& name : names) {
    factories.emplace_back([name, options] { return make_metric(name, options); });
    factories.back()();  // A misspelt name should fail now, not after the work.
  }
  check_metric_options(arguments, names);
  return factories;
}

void report_assumptions(const Model& model, const Sample& sample, const Arguments& arguments) {
  using enum SampleInput::Kind;
  const auto has = [&](SampleInput::Kind kind) {
    return std::ranges::count(sample.inputs, kind, &SampleInput::kind) > 0;
  };
  if (!has(kValues)) refuse_if_given(arguments, "raw", "the samples are not raw files");
  if (has(kImage)) {
    if (!arguments.flag("embed")) report_guesses(model);
    for (const TensorInfo& input : model.inputs()) {
      if (const auto source = model.image_options_source(input.name))
        report("note", fmt::format("the preprocessing of '{}' is from {}", input.name, *source));
    }
  } else if (!arguments.flag("embed") || !takes_pixels(model)) {
    if (const Strings given = given_image_options(arguments); !given.empty()) {
      refuse(
          "--{} applies to images, but these samples are tensors, which are fed as they are; "
          "leave it out, and save the tensors as the model takes them",
          given[0]);
    }
  }
}

void report_random_input(const Arguments& arguments) {
  warn_if_given(arguments, "raw", "the input is random");
  const Strings given = given_image_options(arguments);
  if (given.empty() || arguments.flag("embed")) return;
  report("warning", fmt::format("--{} applies to images; the input is a random tensor", given[0]));
}

}  // namespace octavo::cli

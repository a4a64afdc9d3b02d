#include "octavo/check.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/progress.h"
#include "base/strided_copy.h"
#include "base/text.h"
#include "eval/check/check_outputs.h"
#include "eval/check/findings.h"
#include "eval/layers/compare_layers.h"
#include "eval/sample_runner.h"
#include "eval/verdict/verdict.h"
#include "interp/interpreter.h"
#include "octavo/benchmark.h"
#include "octavo/evaluate.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {
namespace {

using Tensors = std::vector<Tensor>;

// The sample holds real numbers, so that it also suits a float reference of an integer model.
Sample random_sample(const Model& model, uint32_t seed) {
  const std::vector<TensorInfo> inputs = model.inputs();
  Sample sample;
  for (const Tensor& tensor : random_inputs(model, seed)) {
    const TensorInfo& info = inputs[sample.inputs.size()];
    sample.inputs.push_back({info.scale != 0 ? real_values(tensor, info) : tensor});
  }
  return sample;
}

bool is_quantized(const Model& model) { return summarize(model).precision.starts_with("int"); }

// If the sample is a tensor instead of an image, the input itself stands for the image.
ImagePlacement placement_of(const Model& model, const Feed& feed) {
  if (feed.placement.input_width > 0 || feed.tensors.empty()) return feed.placement;
  const TensorInfo info = model.inputs()[0];
  const Layout layout = info.layout.empty() ? guess_layout(info) : info.layout;
  const Tensor& input = feed.tensors[0];
  const auto side = [&](const char* axis) {
    return layout.has(axis) ? input.shape()[axis_of(layout, axis, input.rank())] : 1;
  };
  return {side("W"), side("H"), side("W"), side("H")};
}

// Another framework may leave out axes of size 1, or keep its channels at the other end.
Tensor in_shape_of(const Tensor& result, const Tensor& expected) {
  if (squeezed(result.shape()) == squeezed(expected.shape())) {
    return expected.reshaped(result.shape());
  }
  if (expected.rank() < 4) return expected;
  for (const Ints& order :
       {to_channels_first(expected.rank()), to_channels_last(expected.rank())}) {
    if (permuted(expected.shape(), order) == result.shape()) return transposed(expected, order);
  }
  return expected;
}

class Checker {
 public:
  Checker(const Model& model, const CheckOptions& options)
      : model_(model),
        options_(options),
        outputs_(model.outputs()),
        pair_(model, options.reference),
        sample_(options.input ? *options.input : random_sample(model, options.seed)) {}

  CheckResult run() {
    const bool quantized =
        is_quantized(model_) || (options_.reference && is_quantized(*options_.reference));
    const bool saved = !options_.expected.empty();
    result_.against = options_.reference ? "reference" : saved ? "expected" : "interpreter";
    Limits limits = default_limits(quantized);
    // Rounding errors add up across layers, but within one layer the engine must be nearly exact.
    if (!options_.reference) limits["layer_error"] = default_limits(false).at("layer_error");
    result_.limits = with_overrides(limits, options_.limits);
    result_.engine = resolved(options_.engine);
    judge_outputs();
    refuse_unused_limits();
    const bool outputs_passed = std::ranges::all_of(result_.outputs, &OutputCheck::passed);
    if (options_.layers) judge_layers();
    result_.passed = outputs_passed && !result_.first_diverging;
    if (!outputs_passed && !result_.first_diverging) explain_failure();
    add_clipped_input(clipped_inputs_, result_.findings);
    if (!result_.passed && quantized && options_.reference && !options_.input) {
      result_.findings.push_back(
          {"The input is random, and so unlike the samples that set the model's ranges.",
           "Give a real one with `input`."});
    }
    return std::move(result_);
  }

 private:
  template <class Run>
  Tensors run_on(const Model& model, const Batcher& batcher, const Run& infer) const {
    const Feed converted = batcher.convert(sample_);
    // Comparing the engine with the interpreter is valid for any pixel range, so it needs none.
    if (options_.reference || !options_.expected.empty()) batcher.require_pixel_range(sample_);
    const Batch batch = batcher.batch({&converted, 1});
    Tensors outputs = batcher.outputs_of(infer(batch.tensors), batch, 0);
    const std::vector<TensorInfo> infos = model.outputs();
    return as_real(std::move(outputs), infos);
  }

  // Returns the counterpart of each output: by name, or else by position if no name is shared.
  Tensors counterparts(const std::vector<TensorInfo>& infos, const Tensors& tensors,
                       bool ordered) const {
    const auto match = [&](const TensorInfo& info) { return try_find_tensor(infos, info.name); };
    const bool unnamed =
        std::ranges::none_of(outputs_, [&](auto& info) { return bool(match(info)); });
    if (unnamed && infos.size() == outputs_.size() && (ordered || infos.size() == 1))
      return tensors;
    Tensors found;
    for (const TensorInfo& output : outputs_) {
      if (!match(output)) {
        Strings names;
        for (const TensorInfo& info : infos) names.push_back(fmt::format("'{}'", info.name));
        fail("there is nothing for output '{}', only {}; rename them, or choose with `outputs`",
             output.name, join(names, ", "));
      }
      found.push_back(tensors[*match(output)]);
    }
    return found;
  }

  Tensors saved_outputs() const {
    std::vector<TensorInfo> infos;
    Tensors tensors;
    for (const auto& [name, tensor] : options_.expected) {
      infos.push_back({.name = name});
      tensors.push_back(tensor);
    }
    tensors = counterparts(infos, tensors, /*ordered=*/false);
    return as_real(std::move(tensors), outputs_);
  }

  // `change` maps the sample's inputs to the inputs to run on.
  template <class Change>
  Tensors reference_outputs(const CompiledModel& compiled, const Change& change) const {
    const Model& other = *options_.reference;
    const Tensors outputs = run_on(other, pair_.reference_batcher(), [&](const Tensors& x) {
      return InferRequest(compiled).run(change(x));
    });
    return counterparts(other.outputs(), outputs, /*ordered=*/true);
  }

  void run_reference(OutputsOfRun& run) const {
    const CompiledModel compiled = compile(*options_.reference, result_.engine);
    std::vector<Tensors> probes;
    run.expected = reference_outputs(compiled, [&](const Tensors& inputs) {
      if (is_quantized(model_)) probes = probe_inputs(inputs);
      return inputs;
    });
    try {
      for (const Tensors& probe : probes)
        run.probed.push_back(reference_outputs(compiled, [&](const Tensors&) { return probe; }));
    } catch (const Error& error) {
      // A float input may be a size or a scale, which cannot take any value.
      if (error.kind() == ErrorKind::kInternal) throw;
      run.probed.clear();
    }
  }

  void find_expected(OutputsOfRun& run) const {
    if (!options_.expected.empty()) {
      run.expected = at_place("the expected outputs", [&] { return saved_outputs(); });
    } else if (options_.reference) {
      at_place("the reference", [&] { run_reference(run); });
    } else {
      run.expected = run_on(model_, pair_.batcher(), [&](const Tensors& inputs) {
        return interpret(graph_of(model_), inputs);
      });
    }
  }

  void judge_outputs() {
    const CompiledModel compiled = compile(model_, result_.engine);
    const auto infer = [&](const Tensors& x) { return InferRequest(compiled).run(x); };
    OutputsOfRun run{.result = run_on(model_, pair_.batcher(), infer),
                     .placement = placement_of(model_, pair_.batcher().convert(sample_))};
    find_expected(run);
    if (options_.input) clipped_inputs_ = clipped_inputs(compiled, sample_).value_or(0);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      run.expected[i] = in_shape_of(run.result[i], run.expected[i]);
      result_.result[outputs_[i].name] = run.result[i];
      result_.expected[outputs_[i].name] = run.expected[i];
    }
    result_.outputs =
        check_outputs(model_, run, comparison_hints(compiled, compiled, LabelKind::kNone, {}),
                      result_.limits, options_);
  }

  void refuse_unused_limits() const {
    std::set<std::string> used;
    for (const OutputCheck& output : result_.outputs) {
      // An output of the wrong shape has no measures. Report that failure, not an unused limit.
      if (output.measures.empty()) return;
      for (const Measure& measure : output.measures) used.insert(measure.name);
    }
    if (used.contains("wrong_values")) used.insert("tolerance");
    if (used.contains("unmatched")) used.insert("box_tolerance");
    if (options_.layers) used.insert("layer_error");
    for (const auto& [name, limit] : options_.limits) {
      if (used.contains(name)) continue;
      fail("the limit {} does not apply: no output of this model is measured by it; leave it out",
           name);
    }
  }

  void judge_layers() {
    if (!options_.expected.empty()) {
      warn(options_.observer,
           "saved outputs say nothing of inner values, so the layers are compared with the "
           "reference interpreter");
    }
    result_.layers = pair_.compare_layers({sample_}, {.isa = parse_isa(result_.engine.isa),
                                                      .threads = result_.engine.threads,
                                                      .observer = options_.observer,
                                                      .limit = result_.limits.at("layer_error")});
    const auto& layers = result_.layers;
    if (layers.empty()) {
      fail(
          "there are no layers to compare: the two share no float value of the same name and "
          "shape; give the model that this one was made from, or leave out `layers`");
    }
    const auto first = std::ranges::find_if(layers, &LayerCheck::diverges);
    if (first != layers.end()) result_.first_diverging = first - layers.begin();
    result_.findings = layer_findings(layers, !options_.reference);
  }

  // Adds a finding for outputs that fail although no layer diverges.
  void explain_failure() {
    const auto close = [](const OutputCheck& output) {
      return std::ranges::all_of(output.measures, &Measure::passed);
    };
    auto& findings = result_.findings;
    if (std::ranges::all_of(result_.outputs, close)) {
      findings.push_back({"No measure is over its limit, but a shape or the top class is wrong.",
                          "Check the input and its preprocessing, and whether class 0 is the "
                          "background."});
    } else if (!options_.expected.empty()) {
      findings.push_back({"The outputs differ from the saved ones.",
                          "Check that those were made from this very input, preprocessed in the "
                          "same way. `outputs` cuts the model at an inner tensor that you saved."});
    } else if (!options_.layers) {
      findings.push_back({"The outputs differ by more than the limits allow.",
                          "Run again with `layers` to see where the difference arises."});
    } else if (!options_.reference) {
      findings.push_back(
          {"No layer diverges: small roundings add up, or optimizing the graph "
           "changed its results.",
           "Cut the model with `outputs` to see where the difference begins."});
    }
  }

  const Model& model_;
  const CheckOptions& options_;
  std::vector<TensorInfo> outputs_;
  ModelPair pair_;
  Sample sample_;
  CheckResult result_;
  double clipped_inputs_ = 0;
};

}  // namespace

CheckResult check(const Model& model, const CheckOptions& options) {
  if (options.reference && !options.expected.empty()) {
    fail("give a reference model or expected outputs, not both");
  }
  if (options.top < 0) fail("the number of classes to list is negative");
  return Checker(model, options).run();
}

}  // namespace octavo

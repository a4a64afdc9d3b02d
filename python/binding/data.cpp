// Binds datasets and evaluation, and adapts Python's datasets, metrics and progress reporters to
// the library's interfaces.
#include <chrono>

#include "octavo/shards.h"
#include "octavo/streaming_evaluator.h"
#include "octavo/synth.h"
#include "types.h"

namespace octavo::python {

OCTAVO_WORDS(SampleInput::Kind, "tensor", "image", "values", "bytes");
OCTAVO_RECORD(SampleInput, tensor, kind, name);
OCTAVO_RECORD(Box, left, top, width, height);
OCTAVO_RECORD(LabelledBox, box, label, crowd);
OCTAVO_RECORD(Annotation, label, boxes, target);
OCTAVO_RECORD(ImagePlacement, image_width, image_height, input_width, input_height, scale_x,
              scale_y, offset_x, offset_y);
OCTAVO_RECORD(Outcome, index, outputs, reference, truth, placement, decoder, named_classes);
OCTAVO_RECORD(RawFormat, dtype, scale, zero_point);
OCTAVO_WORDS(DatasetUse, "scoring", "calibration", "quantization");
OCTAVO_RECORD(DatasetOptions, labels, data_root, class_names, label_offset, samples, skip_bad,
              threads, raw, split, use);
OCTAVO_RECORD(SynthOptions, samples, width, height, seed);
OCTAVO_RECORD(EvaluateOptions, metrics, reference, observer, scoring);
OCTAVO_RECORD(ShardOutcomes, model, reference);

Sample Convert<Sample>::load(nb::handle object, Call& call) {
  if (!nb::isinstance(object, package_class("Sample"))) refuse(object, call, "an octavo.Sample");
  return {from_python<std::vector<SampleInput>>(object.attr("inputs"), call),
          from_python<Annotation>(object.attr("truth"), call)};
}

nb::object Convert<Sample>::cast(const Sample& sample) {
  return package_class("Sample")(to_python(sample.inputs), to_python(sample.truth));
}

std::vector<Score> Convert<std::vector<Score>>::load(nb::handle object, Call& call) {
  call.field = "a metric's scores";
  if (!nb::isinstance<nb::dict>(object)) refuse(object, call, "a dict of numbers by name");
  std::vector<Score> scores;
  for (const auto [name, value] : nb::borrow<nb::dict>(object))
    scores.push_back({from_python<std::string>(name, call), from_python<double>(value, call)});
  return scores;
}

nb::object Convert<std::vector<Score>>::cast(const std::vector<Score>& scores) {
  nb::dict dict;
  for (const Score& score : scores) dict[to_python(score.name)] = score.value;
  return dict;
}

namespace {

// A Python object whose methods the library's threads call through a CallbackServer.
class Remote {
 public:
  Remote(nb::handle object, SharedServer server)
      : object_(keep(object)), server_(std::move(server)) {}

  template <class Result, class... Arguments>
  Result ask(const char* method, const Arguments&... arguments) const {
    Result result{};
    server_->call([&] {
      Call call{.opened = server_, .field = method};
      result = from_python<Result>(attribute(method)(to_python(arguments)...), call);
    });
    return result;
  }

  nb::object attribute(const char* name) const { return nb::handle(object_.get()).attr(name); }
  const SharedServer& server() const { return server_; }

 private:
  Reference object_;
  SharedServer server_;
};

class PythonDataset : public Dataset {
 public:
  PythonDataset(nb::handle dataset, const SharedServer& server)
      : remote_(dataset, server), size_(static_cast<int64_t>(nb::len(dataset))) {
    Call call{.field = "label_kind"};
    label_kind_ = from_python<LabelKind>(dataset.attr("label_kind"), call);
  }

  int64_t size() const override { return size_; }
  LabelKind label_kind() const override { return label_kind_; }
  Sample read(int64_t index) const override { return remote_.ask<Sample>("read", index); }
  std::string name(int64_t index) const override { return remote_.ask<std::string>("name", index); }

 private:
  Remote remote_;
  int64_t size_;
  LabelKind label_kind_ = LabelKind::kNone;
};

class PythonMetric : public Metric {
 public:
  PythonMetric(nb::handle metric, const SharedServer& server)
      : remote_(metric, server), higher_is_better_(nb::bool_(metric.attr("higher_is_better"))) {}

  void add(const Outcome& outcome) override { remote_.ask<bool>("add", outcome); }
  std::vector<Score> scores() const override { return remote_.ask<std::vector<Score>>("scores"); }
  bool higher_is_better() const override { return higher_is_better_; }

 private:
  Remote remote_;
  bool higher_is_better_;
};

// Passes on the start and the end of each stage, and at most ten updates a second between them.
class PythonProgress {
 public:
  explicit PythonProgress(Remote reporter) : reporter_(std::move(reporter)) {}

  bool operator()(std::string_view stage, int64_t done, int64_t total) {
    constexpr std::chrono::milliseconds kInterval(100);
    if (reporter_.server()->cancelled() || stopped_) return false;
    const auto now = std::chrono::steady_clock::now();
    if (done != 0 && done != total && now < last_ + kInterval) return true;
    last_ = now;
    stopped_ = reporter_.ask<bool>("advance", std::string(stage), done, total);
    return !stopped_;
  }

 private:
  Remote reporter_;
  std::chrono::steady_clock::time_point last_;
  bool stopped_ = false;
};

// A Python function that returns the next shard, or None after the last.
template <class Shard>
using NextShard = std::function<std::optional<Shard>()>;

// The whole loop is one call, because Python's metrics and reporters can be called back only during
// the call that converted them.
template <class Shard>
Evaluation evaluate_shards(const CompiledModel& model, const Dataset& probe,
                           const EvaluateOptions& options, int64_t total,
                           const NextShard<Shard>& next) {
  StreamingEvaluator evaluator(model, probe, options, total);
  while (std::optional<Shard> shard = next()) evaluator.add(std::move(*shard));
  return evaluator.conclude();
}

auto described(const SharedDataset& dataset) {
  return std::tuple(dataset, dataset->size(), dataset->label_kind());
}

}  // namespace

template <class Shard>
struct Convert<NextShard<Shard>> {
  static NextShard<Shard> load(nb::handle object, Call& call) {
    return [next = Remote(object, call.server())] {
      return next.ask<std::optional<Shard>>("__call__");
    };
  }
};

Observer Convert<Observer>::load(nb::handle object, Call& call) {
  const Remote remote(object, call.server());
  return {PythonProgress(remote),
          [remote](std::string_view message) { remote.ask<bool>("warn", std::string(message)); }};
}

SharedDataset Convert<SharedDataset>::load(nb::handle object, Call& call) {
  if (nb::hasattr(object, "_native")) return native_of<SharedDataset>(object, call, "a dataset");
  return std::make_shared<PythonDataset>(object, call.server());
}

MetricFactory Convert<MetricFactory>::load(nb::handle object, Call& call) {
  if (nb::isinstance<nb::tuple>(object)) {
    const auto name = from_python<std::string>(object[0], call);
    const auto options = from_python<MetricOptions>(object[1], call);
    (void)make_metric(name, options);  // A misspelt name should fail now, not after the work.
    return [name, options] { return make_metric(name, options); };
  }
  return [remote = Remote(object, call.server())] {
    std::unique_ptr<Metric> metric;
    remote.server()->call([&] {
      metric = std::make_unique<PythonMetric>(remote.attribute("__call__")(), remote.server());
    });
    return metric;
  };
}

void define_data(nb::module_& module) {
  define(
      module, "open_dataset",
      +[](Text path, const DatasetOptions& options, const Observer& observer) {
        return described(open_dataset(path, options, observer));
      });
  define(
      module, "synthetic_images",
      +[](const SynthOptions& options) { return described(synthetic_images(options)); });
  define(
      module, "make_shard", +[](const SharedDataset& dataset, const std::vector<int64_t>& indices) {
        return described(make_shard(dataset, indices));
      });
  define_as<Sample, SharedDataset, int64_t>(module, "read", &Dataset::read);
  define_as<std::string, SharedDataset, int64_t>(module, "sample_name", &Dataset::name);
  define(module, "sample_key", sample_key);
  define(module, "spread_samples", spread_samples);
  define(module, "read_sample", read_sample);
  define(module, "read_class_names", read_class_names);

  define(module, "default_metrics", default_metrics);
  define(module, "evaluate", evaluate);
  define(module, "evaluate_datasets", evaluate_shards<DatasetArgument>);
  define(module, "evaluate_outcomes", evaluate_shards<ShardOutcomes>);
  define(
      module, "run_shard",
      +[](const CompiledModel& model, const Dataset& shard, const EvaluateOptions& options) {
        const ShardOutcomes outcomes = run_shard(model, shard, options);
        return std::tuple(outcomes.model, outcomes.reference);
      });
  define(
      module, "summarize_evaluation", +[](const Evaluation& scores) { return summarize(scores); });
}

}  // namespace octavo::python

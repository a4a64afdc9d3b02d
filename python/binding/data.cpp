// Datasets, metrics and observers: the library's for Python, and Python's for the library.
#include <chrono>

#include "octavo/shards.h"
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

MetricFactory Convert<MetricFactory>::load(nb::handle object, Call& call) {
  if (!nb::isinstance<nb::tuple>(object)) return metric_factory_of(object, call.session());
  return [name = from_python<std::string>(object[0], call),
          options = from_python<MetricOptions>(object[1], call)] {
    return make_metric(name, options);
  };
}

namespace {

// A Python object whose methods any thread of a session may call.
class Remote {
 public:
  Remote(nb::handle object, SharedSession session)
      : object_(keep(object)), session_(std::move(session)) {}

  template <class Result, class... Arguments>
  Result ask(const char* method, const Arguments&... arguments) const {
    Result result{};
    session_->call([&] {
      Call call{.field = method};
      result = from_python<Result>(attribute(method)(to_python(arguments)...), call);
    });
    return result;
  }

  nb::object attribute(const char* name) const { return nb::handle(object_.get()).attr(name); }
  const SharedSession& session() const { return session_; }

 private:
  Reference object_;
  SharedSession session_;
};

class PythonDataset : public Dataset {
 public:
  PythonDataset(nb::handle dataset, const SharedSession& session)
      : remote_(dataset, session), size_(static_cast<int64_t>(nb::len(dataset))) {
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
  PythonMetric(nb::handle metric, const SharedSession& session)
      : remote_(metric, session), higher_is_better_(nb::bool_(metric.attr("higher_is_better"))) {}

  void add(const Outcome& outcome) override { remote_.ask<bool>("add", outcome); }
  std::vector<Score> scores() const override { return remote_.ask<std::vector<Score>>("scores"); }
  bool higher_is_better() const override { return higher_is_better_; }

 private:
  Remote remote_;
  bool higher_is_better_;
};

// Passes on the start and the end of each stage, and a few of the steps between.
class PythonProgress {
 public:
  explicit PythonProgress(Remote reporter) : reporter_(std::move(reporter)) {}

  bool operator()(std::string_view stage, int64_t done, int64_t total) {
    constexpr std::chrono::milliseconds kInterval(100);
    if (reporter_.session()->cancelled() || stopped_) return false;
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

// A built-in metric, for outcomes that Python gathers.
struct GuardedMetric {
  std::mutex mutex;
  std::unique_ptr<Metric> metric;
};

using SharedMetric = std::shared_ptr<GuardedMetric>;

}  // namespace

template <>
struct Convert<SharedMetric> {
  static SharedMetric load(nb::handle object, Call& call) {
    return native_of<SharedMetric>(object, call, "a built-in metric");
  }
  static nb::object cast(const SharedMetric& metric) { return native(metric); }
};

template <>
struct Convert<ShardComparison> {
  static ShardComparison load(nb::handle object, Call& call) {
    return native_of<ShardComparison>(object, call, "a comparison");
  }
  static nb::object cast(const ShardComparison& comparison) { return native(comparison); }
};

Observer observer_of(nb::handle reporter, const SharedSession& session) {
  const Remote remote(reporter, session);
  return {PythonProgress(remote),
          [remote](std::string_view message) { remote.ask<bool>("warn", std::string(message)); }};
}

std::shared_ptr<Dataset> dataset_of(nb::handle dataset, const SharedSession& session) {
  return std::make_shared<PythonDataset>(dataset, session);
}

MetricFactory metric_factory_of(nb::handle factory, const SharedSession& session) {
  return [remote = Remote(factory, session)] {
    std::unique_ptr<Metric> metric;
    remote.session()->call([&] {
      metric = std::make_unique<PythonMetric>(remote.attribute("__call__")(), remote.session());
    });
    return metric;
  };
}

namespace {

using Text = const std::string&;

auto described(const SharedDataset& dataset) {
  return std::tuple(dataset, dataset->size(), dataset->label_kind());
}

void define_metrics(nb::module_& module) {
  define(module, "default_metrics", default_metrics);
  define(
      module, "make_metric", +[](Text name, const MetricOptions& options) {
        const auto made = std::make_shared<GuardedMetric>();
        made->metric = make_metric(name, options);
        return std::tuple(made, made->metric->higher_is_better());
      });
  define(
      module, "add_outcome", +[](const SharedMetric& guarded, const Outcome& outcome) {
        const std::lock_guard lock(guarded->mutex);
        guarded->metric->add(outcome);
      });
  define(
      module, "scores", +[](const SharedMetric& guarded) {
        const std::lock_guard lock(guarded->mutex);
        return guarded->metric->scores();
      });
  define(
      module, "make_comparison",
      +[](const CompiledModel& model, const CompiledModel& reference, LabelKind labels,
          const MetricOptions& scoring) {
        return ShardComparison(model, reference, labels, scoring);
      });
  define(
      module, "compare_outcome",
      +[](ShardComparison comparison, const Outcome& outcome) { comparison.add(outcome); });
  define(
      module, "conclude",
      +[](const ShardComparison& comparison, const Evaluation& scores, bool higher_is_better) {
        return comparison.conclude(scores, higher_is_better);
      });
}

}  // namespace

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
      module, "read",
      +[](const SharedDataset& dataset, int64_t index) { return dataset->read(index); });
  define(
      module, "sample_name",
      +[](const SharedDataset& dataset, int64_t index) { return dataset->name(index); });
  define(
      module, "make_shard", +[](const SharedDataset& dataset, const std::vector<int64_t>& indices) {
        return described(make_shard(dataset, indices));
      });
  define(module, "sample_key", sample_key);
  define(module, "read_sample", read_sample);
  define(module, "read_class_names", read_class_names);
  define_metrics(module);
}

}  // namespace octavo::python

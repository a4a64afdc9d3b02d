// The conversions of the library's types that several files of the binding need.
#pragma once

#include "convert.h"
#include "octavo/summary.h"

namespace octavo::python {

OCTAVO_HANDLE(Model);
OCTAVO_HANDLE(CompiledModel);

template <>
struct Convert<Layout> {
  static Layout load(nb::handle object, Call& call) {
    return Layout(from_python<std::string>(nb::str(object), call));
  }
  static nb::object cast(const Layout& layout) {
    return package_class("Layout")(to_python(layout.to_string()));
  }
};

// A size, the name of a dynamic axis, or None.
template <>
struct Convert<Dimension> {
  static Dimension load(nb::handle object, Call& call);
  static nb::object cast(const Dimension& dimension);
};

template <>
struct Convert<Observer> {
  static Observer load(nb::handle object, Call& call);
};

using SharedDataset = std::shared_ptr<Dataset>;

// One of the library's datasets, or else a Python object that is called for each sample.
template <>
struct Convert<SharedDataset> {
  static SharedDataset load(nb::handle object, Call& call);
  static nb::object cast(const SharedDataset& dataset) { return native(dataset); }
};

// Keeps the dataset alive for a parameter of the type `const Dataset&`.
struct DatasetArgument {
  operator const Dataset&() const { return *dataset; }

  SharedDataset dataset;
};

template <>
struct Owner<Dataset> {
  using Type = DatasetArgument;
};

template <>
struct Convert<DatasetArgument> {
  static DatasetArgument load(nb::handle object, Call& call) {
    return {from_python<SharedDataset>(object, call)};
  }
};

// Loads from a tuple of a built-in metric's name and options, or from a callable that makes an
// octavo.Metric.
template <>
struct Convert<MetricFactory> {
  static MetricFactory load(nb::handle object, Call& call);
};

// A dict by name, whose first entry is the main score.
template <>
struct Convert<std::vector<Score>> {
  static std::vector<Score> load(nb::handle object, Call& call);
  static nb::object cast(const std::vector<Score>& scores);
};

template <>
struct Convert<Sample> {
  static Sample load(nb::handle object, Call& call);
  static nb::object cast(const Sample& sample);
};

template <>
struct Convert<SummaryRow> {
  static nb::object cast(const SummaryRow& row) {
    return to_python(std::tuple(row.title, row.unit, row.reference, row.value, row.detail));
  }
};

OCTAVO_RECORD(TensorInfo, name, dtype, shape, layout, scale, zero_point);
OCTAVO_RECORD(CompileOptions, threads, isa, device);
OCTAVO_RECORD(MetricOptions, output, decoder, score_threshold, nms_threshold, ignore_label,
              classes);
OCTAVO_WORDS(LabelKind, "none", "class", "boxes", "mask", "values");
OCTAVO_RECORD(OutputComparison, name, slice, kind, condition, sqnr_db, agreement, margin_db,
              problem);
OCTAVO_RECORD(Evaluation, samples, metrics, reference_metrics, agreement, sqnr_db, cosine,
              clipped_inputs, outputs, sqnr_output, collapsed, problem, decoder);

}  // namespace octavo::python

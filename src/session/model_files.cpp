// Reading and writing models.
#include "base/error.h"
#include "base/text.h"
#include "formats/common/source_graph.h"
#include "formats/oct/oct.h"
#include "formats/registry/foreign_formats.h"
#include "ir/fold_budget.h"
#include "passes/optimize.h"
#include "passes/retype/store_fp16.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {
namespace {

// Errors about the file itself already start with its path.
template <class Body>
auto with_path_in_errors(const std::string& path, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path + ":")) throw;
    rethrow_at(path, error);
  }
}

bool has_separate_weights(Format format) {
  return format == Format::kCaffe || format == Format::kTensorFlow || format == Format::kOpenVino;
}

Model read_oct_model(const std::string& path, const ImportOptions& cut,
                     const ReadOptions& options) {
  Graph graph = read_oct(path);
  const bool whole = cut.inputs.empty() && cut.outputs.empty();
  if (!whole) graph = cut_graph(graph, cut);
  Model model = Internals::make_model({std::move(graph), "oct", /*prepared=*/whole});
  if (whole && !options.shapes.empty()) at_place("`shape`", [&] { model.reshape(options.shapes); });
  // A layout that cannot be parsed is the file's fault, and should be reported as such.
  (void)model.inputs();
  (void)model.outputs();
  return model;
}

// The file holds the graph that compile() starts from, and so gives the same results. Weights that
// were widened from float16 are stored as float16 again, which loses nothing. A prepared model
// keeps its casts where they are, so that a file is saved as it was read.
void write_oct_model(const Model& model, const std::string& path) {
  Graph graph = Internals::of(model).prepared ? graph_of(model) : engine_graph(model);
  store_fp16(graph, Rounding::kNone);
  write_oct(graph, path);
}

void write_foreign(const Model& model, const std::string& path) {
  Graph graph = graph_of(model);
  if (!Internals::of(model).prepared) optimize(graph);
  export_foreign(graph, path);
}

}  // namespace

Model read_model(const std::string& path, const ReadOptions& options) {
  const DetectedModel detected = detect_format(path);
  if (!options.weights.empty() && !has_separate_weights(detected.format)) {
    fail("{}: this format has no separate weights file; leave `weights` out", path);
  }
  ImportOptions import_options{
      .weights = options.weights.empty() ? detected.weights : options.weights,
      .random_weights = options.random_weights,
      .inputs = options.inputs,
      .outputs = options.outputs,
      .observer = options.observer};
  for (const auto& [name, shape] : options.shapes) import_options.shapes[name] = dims_from(shape);
  const FoldScope folding;
  return with_path_in_errors(detected.path, [&] {
    if (detected.format == Format::kOct)
      return read_oct_model(detected.path, import_options, options);
    auto [graph, format] = import_foreign(detected, import_options);
    return Internals::make_model({std::move(graph), std::move(format)});
  });
}

void Model::save(const std::string& path) const {
  const bool is_oct = lower_case(path).ends_with(".oct");
  if (!is_oct && !lower_case(path).ends_with(".onnx")) {
    unsupported("{}: give a name that ends in .oct or .onnx", path);
  }
  with_path_in_errors(path,
                      [&] { is_oct ? write_oct_model(*this, path) : write_foreign(*this, path); });
}

}  // namespace octavo

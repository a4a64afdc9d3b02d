// Reading models, layouts and preprocessing. A function that changes a model returns the new one.
#include "octavo/extension.h"
#include "octavo/preprocess.h"
#include "types.h"

namespace octavo::python {

Dimension Convert<Dimension>::load(nb::handle object, Call& call) {
  if (object.is_none()) return {};
  if (nb::isinstance<nb::str>(object)) {
    const auto name = from_python<std::string>(object, call);
    return name == "?" ? Dimension() : Dimension(name);
  }
  const auto size = from_python<int32_t>(object, call);
  if (size == 0 || size < -1) refuse(object, call, "a size above 0, a name or None");
  return size;
}

nb::object Convert<Dimension>::cast(const Dimension& dimension) {
  if (!dimension.dynamic()) return to_python(dimension.size);
  return dimension.name.empty() ? nb::none() : to_python(dimension.name);
}

OCTAVO_RECORD(ReadOptions, weights, random_weights, inputs, outputs, shapes, observer);
OCTAVO_RECORD(ModelSummary, format, precision, parameters, weight_bytes, operators);

OCTAVO_WORDS(ColorFormat, "rgb", "bgr", "rgbx", "bgrx", "grey", "nv12", "nv12-two-planes", "i420",
             "i420-three-planes");
OCTAVO_WORDS(step::Resize::Method, "nearest", "linear", "cubic");
OCTAVO_RECORD(step::ConvertType, dtype);
OCTAVO_RECORD(step::ConvertLayout, layout);
OCTAVO_RECORD(step::Transpose, order);
OCTAVO_RECORD(step::Resize, method, height, width);
OCTAVO_RECORD(step::Crop, begin, end);
OCTAVO_RECORD(step::Mean, values);
OCTAVO_RECORD(step::Scale, values);
OCTAVO_RECORD(step::ConvertColor, format);

template <>
struct Convert<PreprocessStep> {
  static PreprocessStep load(nb::handle object, Call& call) {
    const auto is = [&](const char* name) {
      return nb::isinstance(object, package_class("step").attr(name));
    };
    if (is("ConvertType")) return from_python<step::ConvertType>(object, call);
    if (is("ConvertLayout")) return from_python<step::ConvertLayout>(object, call);
    if (is("Transpose")) return from_python<step::Transpose>(object, call);
    if (is("Resize")) return from_python<step::Resize>(object, call);
    if (is("Crop")) return from_python<step::Crop>(object, call);
    if (is("Mean")) return from_python<step::Mean>(object, call);
    if (is("Scale")) return from_python<step::Scale>(object, call);
    if (is("ReverseChannels")) return step::ReverseChannels{};
    if (is("ConvertColor")) return from_python<step::ConvertColor>(object, call);
    if (is("Custom")) return step::Custom{from_python<Model>(object.attr("model"), call)};
    call.field = "steps";
    refuse(object, call, "a step from octavo.step");
  }
};

OCTAVO_RECORD(Preprocessing, dtype, layout, shape, height, width, color, steps);
OCTAVO_RECORD(Postprocessing, dtype, layout);

namespace {

using Text = const std::string&;

void define_layouts(nb::module_& module) {
  define(
      module, "layout_text", +[](Text text) { return Layout(text).to_string(); });
  define(
      module, "layout_has", +[](const Layout& layout, Text name) { return layout.has(name); });
  define(
      module, "layout_index_of",
      +[](const Layout& layout, Text name) { return layout.index_of(name); });
  define(
      module, "layout_rank", +[](const Layout& layout) { return layout.rank(); });
  define(
      module, "layout_axes", +[](const Layout& layout, uint8_t rank) { return layout.axes(rank); });
  define(
      module, "layout_permutation_to",
      +[](const Layout& layout, const Layout& target, uint8_t rank) {
        return layout.permutation_to(target, rank);
      });
  define(module, "guess_layout", guess_layout);
  define(module, "real_values", real_values);
  define(
      module, "find_tensor", +[](const std::vector<TensorInfo>& tensors, Text name) {
        return find_tensor(tensors, name);
      });
}

void define_changes(nb::module_& module) {
  define(
      module, "set_class_names", +[](Model model, const std::vector<std::string>& names) {
        model.set_class_names(names);
        return model;
      });
  define(
      module, "set_layout", +[](Model model, Text name, const Layout& layout) {
        model.set_layout(name, layout);
        return model;
      });
  define(
      module, "reshape", +[](Model model, const std::map<std::string, PartialShape>& shapes) {
        model.reshape(shapes);
        return model;
      });
  define(
      module, "set_batch", +[](Model model, const Dimension& batch) {
        model.set_batch(batch);
        return model;
      });
  define(
      module, "set_image_options",
      +[](Model model, Text input, const ImageOptions& options, const Observer& observer) {
        model.set_image_options(input, options, observer);
        return model;
      });
  define(
      module, "add_preprocessing", +[](const Model& model, Text input, const Preprocessing& how) {
        return add_preprocessing(model, input, how);
      });
  define(
      module, "add_postprocessing",
      +[](const Model& model, Text output, const Postprocessing& how) {
        return add_postprocessing(model, output, how);
      });
  define(module, "embed_image_options", embed_image_options);
  define(module, "optimized", optimized);
  define(module, "with_float16_weights", with_float16_weights);
}

}  // namespace

void define_models(nb::module_& module) {
  define(module, "load_extension", load_extension);
  define(module, "read_model", read_model);
  define(
      module, "save_model", +[](const Model& model, Text path) { model.save(path); });
  define(
      module, "ports",
      +[](const Model& model) { return std::tuple(model.inputs(), model.outputs()); });
  define(
      module, "metadata", +[](const Model& model) { return model.metadata(); });
  define(
      module, "class_names", +[](const Model& model) { return model.class_names(); });
  define(
      module, "batch", +[](const Model& model) { return model.batch(); });
  define(
      module, "image_options_source",
      +[](const Model& model, Text input) { return model.image_options_source(input); });
  define(
      module, "image_options",
      +[](const Model& model, Text input) { return model.image_options(input); });
  define(
      module, "to_text", +[](const Model& model) { return model.to_text(); });
  define(module, "summarize", summarize);
  define_layouts(module);
  define_changes(module);
}

}  // namespace octavo::python

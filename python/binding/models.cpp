// Binds models, layouts and preprocessing. A function that changes a model returns a changed copy.
#include "octavo/extension.h"
#include "octavo/model_options.h"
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
OCTAVO_RECORD(LayoutOption, name, source, target);
OCTAVO_RECORD(ModelOptions, layouts, batch, class_names, image_options, observer);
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

void define_layouts(nb::module_& module) {
  define(
      module, "layout_text", +[](Text text) { return Layout(text).to_string(); });
  define(module, "layout_has", &Layout::has);
  define(module, "layout_index_of", &Layout::index_of);
  define(module, "layout_rank", &Layout::rank);
  // A rank is loaded as a uint8_t, which refuses one that is negative or absurdly large.
  define_as<std::vector<std::string>, Layout, uint8_t>(module, "layout_axes", &Layout::axes);
  define_as<std::vector<int64_t>, Layout, Layout, uint8_t>(module, "layout_permutation_to",
                                                           &Layout::permutation_to);
  define(module, "guess_layout", guess_layout);
  define(module, "real_values", real_values);
  define(module, "find_tensor", find_tensor);
}

void define_changes(nb::module_& module) {
  define(module, "set_class_names", &Model::set_class_names);
  define(module, "set_layout", &Model::set_layout);
  define(module, "reshape", &Model::reshape);
  define(module, "set_batch", &Model::set_batch);
  define(module, "set_image_options", &Model::set_image_options);
  define(module, "apply_model_options", apply_model_options);
  define(module, "add_preprocessing", add_preprocessing);
  define(module, "add_postprocessing", add_postprocessing);
  define(module, "embed_image_options", embed_image_options);
  define(module, "optimized", optimized);
  define(module, "with_float16_weights", with_float16_weights);
}

}  // namespace

void define_models(nb::module_& module) {
  define(module, "load_extension", load_extension);
  define(module, "read_model", read_model);
  define(module, "save_model", &Model::save);
  define(module, "inputs", &Model::inputs);
  define(module, "outputs", &Model::outputs);
  define(module, "metadata", &Model::metadata);
  define(module, "class_names", &Model::class_names);
  define(module, "batch", &Model::batch);
  define(module, "image_options", &Model::image_options);
  define(module, "image_options_source", &Model::image_options_source);
  define(module, "to_text", &Model::to_text);
  define(
      module, "summarize", +[](const Model& model) { return summarize(model); });
  define_layouts(module);
  define_changes(module);
}

}  // namespace octavo::python

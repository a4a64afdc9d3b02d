// The module octavo._core, which has the public C++ API as plain functions, and the non-template
// parts of convert.h. The package's Python files wrap the functions in classes and keywords.
#include "convert.h"
#include "octavo/version.h"

namespace octavo::python {

void refuse(nb::handle object, const Call& call, const std::string& wanted) {
  const nb::object shown = nb::module_::import_("reprlib").attr("repr")(object);
  throw Error(ErrorKind::kBadInput,
              std::string(call.field) + ": expected " + wanted + ", not " + nb::str(shown).c_str());
}

nb::object field_of(nb::handle record, const char* name) {
  const nb::object value =
      nb::isinstance<nb::dict>(record) ? record.attr("get")(name) : nb::getattr(record, name);
  return value.is_none() ? nb::object() : value;
}

std::any& native_of(nb::handle object, const Call& call, const char* wanted) {
  Native* held = nullptr;
  if (!nb::try_cast(nb::getattr(object, "_native", object), held) || held == nullptr)
    refuse(object, call, wanted);
  return held->value;
}

nb::object native(std::any value) {
  Native held;
  held.value = std::move(value);
  return nb::cast(std::move(held));
}

std::string Convert<std::string>::load(nb::handle object, Call& call) {
  nb::object text = nb::steal(PyOS_FSPath(object.ptr()));
  if (text.is_valid() && nb::isinstance<nb::str>(text))
    text = nb::steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  PyErr_Clear();
  if (!text.is_valid()) refuse(object, call, "text");
  std::string bytes(PyBytes_AsString(text.ptr()), PyBytes_Size(text.ptr()));
  if (bytes.find('\0') != std::string::npos) refuse(object, call, "text without a null character");
  return bytes;
}

nb::object Convert<std::string>::cast(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

DType Convert<DType>::load(nb::handle object, Call& call) {
  const auto name = from_python<std::string>(
      nb::module_::import_("octavo._arrays").attr("dtype_name")(object), call);
  for (int i = 0; i <= static_cast<int>(DType::kBool); ++i) {
    if (name_of(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  refuse(object, call, "a type such as 'float32' or 'uint8'");
}

int index_of_word(nb::handle object, Call& call, std::span<const char* const> words) {
  const auto given = from_python<std::string>(object, call);
  std::string all;
  for (int i = 0; i < std::ssize(words); ++i) {
    if (given == words[i]) return i;
    all += std::string(i == 0 ? "one of '" : ", '") + words[i] + "'";
  }
  refuse(object, call, all);
}

void define_raw(nb::module_& module, const char* name, size_t arity,
                std::function<nb::object(const nb::args&, Call&)> body) {
  module.def(name, [arity, body = std::move(body)](const nb::args& given) {
    if (given.size() != arity) throw nb::type_error("wrong number of arguments");
    Call call;
    nb::object result;
    try {
      result = body(given, call);
    } catch (const Error& error) {
      release_dropped_references();
      const nb::object exception = exception_of(error);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
      throw nb::python_error();
    }
    release_dropped_references();
    if (call.opened) call.opened->raise_any(result);
    return result;
  });
}

}  // namespace octavo::python

NB_MODULE(_core, module) {
  using namespace octavo::python;
  nb::set_leak_warnings(false);  // A daemon thread may hold objects to the end.
  const nb::class_<Native> native_class(module, "Native");
  define(
      module, "version", +[] { return std::string(octavo::version()); });
  module.def("spell_options", [](nb::handle message, const nb::callable& spell) {
    Call call;
    return Convert<std::string>::cast(octavo::spell_options(
        Convert<std::string>::load(message, call), [&](const octavo::OptionReference& option) {
          return Convert<std::string>::load(spell(Convert<std::string>::cast(option.name),
                                                  Convert<std::string>::cast(option.value)),
                                            call);
        }));
  });
  define_models(module);
  define_inference(module);
  define_data(module);
  define_quantization(module);
  define_measures(module);
}

// Values from and to Python. A struct of options is a dict, in which None leaves the default; any
// other struct is the package's dataclass of the same name.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "references.h"
#include "session.h"

namespace octavo::python {

// One call of a function. It has a session if any argument calls back.
struct Call {
  const SharedSession& session() { return opened ? opened : opened = std::make_shared<Session>(); }

  SharedSession opened;
  const char* field = "argument";  // What is being converted, for messages.
};

// Specializations have `static T load(nb::handle, Call&)`, `static nb::object cast(const T&)` or
// both.
template <class T>
struct Convert;

template <class T>
T from_python(nb::handle object, Call& call) {
  return Convert<T>::load(object, call);
}

template <class T>
nb::object to_python(const T& value) {
  return Convert<T>::cast(value);
}

[[noreturn]] void refuse(nb::handle object, const Call& call, const std::string& wanted);

// A null handle if the dict or dataclass has none such, or has None.
nb::object field_of(nb::handle record, const char* name);

// The C++ object behind one of the package's.
std::any& native_of(nb::handle object, const Call& call, const char* wanted);

template <class T>
T& native_of(nb::handle object, const Call& call, const char* wanted) {
  T* value = std::any_cast<T>(&native_of(object, call, wanted));
  if (value == nullptr) refuse(object, call, wanted);
  return *value;
}

nb::object native(std::any value);

template <class T>
requires std::is_arithmetic_v<T>
struct Convert<T> {
  static T load(nb::handle object, Call& call) {
    if constexpr (std::is_same_v<T, bool>) return static_cast<bool>(nb::bool_(object));
    T value{};
    if (!nb::try_cast(object, value))
      refuse(object, call, std::is_integral_v<T> ? "a whole number within bounds" : "a number");
    return value;
  }
  static nb::object cast(T value) { return nb::cast(value); }
};

// Also from a path. Bytes that are not UTF-8 survive the way there and back.
template <>
struct Convert<std::string> {
  static std::string load(nb::handle object, Call& call);
  static nb::object cast(std::string_view text);
};

template <>
struct Convert<Tensor> {
  static Tensor load(nb::handle object, Call& /*call*/) { return tensor_of(object); }
  static nb::object cast(const Tensor& tensor) { return array_of(tensor, /*writable=*/false); }
};

template <>
struct Convert<DType> {
  static DType load(nb::handle object, Call& call);
  static nb::object cast(DType dtype) { return Convert<std::string>::cast(name_of(dtype)); }
};

template <>
struct Convert<Error> {
  static nb::object cast(const Error& error) { return exception_of(error); }
};

template <class T>
struct Convert<std::optional<T>> {
  static std::optional<T> load(nb::handle object, Call& call) {
    return object.is_none() ? std::nullopt : std::optional(from_python<T>(object, call));
  }
  static nb::object cast(const std::optional<T>& value) {
    return value ? to_python(*value) : nb::none();
  }
};

template <class T>
struct Convert<std::vector<T>> {
  static std::vector<T> load(nb::handle object, Call& call) {
    if (PySequence_Check(object.ptr()) == 0 || nb::isinstance<nb::str>(object))
      refuse(object, call, "a list");
    std::vector<T> values;
    for (const nb::handle item : object) values.push_back(from_python<T>(item, call));
    return values;
  }
  static nb::object cast(const std::vector<T>& values) {
    nb::list list;
    for (const T& value : values) list.append(to_python(value));
    return list;
  }
};

template <class T>
struct Convert<std::map<std::string, T>> {
  static std::map<std::string, T> load(nb::handle object, Call& call) {
    if (!nb::isinstance<nb::dict>(object)) refuse(object, call, "a dict");
    std::map<std::string, T> values;
    for (const auto [key, value] : nb::borrow<nb::dict>(object))
      values.emplace(from_python<std::string>(key, call), from_python<T>(value, call));
    return values;
  }
  static nb::object cast(const std::map<std::string, T>& values) {
    nb::dict dict;
    for (const auto& [key, value] : values) dict[to_python(key)] = to_python(value);
    return dict;
  }
};

template <class... T>
struct Convert<std::tuple<T...>> {
  static nb::object cast(const std::tuple<T...>& values) {
    return std::apply([](const T&... each) { return nb::make_tuple(to_python(each)...); }, values);
  }
};

// An enumeration is a word. OCTAVO_WORDS lists them in the order of its members.
int index_of_word(nb::handle object, Call& call, std::span<const char* const> words);

#define OCTAVO_WORDS(Type, ...)                                                                   \
  template <>                                                                                     \
  struct Convert<Type> {                                                                          \
    static constexpr std::array kWords = {__VA_ARGS__};                                           \
    static Type load(nb::handle object, Call& call) {                                             \
      return static_cast<Type>(index_of_word(object, call, kWords));                              \
    }                                                                                             \
    static nb::object cast(Type value) { return nb::str(kWords.at(static_cast<size_t>(value))); } \
  }

// A handle of the library is held by the package's class of the same name.
#define OCTAVO_HANDLE(Type)                                                                   \
  template <>                                                                                 \
  struct Convert<Type> {                                                                      \
    static Type load(nb::handle object, Call& call) {                                         \
      return native_of<Type>(object, call, "an octavo." #Type);                               \
    }                                                                                         \
    static nb::object cast(const Type& value) { return package_class(#Type)(native(value)); } \
  }

// A struct that is converted field by field. OCTAVO_RECORD lists the fields.
template <class T>
struct Fields;

template <class T>
requires requires { Fields<T>::kName; }
struct Convert<T> {
  static T load(nb::handle object, Call& call) {
    T record{};
    Fields<T>::visit(record, [&]<class Field>(const char* name, Field& field) {
      const nb::object value = field_of(object, name);
      call.field = name;
      if (value.is_valid()) field = from_python<Field>(value, call);
    });
    return record;
  }

  // A class with the field `_native` also gets the struct itself, to hand back for a report.
  static nb::object cast(const T& record) {
    nb::dict fields;
    Fields<T>::visit(record,
                     [&](const char* name, auto& field) { fields[name] = to_python(field); });
    const nb::object type = package_class(Fields<T>::kName);
    if (nb::hasattr(type, "_native")) fields["_native"] = native(record);
    return type(**fields);
  }
};

// The preprocessor does not recurse, but it rescans: these go through up to 21 fields.
#define OCTAVO_PARENTHESES ()
#define OCTAVO_RESCAN(...) \
  OCTAVO_RESCAN4(OCTAVO_RESCAN4(OCTAVO_RESCAN4(OCTAVO_RESCAN4(__VA_ARGS__))))
#define OCTAVO_RESCAN4(...) OCTAVO_SCAN(OCTAVO_SCAN(OCTAVO_SCAN(OCTAVO_SCAN(__VA_ARGS__))))
#define OCTAVO_SCAN(...) __VA_ARGS__
#define OCTAVO_VISIT_NEXT() OCTAVO_VISIT
#define OCTAVO_VISIT(name, ...) \
  visitor(#name, record.name);  \
  __VA_OPT__(OCTAVO_VISIT_NEXT OCTAVO_PARENTHESES(__VA_ARGS__))

#define OCTAVO_RECORD(Type, ...)                           \
  template <>                                              \
  struct Fields<Type> {                                    \
    static constexpr const char* kName = #Type;            \
    static void visit(auto& record, const auto& visitor) { \
      OCTAVO_RESCAN(OCTAVO_VISIT(__VA_ARGS__))             \
    }                                                      \
  }

// A result, as the struct that it was made from.
template <class T>
struct Original {
  T value;
};

template <class T>
struct Convert<Original<T>> {
  static Original<T> load(nb::handle object, Call& call) {
    return {native_of<T>(object, call, "a result that was made in this process")};
  }
};

// Makes `function` a function of the module, which runs without the GIL.
void define_raw(nb::module_& module, const char* name, size_t arity,
                std::function<nb::object(const nb::args&, Call&)> body);

template <class Result, class... Parameters>
void define(nb::module_& module, const char* name, Result (*function)(Parameters...)) {
  const auto body = [function](const nb::args& given, Call& call) -> nb::object {
    const auto load_all = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::tuple<std::decay_t<Parameters>...>{
          from_python<std::decay_t<Parameters>>(given[kIndex], call)...};
    };
    auto arguments = load_all(std::index_sequence_for<Parameters...>());
    const auto run = [&](const std::function<void()>& work) {
      call.opened ? call.opened->run(work) : without_gil(work);
    };
    if constexpr (std::is_void_v<Result>) {
      run([&] { std::apply(function, arguments); });
      return nb::none();
    } else {
      std::optional<Result> result;
      run([&] { result.emplace(std::apply(function, arguments)); });
      return to_python(*result);
    }
  };
  define_raw(module, name, sizeof...(Parameters), body);
}

void define_models(nb::module_& module);
void define_inference(nb::module_& module);
void define_data(nb::module_& module);
void define_quantization(nb::module_& module);
void define_measures(nb::module_& module);

}  // namespace octavo::python

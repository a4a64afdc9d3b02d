// Converts values between C++ and Python, and defines the module's functions in terms of that. A
// struct of options comes from a dict, in which None leaves the default. Any other struct becomes
// the package's dataclass of the same name.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "callback_server.h"
#include "references.h"

namespace octavo::python {

using Text = const std::string&;

// The state of one call into the module. It has a CallbackServer if any argument calls back.
struct Call {
  const SharedServer& server() {
    return opened ? opened : opened = std::make_shared<CallbackServer>();
  }

  SharedServer opened;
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

// Throws "FIELD: expected WANTED, not OBJECT".
[[noreturn]] void refuse(nb::handle object, const Call& call, const std::string& wanted);

// Returns a field of a dict or dataclass, or a null handle if the field is None or the dict lacks
// it. Throws if a dataclass lacks it.
nb::object field_of(nb::handle record, const char* name);

// Returns the C++ object that a Python object holds in `_native`. `wanted` is as in refuse().
std::any& native_of(nb::handle object, const Call& call, const char* wanted);

template <class T>
T& native_of(nb::handle object, const Call& call, const char* wanted) {
  T* value = std::any_cast<T>(&native_of(object, call, wanted));
  if (value == nullptr) refuse(object, call, wanted);
  return *value;
}

// Wraps a C++ object for Python to hold.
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

// A string also loads from a path. Bytes that are not UTF-8 survive the round trip.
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

// An enumerator is a string in Python. OCTAVO_WORDS lists the strings in the enumerators' order.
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

// Converts one of the library's handle classes, such as Model. The package's class of the same name
// holds the C++ object in `_native`.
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
  static T load(nb::handle object, Call& call) { return load(object, call, T{}); }

  // Starts from `record`, for a struct that has no default value.
  static T load(nb::handle object, Call& call, T record) {
    Fields<T>::visit(record, [&]<class Field>(const char* name, Field& field) {
      const nb::object value = field_of(object, name);
      call.field = name;
      if (value.is_valid()) field = from_python<Field>(value, call);
    });
    return record;
  }

  // A dataclass with the field `_native` also gets a copy of the C++ struct, so that Python can
  // pass the result back in, as when it asks for a report (see Original).
  static nb::object cast(const T& record) {
    nb::dict fields;
    Fields<T>::visit(record,
                     [&](const char* name, auto& field) { fields[name] = to_python(field); });
    const nb::object type = package_class(Fields<T>::kName);
    if (nb::hasattr(type, "_native")) fields["_native"] = native(record);
    return type(**fields);
  }
};

// The preprocessor does not recurse, so these macros force rescans, enough for 21 fields.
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

// An argument that is loaded from a result's `_native`: the very struct that it was made from.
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

// How a parameter's value is kept during a call. A view needs something that owns what it views.
template <class T>
struct Owner {
  using Type = T;
};

template <>
struct Owner<std::string_view> {
  using Type = std::string;
};

template <class T>
using Argument = typename Owner<std::decay_t<T>>::Type;

// Adds a function of `arity` positional arguments, which `body` converts itself.
void define_raw(nb::module_& module, const char* name, size_t arity,
                std::function<nb::object(const nb::args&, Call&)> body);

// Adds `function` to the module. It runs without the GIL, once its arguments are converted.
template <class Result, class... Parameters>
void define_as(nb::module_& module, const char* name, auto function) {
  const auto body = [function](const nb::args& given, Call& call) -> nb::object {
    const auto load_all = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::tuple<Argument<Parameters>...>{
          from_python<Argument<Parameters>>(given[kIndex], call)...};
    };
    auto arguments = load_all(std::index_sequence_for<Parameters...>());
    const auto run = [&](const std::function<void()>& work) {
      call.opened ? call.opened->run(work) : without_gil(work);
    };
    if constexpr (std::is_void_v<Result>) {
      run([&] { std::apply(function, arguments); });
      return nb::none();
    } else {
      std::optional<std::decay_t<Result>> result;
      run([&] { result.emplace(std::apply(function, arguments)); });
      return to_python(*result);
    }
  };
  define_raw(module, name, sizeof...(Parameters), body);
}

template <class Result, class... Parameters>
void define(nb::module_& module, const char* name, Result (*function)(Parameters...)) {
  define_as<Result, Parameters...>(module, name, function);
}

// A const member function takes its object as the first argument.
template <class Result, class Object, class... Parameters>
void define(nb::module_& module, const char* name, Result (Object::*member)(Parameters...) const) {
  define_as<Result, Object, Parameters...>(module, name, member);
}

// A member function that changes its object works on a copy, and returns that copy.
template <class Object, class... Parameters>
void define(nb::module_& module, const char* name, void (Object::*member)(Parameters...)) {
  define_as<Object, Object, Parameters...>(module, name, [member](Object copy, Parameters... rest) {
    (copy.*member)(rest...);
    return copy;
  });
}

// Each adds one area's functions to the module.
void define_models(nb::module_& module);
void define_inference(nb::module_& module);
void define_data(nb::module_& module);
void define_quantization(nb::module_& module);
void define_measures(nb::module_& module);

}  // namespace octavo::python

#include "references.h"

#include <nanobind/ndarray.h>

#include <atomic>
#include <optional>
#include <string_view>
#include <utility>

#include "octavo/tensor_info.h"

namespace octavo::python {
namespace {

// The references to release, as a lock-free stack: a fork could leave a mutex locked.
struct Dropped {
  PyObject* object;
  Dropped* next;
};
std::atomic<Dropped*> dropped = nullptr;

void drop(PyObject* object) {
  auto* entry = new Dropped{object, dropped.load()};
  while (!dropped.compare_exchange_weak(entry->next, entry)) {
  }
}

// A type's DLPack code, and the buffer protocol's format characters for types of its kind.
struct TypeCodes {
  nb::dlpack::dtype_code code;
  std::string_view formats;
};

TypeCodes codes_of(DType dtype) {
  using enum nb::dlpack::dtype_code;
  if (dtype == DType::kBool) return {Bool, "?"};
  if (dtype == DType::kBFloat16) return {Bfloat, ""};
  if (name_of(dtype).starts_with("float")) return {Float, "efd"};
  return name_of(dtype).starts_with("int") ? TypeCodes{Int, "bhilq"} : TypeCodes{UInt, "BHILQ"};
}

std::optional<DType> type_of(const Py_buffer& buffer) {
  std::string_view format = buffer.format;
  if (format.starts_with('<') || format.starts_with('=')) format.remove_prefix(1);
  if (format.size() != 1) return std::nullopt;
  for (int i = 0; i <= static_cast<int>(DType::kBool); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (std::cmp_equal(size_of(dtype), buffer.itemsize) &&
        codes_of(dtype).formats.find(format[0]) != std::string_view::npos) {
      return dtype;
    }
  }
  return std::nullopt;
}

// Returns a null tensor if the array's memory cannot be used without a copy.
Tensor view_of(nb::handle array) {
  const nb::object view = nb::steal(PyMemoryView_FromObject(array.ptr()));
  if (!view.is_valid()) {
    PyErr_Clear();
    return {};
  }
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
  const std::optional<DType> dtype = type_of(buffer);
  if (!dtype || PyBuffer_IsContiguous(&buffer, 'C') == 0 ||
      reinterpret_cast<uintptr_t>(buffer.buf) % size_of(*dtype) != 0) {
    return {};
  }
  return Tensor::view(*dtype, Shape(buffer.shape, buffer.shape + buffer.ndim), buffer.buf,
                      keep(view));
}

}  // namespace

Reference keep(nb::handle object) { return {object.inc_ref().ptr(), drop}; }

void release_dropped_references() {
  for (Dropped* entry = dropped.exchange(nullptr); entry != nullptr;) {
    Py_DECREF(entry->object);
    delete std::exchange(entry, entry->next);
  }
}

nb::object package_class(const char* name) { return nb::module_::import_("octavo").attr(name); }

nb::object exception_of(const Error& error) {
  const char* name = error.kind() == ErrorKind::kBadInput      ? "BadInputError"
                     : error.kind() == ErrorKind::kUnsupported ? "UnsupportedError"
                     : error.kind() == ErrorKind::kInterrupted ? "CancelledError"
                                                               : "InternalError";
  const std::string_view text = error.what();
  return package_class(name)(
      nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace")));
}

Tensor tensor_of(nb::handle array) {
  if (Tensor tensor = view_of(array)) return tensor;
  if (Tensor tensor = view_of(nb::module_::import_("octavo._arrays").attr("dense")(array)))
    return tensor;
  throw Error(ErrorKind::kUnsupported, "the array's type is not supported; convert it to float32");
}

nb::object array_of(const Tensor& tensor, bool writable) {
  if (!tensor) return nb::none();
  if (tensor.dtype() == DType::kBFloat16) return array_of(real_values(tensor, {}), writable);
  auto* kept = new Tensor(tensor);
  const nb::capsule owner(kept, [](void* held) noexcept {
    delete static_cast<Tensor*>(held);
    release_dropped_references();
  });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::dlpack::dtype dtype{static_cast<uint8_t>(codes_of(tensor.dtype()).code),
                                static_cast<uint8_t>(8 * size_of(tensor.dtype())), 1};
  nb::ndarray<nb::numpy> array(kept->bytes(), shape.size(), shape.data(), owner, nullptr, dtype);
  nb::object result = array.cast();
  if (!writable) result.attr("setflags")(false);
  return result;
}

}  // namespace octavo::python

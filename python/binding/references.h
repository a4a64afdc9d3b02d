// Python objects that C++ keeps. No thread of the library ever takes the GIL: a reference that one
// of them drops is noted, and given up by the next Python thread that comes by.
#pragma once

#include <nanobind/nanobind.h>

#include <any>
#include <memory>

#include "octavo/error.h"
#include "octavo/tensor.h"

namespace octavo::python {

namespace nb = nanobind;

// It may be copied and dropped on any thread, with or without the GIL.
using Reference = std::shared_ptr<PyObject>;

Reference keep(nb::handle object);
void release_dropped_references();

// A C++ object that Python keeps, in the attribute `_native` of the class that stands for it.
struct Native {
  Native() = default;
  Native(Native&&) = default;
  ~Native() {
    value.reset();
    release_dropped_references();
  }

  std::any value;
};

// One of the package's public classes.
nb::object package_class(const char* name);

// The instance of octavo.Error that stands for `error`.
nb::object exception_of(const Error& error);

// Shares the array's memory, unless that is not dense, aligned and in the machine's byte order.
Tensor tensor_of(nb::handle array);

// Shares the tensor's memory. NumPy has no bfloat16, so that becomes float32.
nb::object array_of(const Tensor& tensor, bool writable);

}  // namespace octavo::python

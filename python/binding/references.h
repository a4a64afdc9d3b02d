// Shares objects and array memory between Python and C++. The library's threads never take the GIL:
// when one drops a reference, that is noted, and the next Python thread in the module releases it.
#pragma once

#include <nanobind/nanobind.h>

#include <any>
#include <memory>

#include "octavo/error.h"
#include "octavo/tensor.h"

namespace octavo::python {

namespace nb = nanobind;

// An owning reference, which may be copied and dropped on any thread, with or without the GIL.
using Reference = std::shared_ptr<PyObject>;

Reference keep(nb::handle object);  // Needs the GIL.
void release_dropped_references();  // Needs the GIL.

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

// Looks up a public name of the package `octavo`.
nb::object package_class(const char* name);

// Returns the instance of octavo.Error that stands for `error`.
nb::object exception_of(const Error& error);

// Shares the array's memory if it is dense, aligned and in native byte order, and else copies it.
Tensor tensor_of(nb::handle array);

// Shares the tensor's memory, except that bfloat16, which NumPy lacks, is copied to float32.
nb::object array_of(const Tensor& tensor, bool writable);

}  // namespace octavo::python

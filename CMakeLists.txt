cmake_minimum_required(VERSION 3.22)
# The one place of the version: the program, the libraries, the wheel and the .deb take it from here.
project(Octavo VERSION 0.1.0 LANGUAGES NONE)

option(OCTAVO_TESTS "Build the tests" OFF)
option(OCTAVO_PYTHON "Build the Python package" OFF)
option(OCTAVO_WERROR "Treat compiler warnings as errors" OFF)
option(OCTAVO_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(OCTAVO_FUZZ "Build the fuzz targets, with those sanitizers; needs Clang" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/prerequisites.cmake)
include(cmake/licences.cmake)
if(SKBUILD)
  include(cmake/wheel.cmake)
  if(OCTAVO_PREBUILT)
    return()
  endif()
endif()
octavo_check_prerequisites()
enable_language(CXX)

include(cmake/layer.cmake)
if(OCTAVO_TESTS)
  enable_testing()
  add_subdirectory(tests/support)
endif()

# From the bottom up. A layer may use only those before it.
foreach(layer IN ITEMS
    base ir kernels data ops interp runtime passes
    formats/common formats/oct formats/onnx formats/caffe formats/tensorflow formats/tflite
    formats/openvino formats/registry
    compile session preprocess render bench eval quant tune report cli)
  add_subdirectory(src/${layer})
endforeach()

include(cmake/libraries.cmake)
if(OCTAVO_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/install.cmake)

if(OCTAVO_TESTS)
  add_subdirectory(benchmarks)
endif()
if(OCTAVO_TESTS OR OCTAVO_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

cmake_minimum_required(VERSION 3.22)
project(Octavo VERSION 0.1.0 LANGUAGES CXX)

option(OCTAVO_TESTS "Build the tests" OFF)
option(OCTAVO_WERROR "Treat compiler warnings as errors" OFF)
option(OCTAVO_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(OCTAVO_FUZZ "Build the fuzz targets, with those sanitizers; needs Clang" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/layer.cmake)
if(OCTAVO_TESTS)
  enable_testing()
  add_subdirectory(tests/support)
endif()

# From the bottom up. A layer may use only those before it.
foreach(layer IN ITEMS
    base ir kernels data ops interp runtime passes
    formats formats/oct formats/onnx formats/caffe formats/tensorflow formats/tflite formats/openvino
    compile quant eval tune report api cli)
  add_subdirectory(src/${layer})
endforeach()

include(cmake/libraries.cmake)

if(OCTAVO_TESTS)
  add_subdirectory(benchmarks)
endif()
if(OCTAVO_TESTS OR OCTAVO_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

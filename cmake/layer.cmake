# Settings and functions that all layers share.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# A contracted multiply-add rounds differently, so results would depend on the CPU. The kernels
# that want one ask for it by name.
add_compile_options(-ffp-contract=off -fno-math-errno "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
# The runtime library needs only parts of many files, and the linker drops the rest.
add_compile_options(-ffunction-sections -fdata-sections)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises these in correct uses of std::string, std::optional and its own intrinsics.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(OCTAVO_WERROR)
  add_compile_options(-Werror)
endif()

include(cmake/precompile.cmake)
include(cmake/sanitize.cmake)

# The headers that protoc and flatc write, for tools that read the sources without building them.
add_custom_target(octavo_schemas)
add_custom_target(octavo_unit_tests)

# octavo_layer(NAME [HOT] [USES target...] [WRAPS target...] [TESTS_USE target...])
#
# Makes the library octavo_NAME of the sources in the current folder, and the program NAME_test of
# those in the same folder under tests/. USES are the layers below; WRAPS are third-party libraries,
# whose types must stay inside. HOT marks the layers where a model's running time goes: they are the
# only ones that the sanitizers' build optimizes.
function(octavo_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT" "" "USES;WRAPS;TESTS_USE")
  octavo_glob(sources "${CMAKE_CURRENT_SOURCE_DIR}")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(octavo_${name} STATIC ${sources})
  target_include_directories(octavo_${name}
    PUBLIC "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(octavo_${name} PUBLIC ${arg_USES} PRIVATE ${arg_WRAPS})
  set(precompiled octavo_base)
  if(OCTAVO_SANITIZE AND NOT OCTAVO_FUZZ)
    set(level -O1)
    if(NOT arg_HOT)
      set(level -O0)
      set(precompiled octavo_data)
    endif()
    cmake_language(EVAL CODE
      "cmake_language(DEFER CALL octavo_optimize_little octavo_${name} ${level})")
  endif()
  # The kernels are compiled for several instruction sets, and must see no inline functions but
  # those that they ask for.
  if(NOT name STREQUAL "kernels")
    octavo_precompile(octavo_${name} ${precompiled})
    octavo_unite(octavo_${name})
  endif()

  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}/src" "${CMAKE_CURRENT_SOURCE_DIR}")
  octavo_glob(tests "${PROJECT_SOURCE_DIR}/tests/${folder}")
  if(OCTAVO_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_link_libraries(${name}_test PRIVATE octavo_${name} ${arg_TESTS_USE} octavo_test_support)
    octavo_precompile(${name}_test octavo_test_support)
    octavo_unite(${name}_test)
    set_target_properties(${name}_test PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
    add_test(NAME ${name} COMMAND ${name}_test)
    add_dependencies(octavo_unit_tests ${name}_test)
  endif()
endfunction()

# The sources in a folder and below it.
function(octavo_glob result folder)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS "${folder}/*.cpp")
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# octavo_proto(NAME FILE) compiles the schema FILE, in the current folder, into octavo_NAME. Its
# header is included by its path under src/, which is also its name to protobuf: a second schema
# under a common name such as onnx.proto would abort a process that has loaded the first.
function(octavo_proto name file)
  find_package(Protobuf REQUIRED)
  file(RELATIVE_PATH stem "${PROJECT_SOURCE_DIR}/src" "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
  string(REGEX REPLACE "\\.proto$" "" stem "${stem}")
  set(generated "${PROJECT_BINARY_DIR}/generated")
  add_custom_command(
    OUTPUT "${generated}/${stem}.pb.cc" "${generated}/${stem}.pb.h"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${generated}"
    COMMAND protobuf::protoc "-I${PROJECT_SOURCE_DIR}/src" "--cpp_out=${generated}" "${stem}.proto"
    DEPENDS "${file}" VERBATIM)
  string(MAKE_C_IDENTIFIER "octavo_schema_${stem}" schema)
  add_custom_target(${schema} DEPENDS "${generated}/${stem}.pb.h")
  add_dependencies(octavo_schemas ${schema})
  add_dependencies(octavo_${name} ${schema})
  target_sources(octavo_${name} PRIVATE "${generated}/${stem}.pb.cc")
  set_source_files_properties("${generated}/${stem}.pb.cc" PROPERTIES COMPILE_OPTIONS -w)
  target_include_directories(octavo_${name} SYSTEM PRIVATE "${generated}")
  target_link_libraries(octavo_${name} PRIVATE protobuf::libprotobuf)
endfunction()

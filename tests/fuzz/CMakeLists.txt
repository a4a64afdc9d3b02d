# Each NAME_fuzzer.cpp here becomes the program fuzz_NAME. scripts/fuzz.sh builds and runs them.
find_package(Protobuf REQUIRED)
octavo_glob(support "${CMAKE_CURRENT_SOURCE_DIR}")
set(fuzzers ${support})
list(FILTER fuzzers INCLUDE REGEX "_fuzzer\\.cpp$")
list(FILTER support EXCLUDE REGEX "_fuzzer\\.cpp$")

if(NOT OCTAVO_FUZZ)
  # This tells the linter their flags.
  add_library(octavo_fuzzers OBJECT EXCLUDE_FROM_ALL ${support} ${fuzzers})
  target_include_directories(octavo_fuzzers PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(octavo_fuzzers PRIVATE octavo_cli)
  return()
endif()

add_library(octavo_fuzz_support STATIC ${support})
target_include_directories(octavo_fuzz_support PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(octavo_fuzz_support PUBLIC octavo_report protobuf::libprotobuf)
# What the harness covers of itself is no progress.
target_compile_options(octavo_fuzz_support PRIVATE -fno-sanitize=fuzzer-no-link)

foreach(source IN LISTS fuzzers)
  string(REGEX REPLACE ".*/(.*)_fuzzer\\.cpp$" "fuzz_\\1" target "${source}")
  add_executable(${target} "${source}")
  file(STRINGS "${source}" uses_cli REGEX "^#include \"cli/")
  target_link_libraries(${target} PRIVATE octavo_fuzz_support $<$<BOOL:${uses_cli}>:octavo_cli>)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endforeach()

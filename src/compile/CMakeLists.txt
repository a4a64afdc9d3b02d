octavo_layer(compile USES octavo_runtime octavo_passes)

if(OCTAVO_TESTS)
  file(GLOB models "${PROJECT_SOURCE_DIR}/tests/kernels/emulated_*.cpp")
  target_sources(compile_test PRIVATE ${models})
  set_source_files_properties(${models} PROPERTIES
    COMPILE_OPTIONS "-Wno-psabi" SKIP_PRECOMPILE_HEADERS ON)
endif()

octavo_layer(session WRAPS ${CMAKE_DL_LIBS}
  USES octavo_compile octavo_interp octavo_oct octavo_registry
  TESTS_USE octavo_bench octavo_preprocess)
set_source_files_properties(model.cpp PROPERTIES
  COMPILE_DEFINITIONS "OCTAVO_VERSION=\"${PROJECT_VERSION}\"")
